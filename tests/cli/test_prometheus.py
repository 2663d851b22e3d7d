"""The metrics that `treetop watch` serves."""

import json
import shutil
import subprocess
from contextlib import contextmanager

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.cli import ROOT, eventually, free_port, spawned
from tests.support.events import T0, Model, call, fan_out, write
from treetop.api import Call, View
from treetop.reports.metrics import Metrics

RULES = ROOT / "docs/prometheus-rules.yml"


def values(metrics, name):
    """A metric's value for each set of labels."""
    samples = [sample for family in metrics.collect() for sample in family.samples]
    return [sample.value for sample in samples if sample.name == name]


def test_counters_never_fall_and_count_a_tree_that_comes_back_once():
    model = Model(call(id="c", output=100), call(output=10))
    views = [model.view()]
    metrics = Metrics(lambda: views[-1], ["truncated"], since_s=3600)

    def output_after(view):
        views.append(view)
        return sum(values(metrics, "treetop_output_tokens_total"))

    assert output_after(model.view()) == 110
    # The tree leaves the window, and then comes back with one more call.
    assert output_after(View(now=T0 + 9000)) == 110
    model.add(call(at=9000, output=1))
    assert output_after(model.view(9003)) == 111
    model.add(Call(id="c", withdrawn=True))
    assert output_after(model.view(9004)) == 111


def test_label_sets_are_bounded():
    calls = [call(model=f"model-{number}x") for number in range(300)]
    view = Model(*calls).view()
    counts = values(Metrics(lambda: view, [], None), "treetop_calls_total")
    assert len(counts) == 101
    assert sum(counts) == 300


def get(url, **params):
    """The response, or None while the server is still starting."""
    try:
        return httpx.get(url, params=params).raise_for_status()
    except httpx.HTTPError:
        return None


@pytest.mark.parametrize(
    ("address", "allowed_hosts", "headers", "status"),
    [
        ("127.0.0.1", [], {"host": "page.example"}, 403),
        ("127.0.0.1", [], {"origin": "https://page.example"}, 403),
        ("127.0.0.1", [], {"host": "host.docker.internal:9464"}, 200),
        ("127.0.0.1", ["devbox"], {"host": "devbox:9464"}, 200),
    ],
)
def test_a_server_on_loopback_refuses_foreign_names(address, allowed_hosts, headers, status):
    port = free_port()
    Metrics(Model().view, [], None).serve(address, port, allowed_hosts)

    response = httpx.get(f"http://127.0.0.1:{port}/metrics", headers=headers)

    assert response.status_code == status
    assert ("treetop_agents" in response.text) == (status == 200)
    assert ("is not this machine" in response.text) == (status == 403)


@contextmanager
def prometheus(folder, scraped_port):
    """Run Prometheus with the example rules, and yield a function that queries it."""
    target = {"job_name": "treetop", "static_configs": [{"targets": [f"127.0.0.1:{scraped_port}"]}]}
    config = {
        "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
        "rule_files": [str(RULES)],
        "scrape_configs": [target],
    }
    (folder / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    command = [
        "prometheus",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    ]

    def query(expression):
        response = get(f"http://{address}/api/v1/query", query=expression)
        if response is None:
            return []
        return [float(series["value"][1]) for series in response.json()["data"]["result"]]

    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            yield query
        finally:
            process.kill()


@pytest.mark.skipif(not shutil.which("prometheus"), reason="Prometheus is not installed")
def test_prometheus_scrapes_the_metrics_and_the_example_rule_fires(log, tmp_path):
    port = free_port()
    with spawned("watch", write(log, *fan_out()), "--metrics-port", port):
        text = eventually(lambda: get(f"http://127.0.0.1:{port}/metrics")).text
        assert list(text_string_to_metric_families(text))
        subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)

        with prometheus(tmp_path, port) as query:
            eventually(lambda: query("sum(treetop_cost_usd_total)") == [pytest.approx(0.225)], 60)
            write(log, call(stop="length"))
            firing = 'ALERTS{alertname="ResponseCutOff",alertstate="firing"}'
            assert eventually(lambda: query(firing)) == [1]
