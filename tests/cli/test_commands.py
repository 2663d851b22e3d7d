import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.cli import TREETOP, pick, run, snapshot, spawned
from tests.support.events import T0, Model, call, fan_out, write
from treetop.engine.demo import simulate
from treetop.engine.replay import Replay

AGENT_KEYS = """id parent provider host label state tags models calls tool_calls input cache_read cache_write output
reasoning peak_output truncated cap cost_usd reasoning_cost_usd cache_hit latency_p50_s latency_p95_s exact""".split()  # noqa: SIM905


def test_the_snapshot_keeps_its_contract(log):
    seen = snapshot(write(log, *fan_out(2, odd={"stop": "length"})))
    assert list(seen) == ["schema", "agents", "totals", "alerts", "problems"]
    assert set(seen["agents"][0]) >= set(AGENT_KEYS)
    assert set(seen["totals"]) >= set(AGENT_KEYS[7:])
    assert list(seen["alerts"][0]) == ["kind", "agent", "severity", "basis", "message"]
    assert [pick(agent, "id", "parent", "calls") for agent in seen["agents"]][:2] == [
        ("root", None, 0),
        ("w1", "root", 1),
    ]


@pytest.mark.parametrize(
    ("flags", "status"),
    [("--fail-on truncated,loop", 3), ("--fail-on any", 3), ("--fail-on loop", 0), ("--fail-on truncatd", 2),
     ("--budget 0.001 --fail-on budget", 3), ("--since soon", 2), ("--cap 0", 2)],
)  # fmt: skip
def test_exit_status(flags, status, log):
    assert run("snapshot", write(log, call(stop="length")), *flags.split(), status=status).output


def test_with_no_terminal_the_monitor_prints_a_snapshot(log):
    assert run(write(log, *fan_out())).stdout == run("snapshot", log).stdout
    assert "No agents found" in run().stdout


def test_since_is_six_hours_unless_a_path_is_named():
    old, new = (
        call(name, started=None, ended=time.time() - hours * 3600)
        for name, hours in (("old", 7), ("new", 5))
    )

    log = write(Path("a/b/run.treetop.jsonl"), old, new)
    assert [
        len(snapshot(*flags)["agents"])
        for flags in ([], [log], ["--since", "8h"], [log, "--since", "1h"])
    ] == [
        1,
        2,
        2,
        0,
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sinse = '1h'", "unknown key 'sinse'; did you mean 'since'?"),
        ("[alerts]\nnear_cap = 80", "alerts.near_cap"),
        ("since = 'soon'", "no duration"),
        ("cap = ", "not valid TOML"),
        ("[prices.gpt-5.6]\ninput = 1\noutput = 2", "in quotes"),
        (
            "[prices.a]\ninput = 1\noutput = 2\n[prices.b]\ninput = 1",
            'prices."b": object missing required field `output`',
        ),
        ("columns = ['cots']", "no column 'cots'"),
        ("cap = 1".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_wrong_config_gets_one_sentence(text, cause, configure):
    configure(text)
    (line,) = run("snapshot", status=1).stderr.splitlines()
    assert cause in line


def test_the_config_file_sets_caps_columns_and_mutes(configure, log):
    configure(
        b'\xef\xbb\xbfcolumns = ["cost", "calls"]\r\n[caps]\r\n"gemini-*" = 1600.0\r\n[alerts]\r\nmute = ["truncated"]'
    )
    table = run("snapshot", write(log, call("a"), call("b", stop="length"))).stdout
    assert table.splitlines()[1].split() == ["AGENT", "COST", "CALLS"]
    assert "1,500 of 1,600" in table
    assert "truncated" not in table


def test_doctor_says_where_it_looked_and_what_it_found(log):
    assert "~/.claude/projects" in run("doctor").stdout
    report = run("doctor", write(log, call(model="unheard-of"))).stdout
    assert "1 file, 1 agent" in report
    assert "no price for unheard-of" in report


def test_the_demo_is_seeded_and_a_worker_nears_the_cap_within_twenty_seconds():
    assert list(simulate(T0, 1)) == list(simulate(T0, 1)) != list(simulate(T0, 2))
    elapsed = [0]
    replay, model = (
        Replay(lambda: simulate(T0, 1), start=T0, wall_clock=lambda: elapsed[0]),
        Model(),
    )
    assert ("near_cap", "w02") not in model.add(*replay.poll()).alerts(0)
    elapsed[0] = 15
    assert ("near_cap", "w02") in model.add(*replay.poll()).alerts(15)
    assert run("demo").stdout.startswith("demo: these figures are simulated\n21 agents")


def test_a_replay_follows_its_speed_and_its_pause():
    elapsed = [0]
    replay = Replay(lambda: [call(took=100), call(at=500)], speed=10, wall_clock=lambda: elapsed[0])
    assert [event.in_flight for event in replay.poll()] == [True]
    elapsed[0] = 5
    replay.steer(paused=True)
    elapsed[0] = 500
    assert (list(replay.poll()), replay.now()) == ([], T0 + 50)
    replay.steer(paused=False)
    elapsed[0] = 505
    assert [event.ended for event in replay.poll()] == [T0 + 100]


def test_a_replay_with_no_terminal_prints_alerts_and_ends_at_the_snapshot(log):
    printed = run("replay", write(log, *fan_out(3, odd={"stop": "length"})), "--speed", 100).stdout
    assert "critical truncated: w1 was cut off" in printed
    assert "$0.034" in printed


def test_following_events_gives_what_is_appended(log):
    with spawned("events", "--follow", write(log, call(id="first"))) as process:
        calls = (
            event["id"] for event in map(json.loads, process.stdout) if event["type"] == "call"
        )
        assert next(calls).endswith("first")
        write(log, call(id="second"))
        assert next(calls).endswith("second")


def test_a_reader_that_goes_away_causes_no_traceback(log):
    with spawned("events", write(log, *fan_out(2000))) as process:
        process.stdout.close()
        assert process.stderr.read() == ""


def test_a_snapshot_imports_nothing_heavy(log):
    command = [
        sys.executable,
        "-X",
        "importtime",
        *TREETOP[1:],
        "snapshot",
        "--json",
        write(log, call()),
    ]
    imported = {
        line.split()[-1]
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "msgspec" in imported
    assert imported.isdisjoint(
        {"textual", "httpx", "genai_prices", "uvicorn", "prometheus_client", "google.protobuf"}
    )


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
