"""Commands that a plugin runs on a host, and the greeting that a link sends, with a fake ssh."""

import json
import os
import shlex

import pytest

from tests.support.cli import TREETOP, snapshot, spawned
from tests.support.events import T0, write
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
