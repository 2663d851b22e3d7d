"""Commands that a plugin runs on a host, and a host's live sessions, through a fake ssh."""

import json
import os
import re
import shlex
import time

import pytest

from tests.support.cli import TREETOP, eventually, run, snapshot, spawned
from tests.support.events import T0, write
from tests.support.terminal import Terminal
from tests.support.transcripts import SESSION, claude, prompt, tool_use
from treetop.api import Agent, Tool, UserError
from treetop.cli.sources import SourceOptions
from treetop.engine.config import Config
from treetop.engine.runtime import PluginContext, Runtime
from treetop.ingest import remote_treetop

OPEN_TOOL = [
    Agent(id="w", state="running", at=T0),
    Tool(id="t", agent="w", name="bash", started=T0, summary="make secret"),
]


@pytest.fixture(autouse=True)
def fake_ssh(tmp_path, monkeypatch):
    """Put an `ssh` on the PATH that gives its last argument to a shell on this machine."""
    ssh = tmp_path / "ssh"
    ssh.write_text('#!/bin/sh\nfor last; do :; done\nexec sh -c "$last"\n')
    ssh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")


def context_reading(script, *paths):
    """Return a plugin's context, where the host `far` has this shell script for its treetop."""
    runtime = Runtime(Config(), points=[])
    remote_command = shlex.join(["sh", "-c", script, "treetop"])
    SourceOptions(runtime, "2d", ["far"], False, None, remote_command).monitor(paths)
    return PluginContext(runtime, "test")


def test_arguments_arrive_unchanged_with_the_window_and_the_paths(home):
    context = context_reading('printf "%s\\n" "$@"', "~/a b")
    awkward = "~/it's $(here); *"
    words = context.run_on_host("far", ["stop", "--yes", "--", awkward]).splitlines()
    assert words == ["stop", "--since", "2d", "--yes", "--", awkward, f"{home}/a b"]


@pytest.mark.parametrize(
    ("stderr", "status", "message"),
    [
        ("Welcome\ntreetop: No agent is called w.", 1, "far: No agent is called w."),
        ("Usage: treetop top [OPTIONS]\nError: No such option", 2, "has no `stop` command"),
        ("treetop: stop does not exist.", 1, "has no `stop` command"),
        ("Permission denied (publickey).", 255, "ssh-copy-id"),
        ("sh: treetop: not found", 127, "--remote-command"),
    ],
)
def test_a_failure_names_its_cause(stderr, status, message):
    context = context_reading(f"echo {shlex.quote(stderr)} >&2; exit {status}")
    with pytest.raises(UserError, match=message):
        context.run_on_host("far", ["stop", "w"])


def test_a_host_that_does_not_answer_is_given_up(monkeypatch):
    monkeypatch.setattr(remote_treetop, "_COMMAND_TIMEOUT_S", 0.05)
    with pytest.raises(UserError, match="the outcome is unknown"):
        context_reading("exec sleep 2").run_on_host("far", ["stop", "w"])


def test_a_host_that_only_a_log_names_is_never_contacted(tmp_path):
    with pytest.raises(UserError, match="no ssh link to other"):
        context_reading(f"touch {tmp_path}/ran").run_on_host("other", ["stop", "w"])
    assert not (tmp_path / "ran").exists()


def test_a_link_carries_a_tools_command_and_a_pipe_does_not(log):
    write(log, *OPEN_TOOL)
    # The remote command is a list of commands, which an assignment to a variable would not survive.
    flags = ["--host", "far", "--remote-command", f"cd / && {shlex.join(TREETOP)}"]
    with open(os.devnull) as nothing, spawned("events", "--follow", log, stdin=nothing) as piped:
        assert snapshot(log, *flags, "--details")["agents"][0]["tool_summary"] == "make secret"
        records = map(json.loads, piped.stdout)
        assert "summary" not in next(record for record in records if record["type"] == "tool")


def set_status(home, status):
    """Write the file in which Claude Code says what its session is doing."""
    fields = {"pid": os.getpid(), "sessionId": SESSION, "startedAt": T0 * 1000, "status": status}
    fields |= {"statusUpdatedAt": time.time() * 1000, "waitingFor": "permission prompt"}
    draft = home / "draft"
    draft.write_text(json.dumps(fields))
    (home / ".claude/sessions").mkdir(exist_ok=True)
    draft.replace(home / f".claude/sessions/{os.getpid()}.json")


def test_each_prompt_on_a_host_reaches_each_notifier_once_and_its_command_only_the_screen(
    home, upstream, tmp_path
):
    claude(home, prompt(), tool_use("Bash", arguments={"command": "s3cr3t"}))
    set_status(home, "idle")
    received = tmp_path / "received"
    debug_log = tmp_path / "debug.log"
    flags = ["--since", "all", "--host", "far", "--remote-command", shlex.join(TREETOP)]
    for notifier in ("terminal", f"webhook={upstream.url}", f"command=cat >> {received}"):
        flags += ["--notify", notifier]

    with Terminal(*flags, "--debug", debug_log, size=(160, 30)) as terminal:
        for prompts in (1, 2):
            terminal.shows("your turn")
            set_status(home, "waiting")
            terminal.shows("permission", "s3cr3t")
            eventually(lambda prompts=prompts: len(upstream.requests) == prompts)
            set_status(home, "idle")
        terminal.press("q")
        assert terminal.exit_status() == 0

    posted = [alert for request in upstream.requests for alert in request.json()["alerts"]]
    piped = [json.loads(line) for line in received.read_text().splitlines()]
    assert [alert["kind"] for alert in posted] == ["needs_you", "needs_you"]
    assert piped == posted
    notifications = re.findall(rb"\x1b]9;treetop: (.*?)\x07", terminal.received)
    assert [text.decode() for text in notifications] == [alert["message"] for alert in posted]
    assert "s3cr3t" not in json.dumps(posted) + debug_log.read_text()


def test_a_prompt_fails_the_gate_only_if_it_is_named(log):
    write(log, Agent(id="w", state="waiting", waiting_for="permission", at=T0))
    run("snapshot", log, "--fail-on", "any")
    run("snapshot", log, "--fail-on", "needs_you", status=3)
