"""Servers on loopback refuse what a web page can send them."""

import httpx
import pytest
from starlette.responses import PlainTextResponse

from tests.support.cli import server
from treetop.api.loopback import foreign_header
from treetop_plugins.capture.serving import serving


@pytest.mark.parametrize(
    "host",
    ["127.0.0.1:80", "[::1]:80", "LocalHost.", "app.localhost", "host.docker.internal:4318"],
)
def test_this_machines_names_are_accepted(host):
    assert foreign_header(host, f"http://{host}") is None


@pytest.mark.parametrize(
    "host",
    ["page.example", "localhost.page.example", "127.0.0.1.page.example", "192.0.2.1:80", "[::1"],
)
def test_other_names_are_refused_in_either_header(host):
    assert f"Host {host!r}" in foreign_header(host, None)
    assert f"Origin 'http://{host}'" in foreign_header("localhost", f"http://{host}")


def test_a_page_that_hides_its_origin_is_refused():
    assert "Origin 'null'" in foreign_header("localhost", "null")


def test_a_refused_request_does_not_reach_the_app():
    with serving(PlainTextResponse("served")) as url:
        assert httpx.post(url).text == "served"
        refused = httpx.post(url, headers={"origin": "https://page.example"})

    assert refused.status_code == 403
    assert "allowed_hosts" in refused.json()["error"]["message"]


def test_a_setting_allows_more_names(configure):
    configure('[plugins.otlp]\nallowed_hosts = ["*.Test"]')

    with server("otlp") as (_, url):
        allowed = httpx.post(url + "/v1/traces", json={}, headers={"host": "devbox.test:4318"})
        refused = httpx.post(url + "/v1/traces", json={}, headers={"host": "devbox:4318"})

    assert (allowed.status_code, refused.status_code) == (200, 403)
