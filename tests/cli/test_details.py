"""A tool's arguments reach the screen, and nothing else unless the user passes `--details`."""

import json
import sqlite3
import subprocess
from contextlib import closing

import httpx
import pytest

from tests.support.cli import free_port, run, spawned
from tests.support.events import T0, Model, append, call, write
from tests.support.rollouts import RolloutFile
from tests.support.transcripts import claude, prompt, stamp, tool_result, tool_use
from tests.support.truth import copy_of
from treetop.api import Notifier, Tool, tool_summary
from treetop.engine.config import Config
from treetop.engine.notifier_pool import NotifierPool
from treetop.engine.runtime import PluginContext, Runtime

MARKER = "s3cr3t"
PROVIDERS = ("claude-code", "codex", "gemini-cli", "opencode")
# Each session makes the same call this many times, and then leaves another one open.
REPEATS = 6
STEPS = [(f"retry {MARKER}", True)] * REPEATS + [(f"deploy {MARKER}", False)]
SINCE = ("--since", "all")
COMMANDS = [
    ["snapshot"],
    ["snapshot", "--json"],
    ["top"],
    ["events"],
    ["report"],
    ["report", "--json"],
    ["report", "--csv"],
    ["timeline"],
    ["timeline", "--json"],
    ["doctor"],
    ["status"],
]


def plant_claude_code(home):
    claude(home, prompt())
    for step, (command, is_over) in enumerate(STEPS, start=1):
        claude(home, tool_use("Bash", 2 * step, tool_id=f"t{step}", arguments={"command": command}))
        if is_over:
            claude(home, tool_result(2 * step + 1, tool_id=f"t{step}"))


def plant_codex(home):
    rollout = RolloutFile(home / ".codex")
    rollout.start(0)
    for step, (command, is_over) in enumerate(STEPS, start=1):
        rollout.call(2 * step, "exec_command", f"c{step}", cmd=command)
        rollout.count(2 * step, (100 * step, 10 * step), (100, 10))
        if is_over:
            rollout.output(2 * step + 1, "ok", f"c{step}")


def plant_gemini_cli(home):
    path = home / ".gemini/tmp/shop/chats/session-1.jsonl"
    append(path, {"sessionId": "g", "projectHash": "h", "startTime": stamp(0)})
    append(path, {"id": "u", "type": "user", "timestamp": stamp(1), "content": "Go."})
    for step, (command, is_over) in enumerate(STEPS, start=1):
        tool = {
            "id": f"t{step}",
            "name": "run_shell_command",
            "args": {"command": command},
            "status": "success" if is_over else "scheduled",
            "timestamp": stamp(2 * step + 1),
        }
        response = {"id": f"r{step}", "type": "gemini", "timestamp": stamp(2 * step), "content": ""}
        append(path, response | {"tokens": {"input": 100, "output": 7}, "toolCalls": [tool]})


def plant_opencode(home):
    store = next(copy_of("opencode/fanout", home).rglob("opencode.db"))
    with closing(sqlite3.connect(store, isolation_level=None)) as writer:
        (root,) = writer.execute("select id from session where parent_id is null").fetchone()
        (last,) = writer.execute("select max(time_updated) from part").fetchone()
        for step, (command, is_over) in enumerate(STEPS, start=1):
            at = last + 2000 * step
            state = {"status": "running", "input": {"command": command}, "time": {"start": at}}
            message = {"role": "assistant", "time": {"created": at}}
            if is_over:
                state |= {"status": "completed", "time": {"start": at, "end": at + 9}}
                message |= {"time": {"created": at, "completed": at + 9}, "finish": "tool-calls"}
            part = {"type": "tool", "tool": "bash", "callID": f"c{step}", "state": state}
            row = (f"z{step}", root, at, at)
            writer.execute("insert into message values (?,?,?,?,?)", (*row, json.dumps(message)))
            writer.execute(
                "insert into part values (?,?,?,?,?,?)", (f"p{step}", *row, json.dumps(part))
            )


@pytest.fixture
def planted(home):
    """Give each program a looping session with an open tool. Returns the files of their logs."""
    for plant in (plant_claude_code, plant_codex, plant_gemini_cli, plant_opencode):
        plant(home)
    return files_with_marker(home)


