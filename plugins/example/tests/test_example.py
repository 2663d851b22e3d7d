"""Tests the providers and the action with `treetop.testing`, as any plugin can."""

from pathlib import Path

import httpx
import pytest

from treetop.api import Call, Usage, UserError
from treetop.testing import check_provider, make_context, read, run_action
from treetop_example import crew_log, job_server, spenders

HERE = Path(__file__).parent
STEP = {
    "model": "gpt-5.6-luna",
    "began": 1798216000,
    "ended": 1798216004,
    "prompt_tokens": 700,
    "completion_tokens": 50,
}
JOBS = [
    {"name": "nightly"},
    {"name": "lint", "parent": "nightly", "finished": True, "steps": [STEP, STEP]},
]


def poller_that_gets(response):
    """Return the poller, connected to a mock that always gives this response."""
    transport = httpx.MockTransport(lambda request: response)
    return job_server.JobServer(httpx.Client(base_url="http://jobs.test", transport=transport))


def test_the_log_provider_conforms(tmp_path):
    provider = crew_log.CrewLogs(make_context(tmp_path))
    check_provider(provider, HERE / "logs", expected=HERE / "expected.json")


def test_the_poller_conforms():
    poller = poller_that_gets(httpx.Response(200, json=JOBS))
    check_provider(poller, expected={"agents": 2, "calls": 2, "input": 1400})


def test_a_server_that_is_down_is_named():
    view = read(poller_that_gets(httpx.Response(503)))
    assert "503" in view.problems[0].message


def test_the_action_saves_calls_and_overwrites_nothing(tmp_path):
    (action,) = spenders.treetop_actions(make_context(tmp_path))
    events = [
        Call(id="1", agent="lint", started=1798216000, ended=1798216004, usage=Usage(output=50))
    ]
    run_action(action, events, "lint")
    assert (tmp_path / "calls.csv").read_text().splitlines()[1].split(",")[1] == "50"
    with pytest.raises(UserError, match="exists"):
        run_action(action, events, "lint")


def test_nothing_is_polled_without_a_url(tmp_path):
    assert list(job_server.treetop_providers(make_context(tmp_path))) == []
