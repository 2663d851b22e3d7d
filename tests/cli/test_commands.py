"""What the commands print, and the statuses that they exit with."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.cli import pick, run, snapshot, spawned
from tests.support.events import call, fan_out, write

IDENTITY_KEYS = {"id", "parent", "provider", "host", "label", "state", "tags"}
FIGURE_KEYS = {
    "models",
    "calls",
    "tool_calls",
    "input",
    "cache_read",
    "cache_write",
    "output",
    "reasoning",
    "peak_output",
    "truncated",
    "cap",
    "cost_usd",
    "reasoning_cost_usd",
    "cache_hit",
    "latency_p50_s",
    "latency_p95_s",
    "exact",
}
HEAVY_MODULES = {
    "textual",
    "httpx",
    "genai_prices",
    "uvicorn",
    "prometheus_client",
    "google.protobuf",
}


def test_the_snapshot_keeps_its_contract(log):
    result = snapshot(write(log, *fan_out(2, odd={"stop": "length"})))
    root, first_worker, _ = result["agents"]
    assert set(result) == {
        *("schema", "agents", "totals", "alerts", "problems"),
        *("quotas", "spent_today", "spent_this_month"),
    }
    assert set(root) >= IDENTITY_KEYS | FIGURE_KEYS
    assert set(result["totals"]) >= FIGURE_KEYS
    assert list(result["alerts"][0]) == [
        "kind",
        "agent",
        "severity",
        "basis",
        "message",
        "fired_at",
        "label",
        "tree",
        "cost_usd",
        "pid",
        "detail",
    ]
    assert pick(root, "id", "parent", "calls") == ("root", None, 0)
    assert pick(first_worker, "id", "parent", "calls") == ("w1", "root", 1)


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("--fail-on truncated,loop", 3),
        ("--fail-on any", 3),
        ("--fail-on loop", 0),
        ("--fail-on truncatd", 2),
        ("--budget 0.001 --fail-on budget", 3),
        ("--since soon", 2),
        ("--cap 0", 2),
    ],
)
def test_exit_status(flags, status, log):
    write(log, call(stop="length"))
    assert run("snapshot", log, *flags.split(), status=status).output


def test_with_no_terminal_the_monitor_prints_a_snapshot(log):
    write(log, *fan_out())
    assert run(log).stdout == run("snapshot", log).stdout
    assert "No agents found" in run().stdout


def test_since_is_six_hours_unless_a_path_is_named():
    old = call("old", started=None, ended=time.time() - 7 * 3600)
    new = call("new", started=None, ended=time.time() - 5 * 3600)
    log = write(Path("a/b/run.treetop.jsonl"), old, new)
    assert len(snapshot()["agents"]) == 1
    assert len(snapshot("--since", "8h")["agents"]) == 2
    assert len(snapshot(log)["agents"]) == 2
    assert len(snapshot(log, "--since", "1h")["agents"]) == 0


def test_doctor_says_where_it_looked_and_what_it_found(log):
    assert "no folder yet: claude-code" in run("doctor").stdout
    assert "~/.claude/projects" not in run("doctor").stdout
    assert "~/.claude/projects" in run("doctor", "--all").stdout
    report = run("doctor", write(log, call(model="unheard-of"))).stdout
    assert "1 file, 1 agent" in report
    assert "no price for unheard-of" in report


def test_following_events_gives_what_is_appended(log):
    write(log, call(id="first"))
    with spawned("events", "--follow", log) as process:
        records = map(json.loads, process.stdout)
        call_ids = (record["id"] for record in records if record["type"] == "call")
        assert next(call_ids).endswith("first")
        write(log, call(id="second"))
        assert next(call_ids).endswith("second")


def test_a_snapshot_imports_nothing_heavy(log):
    write(log, call())
    command = [sys.executable, "-X", "importtime", "-m", "treetop", "snapshot", "--json", log]
    import_log = subprocess.run(command, capture_output=True, text=True).stderr
    imported = {line.split()[-1] for line in import_log.splitlines()}
    assert "msgspec" in imported
    assert imported.isdisjoint(HEAVY_MODULES)


@pytest.mark.parametrize(
    ("words", "offer"),
    [("sna", "snapshot"), ("ta", "tap"), ("--si", "--since"), ("report --rep", "--reprice")],
)
def test_shell_completion(words, offer, monkeypatch):
    assert "_TREETOP_COMPLETE" in run("completion", "fish").stdout
    monkeypatch.setenv("_TREETOP_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"treetop {words}")
    monkeypatch.setenv("COMP_CWORD", str(len(words.split())))
    assert run().stdout.split() == [f"plain,{offer}"]
