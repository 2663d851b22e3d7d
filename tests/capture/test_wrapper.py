"""The wrapper around a command: job control, signals, exit statuses and where its lines go."""

import json
import os
import shlex
import signal
import sys
from pathlib import Path

import psutil
import pytest

from tests.support import fake_agents
from tests.support.cli import TREETOP, eventually, run_process, spawned
from tests.support.terminal import Terminal

CAPTURE = shlex.join([*TREETOP, "capture", "--"])
TRUNCATING_AGENT = [sys.executable, fake_agents.__file__, "claude", "one", "1", "truncated"]
NOTIFY = ["--notify", "command=cat >> alerts.jsonl"]


def shell():
    return Terminal(program=["bash", "--norc", "-i"], size=(200, 40), env={"PS1": "$ "})


def python(code):
    return shlex.join([sys.executable, "-c", code])


def notified_kinds():
    path = Path("alerts.jsonl")
    lines = path.read_text().splitlines() if path.exists() else []
    return [json.loads(line)["kind"] for line in lines]


@pytest.mark.parametrize(("script", "status"), [("exit 7", 7), ("kill -TERM $$", -15)])
def test_the_output_and_the_exit_status_are_the_commands(script, status):
    result = run_process("capture", "--", "sh", "-c", f"echo out; {script}")
    assert (result.returncode, result.stdout) == (status, "out\n")


@pytest.mark.parametrize("name", ["TSTP", "STOP"])
def test_a_command_that_stops_itself_gives_the_shell_its_prompt_back(name):
    with shell() as terminal:
        terminal.press(f"{CAPTURE} sh -c 'kill -{name} $$; exit 9'\n")
        terminal.shows("Stopped")
        terminal.press("fg; echo status $?\n")
        terminal.shows("status 9")


def test_ctrl_z_stops_the_job_and_fg_continues_it():
    with shell() as terminal:
        terminal.press(f"{CAPTURE} sh -c 'echo rea''dy; read word; echo got $word'\n")
        terminal.shows("ready")
        terminal.press("\x1a")
        terminal.shows("Stopped")
        terminal.press("fg\nmore\n")
        terminal.shows("got more")


def test_ctrl_z_does_not_stop_a_command_that_handles_it():
    code = (
        "import signal; signal.signal(signal.SIGTSTP, lambda *_: print('CAUGHT'.lower())); "
        "input('READY'.lower())"
    )
    with shell() as terminal:
        terminal.press(f"{CAPTURE} {python(code)}; echo status $?\n")
        terminal.shows("ready")
        terminal.press("\x1a")
        terminal.shows("caught")
        terminal.press("\n")
        assert "Stopped" not in terminal.shows("status 0")


@pytest.mark.parametrize("continued", ["command", "treetop"])
def test_continuing_either_process_continues_both(continued):
    with spawned("capture", "--", "sh", "-c", "echo $$; kill -STOP $$; exit 9") as process:
        pids = {"command": int(process.stdout.readline()), "treetop": process.pid}
        eventually(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
        os.kill(pids[continued], signal.SIGCONT)
        assert process.wait(30) == 9


def test_an_alert_is_printed_and_sent_while_the_command_runs_and_then_fails_the_gate():
    with spawned("capture", "--fail-on", "truncated", *NOTIFY, "--", *TRUNCATING_AGENT) as process:
        assert "critical truncated: " in process.stderr.readline()
        assert eventually(notified_kinds) == ["truncated"]
        Path("one.go").touch()
        assert process.wait(30) == 3


def test_nothing_is_written_while_the_command_owns_the_terminal():
    with Terminal("capture", *NOTIFY, "--", *TRUNCATING_AGENT) as terminal:
        assert eventually(notified_kinds) == ["truncated"]
        assert terminal.text().strip() == ""
        Path("one.go").touch()
        assert terminal.exit_status() == 0
        assert "truncated: " in terminal.text()


def test_a_warning_waits_for_a_full_screen_program_to_end():
    script = f"stty raw; {shlex.join(TRUNCATING_AGENT)} unpriced; stty -raw"
    with Terminal("capture", "--budget", 1, *NOTIFY, "--", "sh", "-c", script) as terminal:
        eventually(notified_kinds)
        assert terminal.text().strip() == ""
        Path("one.go").touch()
        terminal.shows("made-up-model has no price")


def test_a_run_without_calls_fails_on_empty():
    result = run_process("capture", "--fail-on", "empty", "--", "true")
    assert result.returncode == 3
    assert "--fail-on empty" in result.stderr


@pytest.mark.parametrize(
    "option", [("--fail-on", "truncted"), ("--budget", "0"), ("--budget", "nan")]
)
def test_a_bad_option_is_refused_before_the_command_runs(option):
    result = run_process("capture", *option, "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (2, "")
    assert option[0] in result.stderr
