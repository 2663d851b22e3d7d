"""`treetop capture` around programs that are known only by their logs."""

import json
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from tests.support import fake_agents
from tests.support.cli import eventually, run_process, spawned
from tests.support.transcripts import codex
from treetop.testing import make_context
from treetop_plugins.capture.wrapper.descendants import Descendants
from treetop_plugins.providers.claude_code import ClaudeCode
from treetop_plugins.providers.codex import Codex
from treetop_plugins.providers.codex.processes import is_interactive

PROGRAMS = ["claude", "codex"]
# Each stand-in passes this limit, and its alert shows that treetop has found the session.
ALERT_AT_ONCE = "[alerts]\nbudget_usd = 0.001\n"


def agent(program, session, calls, *flags):
    return [sys.executable, fake_agents.__file__, program, session, str(calls), *flags]


@contextmanager
def running(command, session):
    """Run a stand-in outside treetop, and yield its process once it has made its calls."""
    with subprocess.Popen(command) as process:
        try:
            eventually(Path(f"{session}.ready").exists)
            yield psutil.Process(process.pid)
        finally:
            process.kill()


def release_once_found(wrapper, session):
    assert "budget: " in wrapper.stderr.readline()
    Path(f"{session}.go").touch()


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_session_beside_the_command_is_not_counted(configure, program):
    configure(ALERT_AT_ONCE)
    with spawned("capture", "--", *agent(program, "own", 2)) as wrapper:
        eventually(Path("own.ready").exists)
        with running(agent(program, "other", 5), "other"):
            release_once_found(wrapper, "own")
            summary = wrapper.stderr.read()
        # The config file's budget is an alert, and ends nothing.
        assert wrapper.wait() == 0
    assert "2 calls by 1 agent" in summary


def test_a_script_that_starts_several_sessions(configure):
    configure(ALERT_AT_ONCE)
    script = f"{shlex.join(agent('claude', 'one', 1))}; {shlex.join(agent('codex', 'two', 2))}"
    with spawned("capture", "--", "sh", "-c", script) as wrapper:
        release_once_found(wrapper, "one")
        release_once_found(wrapper, "two")
        assert "3 calls by 2 agents" in wrapper.stderr.read()


def test_a_resumed_session_counts_only_from_the_start_of_the_command(configure):
    configure(ALERT_AT_ONCE)
    with running(agent("claude", "one", 9, "truncated"), "one"):
        pass
    with spawned("capture", "--fail-on", "truncated", "--", *agent("claude", "one", 1)) as wrapper:
        release_once_found(wrapper, "one")
        assert "treetop: $0.015, 1 call by 1 agent" in wrapper.stderr.read()
        assert wrapper.wait() == 0


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_budget_ends_the_command_and_nothing_else(program):
    script = f"{shlex.join(agent(program, 'own', 3))}; echo next"
    with running(agent(program, "other", 3), "other") as other:
        result = run_process("capture", "--budget", "0.02", "--", "sh", "-c", script)
        assert other.status() != psutil.STATUS_ZOMBIE
    assert (result.returncode, result.stdout) == (3, "")
    assert "the command was ended" in result.stderr


def test_a_process_that_ignores_the_request_to_end_is_killed(monkeypatch):
    monkeypatch.setattr("treetop_plugins.capture.wrapper.descendants._GRACE_S", 0.1)
    with running(agent("claude", "one", 0, "stubborn"), "one") as process:
        Descendants(process.pid, is_shared=lambda _: False).end()
        eventually(lambda: process.status() == psutil.STATUS_ZOMBIE)


def test_a_session_file_of_an_earlier_process_with_the_same_id_is_ignored(home):
    with running(agent("claude", "one", 1, "stale"), "one") as process:
        assert ClaudeCode(make_context(home)).logs_of(process) is None


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has pid namespaces")
def test_a_session_file_from_another_pid_namespace_is_ignored(home):
    provider = ClaudeCode(make_context(home))
    with running(agent("claude", "one", 1), "one") as process:
        assert provider.logs_of(process).globs == (f"{home}/.claude/projects/*/one.jsonl",)
        path = home / f".claude/sessions/{process.pid}.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"pidDomain": "linux:0:pid:[1]"}))
        assert provider.logs_of(process) is None


def test_a_codex_subagent_that_was_never_seen_open_is_found_at_the_end(home):
    with running(agent("codex", "root", 1), "root") as process:
        logs = Codex(make_context(home)).logs_of(process)
    child = codex(home, "child", [], folder="sessions/2026/12/03", session_id="root")
    stranger = codex(home, "stranger", [])
    found = list(logs.find_rest())
    assert child in found
    assert stranger not in found


def test_a_process_that_only_reads_a_rollout_does_not_own_it(home):
    rollout = home / "rollout-1.jsonl"
    rollout.touch()
    with rollout.open():
        assert Codex(make_context(home)).logs_of(psutil.Process()) is None


@pytest.mark.skipif(sys.platform != "linux", reason="a process is named after its link on Linux")
def test_the_codex_daemon_is_neither_counted_nor_ended(home):
    (home / "codex").symlink_to(sys.executable)
    daemon = [str(home / "codex"), *agent("codex", "shared", 9, "app-server", "unix://")[1:]]
    script = (
        f"{shlex.join(daemon)} >/dev/null 2>&1 & until [ -e shared.ready ]; do sleep 0.1; done; "
        + shlex.join(agent("claude", "own", 2))
    )
    try:
        result = run_process("capture", "--budget", "0.02", "--", "sh", "-c", script)
        daemon_process = psutil.Process(int(Path("shared.ready").read_text()))
        assert daemon_process.status() != psutil.STATUS_ZOMBIE
    finally:
        Path("shared.go").touch()
    assert result.returncode == 3
    assert "2 calls by 1 agent" in result.stderr


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("codex", True),
        ("/opt/bin/codex resume --last", True),
        ("codex -m gpt exec hello", False),
        ("codex --no-daemon", False),
        ("claude", False),
    ],
)
def test_which_commands_are_terminals_of_the_codex_daemon(command, expected):
    assert is_interactive(command.split()) == expected