def files_with_marker(folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {path for path in files if MARKER.encode() in path.read_bytes()}


def test_no_command_writes_an_argument(planted, home):
    debug = ["--debug", home / "debug.log"]
    for command in [*COMMANDS, ["compare", home / ".claude", home / ".codex"]]:
        assert MARKER not in run(*command, *SINCE, *debug).output, command
    assert files_with_marker(home) == planted


def test_a_log_that_was_exported_with_details_needs_them_again(planted, log):
    log.write_text(run("events", "--details", *SINCE).stdout)
    assert MARKER in log.read_text()
    assert MARKER not in run("events", log).output + run("snapshot", "--json", log).output


def test_details_gives_the_open_command_and_the_repeated_one(planted):
    result = json.loads(run("snapshot", "--json", "--details", *SINCE).stdout)
    provider_of = {agent["id"]: agent["provider"] for agent in result["agents"]}
    running = [each for each in result["agents"] if each["tool_summary"] == f"deploy {MARKER}"]
    assert sorted(agent["provider"] for agent in running) == list(PROVIDERS)
    loops = [alert for alert in result["alerts"] if alert["detail"] == f"retry {MARKER}"]
    assert sorted(provider_of[alert["agent"]] for alert in loops) == list(PROVIDERS)
    assert not any(MARKER in alert["message"] for alert in result["alerts"])


def test_the_config_key_does_what_the_flag_does(planted, configure):
    configure("details = true")
    assert MARKER in run("events", *SINCE).stdout


def test_a_plugin_that_reads_logs_gets_no_argument(planted):
    view = PluginContext(Runtime(Config()), "test").read()
    assert sum(len(agent.tools) for agent in view.walk()) >= len(PROVIDERS) * len(STEPS)
    assert not any(tool.summary for agent in view.walk() for tool in agent.tools)


@pytest.mark.parametrize("flags", [[], ["--details"]])
def test_watch_with_notifiers_and_metrics(flags, home, upstream, tmp_path):
    (home / ".claude/projects").mkdir(parents=True)
    write(home / ".local/state/treetop/events/a.treetop.jsonl", call(stop="length"))
    received = tmp_path / "received"
    port = free_port()
    notify = ["--notify", f"webhook={upstream.url}", "--notify", f"command=cat >> {received}"]
    arguments = ["watch", "--json", *SINCE, "--metrics-port", port, *notify, *flags]
    with spawned(*arguments, stderr=subprocess.STDOUT) as process:
        # Notifiers get no history, so the loop has to come after that.
        assert json.loads(process.stdout.readline())["history"]
        plant_claude_code(home)
        printed = next(line for line in process.stdout if '"loop"' in line)
        metrics = httpx.get(f"http://127.0.0.1:{port}/metrics").text
        process.terminate()
        printed += process.communicate()[0]

    posted = json.dumps([request.json() for request in upstream.requests])
    for text in (printed, posted, received.read_text()):
        assert '"loop"' in text
        assert (MARKER in text) == bool(flags)
    assert 'kind="loop"' in metrics
    assert MARKER not in metrics


class Recording(Notifier):
    name = "recording"

    def __init__(self):
        self.alerts = []

    def notify(self, alerts):
        self.alerts += alerts


def test_what_the_screen_shows_reaches_no_notifier(planted):
    monitor = Runtime(Config()).monitor()
    monitor.keeps_details = True
    shown = monitor.read_once().alerts
    assert MARKER in repr(shown)

    notifier = Recording()
    pool = NotifierPool([notifier])
    pool.on_alerts(shown, history=False)
    assert pool.close(30) == []
    assert len(notifier.alerts) == len(shown)
    assert MARKER not in repr(notifier.alerts)


def test_a_loop_of_several_tools_names_them_in_order():
    model = Model()
    for number, name in enumerate("ab" * REPEATS + "a"):
        # As with a tracker, the first round has no summaries.
        summary = f"run {name}" if number >= 2 else None
        times = {"started": T0 + number, "ended": T0 + number + 0.5}
        model.add(Tool(id=str(number), agent="w", name="sh", digest=name, summary=summary, **times))
    assert model.alert().detail == "run a, run b"


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        ({"command": "cat > .env <<EOF\nKEY=1\nEOF"}, "cat > .env <<EOF …"),
        ({"command": ["sh", "-c", "tee a <<E\r\nKEY=1"]}, "sh -c 'tee a <<E …"),
        ({"cmd": "\n make \\\n  all\n"}, "make all"),
        ({"file_path": "a.py", "content": "KEY=1"}, "a.py"),
        ({"prompt": "Do it.", "description": "A task"}, None),
    ],
)
def test_a_summary_has_no_prompt_and_no_contents(arguments, wanted):
    assert tool_summary(json.dumps(arguments)) == wanted
