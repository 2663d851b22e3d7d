"""`treetop watch`."""

import json
import signal
import time

import pytest

from tests.support.cli import pick, snapshot, spawned
from tests.support.events import T0, call, write
from treetop.api import Agent
from treetop.reports.lines import local_time

COMMAND_FAILED = "problem: notifier command: failed: the command exited with status 4\n"


def next_alert(process):
    return pick(json.loads(process.stdout.readline()), "kind", "agent", "history")


def test_watch_prints_each_alert_as_it_fires_and_tells_the_notifiers(log, upstream, tmp_path):
    write(log, call("old", output=60_000))
    received = tmp_path / "received"
    notify = ["--notify", f"webhook={upstream.url}", "--notify", f"command=cat > {received}"]
    with spawned("watch", log, "--json", "--fail-on", "truncated", *notify) as process:
        assert next_alert(process) == ("near_cap", "old", True)
        write(log, call("new", stop="length"))
        assert next_alert(process) == ("truncated", "new", False)
        assert process.wait() == 3

    (request,) = upstream.requests
    assert [alert["agent"] for alert in request.json()["alerts"]] == ["new"]
    assert json.loads(received.read_text())["agent"] == "new"


def test_history_is_stamped_with_its_cause_and_news_with_its_firing(log, upstream):
    write(log, Agent(id="new", parent="old", label="Fix it"), call("old", stop="length"))
    with spawned("watch", log, "--json", "--notify", f"webhook={upstream.url}") as process:
        assert json.loads(process.stdout.readline())["fired_at"] == T0 + 2
        before = time.time()
        write(log, call("new", stop="length"))
        printed = json.loads(process.stdout.readline())
        assert before - 1 <= printed["fired_at"] <= time.time()
        process.terminate()
        process.wait()

    assert pick(printed, "at", "label", "tree") == (T0 + 2, "Fix it", "old")
    assert printed["cost_usd"] == pytest.approx(snapshot(log)["totals"]["cost_usd"])
    (posted,) = upstream.requests[0].json()["alerts"]
    assert posted | {"history": False} == pytest.approx(printed)


def test_the_text_of_watch_has_the_same_stamps(log):
    write(log, call("old", stop="length"))
    cause = local_time(T0 + 2, "%Y-%m-%d %H:%M:%S")
    with spawned("watch", log) as process:
        assert process.stdout.readline().startswith(cause)
        before = local_time(time.time() - 1, "%Y-%m-%d %H:%M:%S")
        write(log, call("new", stop="length"))
        stamp = process.stdout.readline()[: len(cause)]
        assert before <= stamp <= local_time(time.time(), "%Y-%m-%d %H:%M:%S")


def test_watch_names_a_notifier_that_fails_while_it_runs(log):
    write(log, call("old", stop="length"))
    with spawned("watch", log, "--notify", "command=exit 4") as process:
        process.stdout.readline()
        write(log, call("new", stop="length"))
        assert process.stderr.readline() == COMMAND_FAILED


def test_watch_names_a_notifier_that_fails_as_it_ends(log):
    write(log, call("old", output=60_000))
    with spawned("watch", log, "--fail-on", "truncated", "--notify", "command=exit 4") as process:
        process.stdout.readline()
        write(log, call("new", stop="length"))
        assert process.wait() == 3
        assert process.stderr.read() == COMMAND_FAILED


def test_watch_ends_quietly_on_sigterm(log):
    with spawned("watch", write(log, call(stop="length"))) as process:
        assert "critical truncated: w was cut off" in process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
        assert process.stderr.read() == ""
