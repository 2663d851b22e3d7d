"""`--fail-on`, and above all the runs that must not pass for want of logs."""

import os

import pytest

from tests.support.cli import run, spawned
from tests.support.events import Model, append, call, write
from treetop.api import AlertRule, Problem, View
from treetop.api._gate import Gate, is_unread
from treetop.cli.watch_gate import OUTAGE_S, WatchGate

DROPPED = Problem("the link dropped, so its figures stand still; reconnecting", "host far")
HEALTHY = View(now=0)
OUTAGE = View(now=0, problems=(DROPPED,))


def damaged_log(folder):
    return append(folder / "bad.treetop.jsonl", b"not JSON\n" * 3)


def unknown_file(folder):
    return append(folder / "notes.txt", b"no log\n")


def named_pipe(folder):
    os.mkfifo(folder / "pipe")
    return folder / "pipe"


@pytest.mark.parametrize("make_path", [damaged_log, unknown_file, named_pipe])
def test_a_path_that_cannot_be_read_fails_only_a_gate(make_path, log, tmp_path):
    paths = [write(log, call()), make_path(tmp_path)]
    run("snapshot", *paths)
    result = run("snapshot", *paths, "--json", "--fail-on", "any", status=1)
    assert f"as {paths[1]} could not be read" in result.stderr


def test_an_alert_outranks_an_unread_path(log, tmp_path):
    write(log, call(stop="length"))
    run("snapshot", log, damaged_log(tmp_path), "--fail-on", "truncated", status=3)


def test_a_few_skipped_lines_pass(log):
    append(write(log, call()), b"not JSON\n" * 8)
    assert "skipped" in run("snapshot", log, "--fail-on", "any,empty").stderr


def test_empty_must_be_named(tmp_path):
    run("snapshot", tmp_path, "--fail-on", "any")
    result = run("snapshot", tmp_path, "--fail-on", "any,empty", status=3)
    assert "no agent was found" in result.stderr


def test_logs_that_cannot_be_read_are_not_called_empty(tmp_path):
    run("snapshot", damaged_log(tmp_path), "--fail-on", "empty", status=1)


def test_a_calm_kind_must_be_named():
    rules = [
        AlertRule(kind="loud", check=lambda agent, now: ()),
        AlertRule(kind="soft", check=lambda agent, now: (), calm=True),
    ]
    assert Gate.parse(["any"], rules, muted=()).kinds == {"loud"}
    assert Gate.parse(["any", "soft"], rules, muted=()).kinds == {"loud", "soft"}


@pytest.mark.parametrize("host", ["", "far:"])
@pytest.mark.parametrize(
    ("message", "where", "expected"),
    [
        ("cannot be read: permission denied", "/logs/a.jsonl", True),
        ("cannot be listed: permission denied", "/logs", True),
        ("cannot be read for now: database is locked", "/logs/a.db", True),
        ("skipped: not valid JSON", "/logs/whole.json", True),
        ("provider codex failed: KeyError", "/logs/a.jsonl", True),
        ("failed: ConnectError", "provider queue", True),
        ("has not answered for over 30 s", "provider queue", True),
        ("could not be loaded: ImportError", "plugin queue", True),
        ("skipped message 12: no role", "/logs/a.db", False),
        ("provider codex gave an invalid event: no id", "/logs/a.jsonl", False),
        ("gave an invalid event: no id", "provider queue", False),
        ("skipped a line: no type", "host near", False),
        ("1 more line skipped", "host near", False),
        ("2 more lines skipped", "host near", False),
        ("`stop` is 'novel', which is not one of end", "host near", False),
        ("is named in the settings, but not installed", "plugin queue", False),
        ("failed: HTTP 500", "notifier webhook", False),
        ("skipped: no colours", "theme dusk", False),
    ],
)
def test_which_problems_mean_that_a_source_is_lost(message, where, expected, host):
    assert is_unread(Problem(message, host + where)) is expected


def test_watch_ends_at_once_on_a_path_that_it_cannot_read(tmp_path):
    path = damaged_log(tmp_path)
    with spawned("watch", path, "--fail-on", "any") as process:
        assert f"as {path} could not be read" in process.stderr.read()
        assert process.wait() == 1


@pytest.mark.parametrize(("events", "status"), [([], 3), ([call()], 0)])
def test_watch_judges_empty_when_it_is_ended(events, status, log):
    # The skipped line makes it print a problem, which shows that it has read the log.
    append(write(log, *events), b"not JSON\n")
    with spawned("watch", log, "--fail-on", "empty") as process:
        assert "skipped" in process.stderr.readline()
        process.terminate()
        assert process.wait() == status


@pytest.fixture
def watching():
    """The gate of a watch that has started well."""
    gate = WatchGate(Gate(frozenset({"loop"})))
    assert not gate.is_decided(HEALTHY, 0)
    return gate


def test_outages_that_end_in_time_are_forgiven(watching):
    for start in (100, 200):
        assert not watching.is_decided(OUTAGE, start)
        assert not watching.is_decided(OUTAGE, start + OUTAGE_S - 1)
        assert not watching.is_decided(HEALTHY, start + OUTAGE_S)
    assert watching.verdict(HEALTHY).status == 0


def test_a_long_outage_ends_the_watch_although_its_cause_changes(watching):
    unreachable = View(now=0, problems=(Problem("cannot be reached", "host far"),))
    assert not watching.is_decided(OUTAGE, 100)
    assert watching.is_decided(unreachable, 100 + OUTAGE_S)
    assert watching.verdict(unreachable).status == 1


@pytest.mark.parametrize("view", [OUTAGE, View(now=0, links=(("far", "connecting"),), loading=0.0)])
def test_a_watch_that_is_ended_while_a_host_is_away_does_not_pass(view, watching):
    status, (reason,) = watching.verdict(view)
    assert status == 1
    assert "host far" in reason


def test_a_tree_that_has_left_the_window_was_still_seen():
    gate = WatchGate(Gate(fails_on_empty=True))
    gate.is_decided(Model(call()).view(), 0)
    assert gate.verdict(HEALTHY).status == 0
