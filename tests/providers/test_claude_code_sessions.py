"""What Claude Code's `sessions/PID.json` adds to a transcript: the status and the process."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.support.claude_trees import OTHER
from tests.support.cli import snapshot
from tests.support.events import T0
from tests.support.transcripts import SESSION, answer, claude, prompt, tool_use
from treetop.api import Presence
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.testing import run_probe
from treetop_plugins.providers.claude_code.probe import SessionProbe

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")

ASKING = {"status": "waiting", "waitingFor": "permission prompt"}
ELSEWHERE = "linux:0123456789abcdef0123456789abcdef:pid:[1]"


class Program:
    """A sleeping process that stands in for Claude Code, with its session file."""

    def __init__(self, home):
        self.process = subprocess.Popen(["sleep", "60"])
        self.pid = self.process.pid
        self.path = home / f".claude/sessions/{self.pid}.json"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        machine_id = Path("/etc/machine-id")
        machine = machine_id.read_text().strip() if machine_id.exists() else ""
        self._fields = {
            "pid": self.pid,
            "sessionId": SESSION,
            "cwd": "/srv/app",
            "startedAt": T0 * 1000,
            "procStart": Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[19],
            "pidDomain": f"linux:{machine}:{os.readlink('/proc/self/ns/pid')}",
            "name": "app-e4",
            "nameSource": "derived",
            "status": "idle",
        }

    def write(self, at=5, **changes):
        fields = self._fields | {"statusUpdatedAt": (T0 + at) * 1000} | changes
        self.path.write_text(json.dumps(fields))

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def start(home):
    programs = []

    def start_program():
        programs.append(Program(home))
        return programs[-1]

    yield start_program
    for program in programs:
        program.kill()


@pytest.fixture
def program(start):
    return start()


@pytest.fixture
def look(home):
    """Gives one probe a look at the session's transcript, and returns its events by id."""
    probe = SessionProbe([home / ".claude"])
    transcript = claude(home, prompt(cwd="/srv/app"), tool_use("Bash"))

    def look_at(at=10):
        monitor = Runtime(Config()).monitor([transcript])
        monitor.clock = lambda: T0 + at
        events = run_probe(probe, monitor.read_once().trees, now=T0 + at)
        return {event.id: event for event in events}

    return look_at


def only_agent(*arguments):
    (agent,) = snapshot(*arguments)["agents"]
    return agent


# Status


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"status": "idle"}, "prompt"),
        ({"status": "busy"}, "busy"),
        (ASKING, "permission"),
        ({"status": "waiting", "waitingFor": "input needed"}, "question"),
        ({"status": "waiting", "waitingFor": "dialog open"}, None),
        ({"status": "dreaming"}, None),
        ({"statusUpdatedAt": None}, None),
    ],
)
def test_a_live_session_has_its_status_and_process(fields, status, program, look):
    program.write(**fields)
    assert look()[SESSION].presence == Presence(
        pid=program.pid,
        process_started=psutil.Process(program.pid).create_time(),
        alive=True,
        status=status,
        since=T0 + 5 if status else None,
        interrupt_keys=("Escape",),
    )


def test_a_menu_leaves_an_idle_session_idle(program, look):
    program.write()
    before = look()
    program.write(8, status="waiting", waitingFor="dialog open")
    assert look() == before


@pytest.mark.parametrize(
    "content", ["", '{"pid": 1', "[]", '{"pid": 1, "sessionId": "../*"}', "[" * 10_000], ids=len
)
def test_a_broken_file_keeps_its_last_good_reading(content, program, look):
    program.path.write_text(content)
    assert look() == {}
    program.write(**ASKING)
    before = look()
    program.path.write_text(content)
    assert look() == before


def test_only_the_sessions_own_files_are_opened(program, look):
    program.write()
    program.path.rename(program.path.with_suffix(".key"))
    program.path.symlink_to(program.path.with_suffix(".key"))
    os.mkfifo(program.path.with_name("1.json"))
    assert look() == {}


# Alive or not


@pytest.mark.parametrize(
    ("fields", "alive"),
    [
        ({"procStart": "1"}, False),
        ({"pidDomain": ELSEWHERE}, None),
        ({"pidDomain": "darwin"}, None),
        ({"pidDomain": None, "procStart": "1"}, None),
        ({"procStart": None, "startedAt": 1000}, False),
        ({"procStart": None, "startedAt": (time.time() + 9000) * 1000}, None),
    ],
)
def test_a_pid_that_may_be_anothers_is_never_given(fields, alive, program, look):
    program.write(**fields)
    presence = look()[SESSION].presence
    assert (presence.alive, presence.pid, presence.process_started) == (alive, None, None)


def test_another_machine_with_the_same_namespace_is_unknown(program, look):
    program.write(pidDomain=f"linux:another:{os.readlink('/proc/self/ns/pid')}")
    assert look()[SESSION].presence.alive is None


def test_without_start_ticks_the_sessions_start_ties_it_to_its_process(program, look):
    program.write(pidDomain=None, procStart=None, startedAt=time.time() * 1000)
    assert look()[SESSION].presence.pid == program.pid
    program.kill()
    assert look()[SESSION].presence.alive is False


def test_a_kill_is_dated_when_it_is_first_seen(program, look):
    program.write(**ASKING)
    look()
    program.process.kill()
    os.waitid(os.P_PID, program.pid, os.WEXITED | os.WNOWAIT)  # This leaves a zombie.
    killed = Presence(alive=False, status="permission", since=T0 + 20)
    assert look(20)[SESSION].presence == killed
    program.path.unlink()
    assert look(900)[SESSION].presence == killed


def test_a_kill_before_the_first_look_has_no_date(program, look):
    program.write(status="busy")
    program.kill()
    assert look()[SESSION].presence == Presence(alive=False, status="busy")
    assert look(20)[SESSION].presence == Presence(alive=False, status="busy")


def test_a_clean_exit_is_no_death_and_is_remembered(program, look):
    program.write(**ASKING)
    before = look()
    program.path.unlink()
    assert look(11) == before
    program.kill()
    left = Presence(alive=False, status="prompt", since=T0 + 12)
    assert look(12)[SESSION].presence == left
    assert look(900)[SESSION].presence == left


def test_a_process_that_outlives_its_file_has_no_status(program, look):
    program.write(**ASKING)
    look()
    program.path.unlink()
    look(11)
    presence = look(30)[SESSION].presence
    assert (presence.alive, presence.status) == (True, None)


# One process with several sessions, and one session with several processes


def test_clear_ends_a_session_and_resume_opens_it_again(program, look):
    program.write()
    before = look()
    cleared = {"sessionId": OTHER, "sessionSince": (T0 + 15) * 1000}
    program.write(name="Old title", nameSource="auto", nameSince=T0 * 1000, **cleared)
    events = look(20)
    assert events[SESSION].presence == Presence(alive=False, status="prompt", since=T0 + 20)
    assert events[OTHER].label == "app: new session"
    assert (events[OTHER].presence.pid, events[OTHER].presence.since) == (program.pid, T0 + 15)
    program.write()
    assert look(30) == before


def test_a_resumed_session_outranks_the_file_that_a_kill_left(start, look):
    killed = start()
    killed.write(9, **ASKING)
    killed.kill()
    look()
    resumed = start()
    resumed.write(8)
    assert look()[SESSION].presence.pid == resumed.pid
    resumed.write(15)
    look(16)
    resumed.path.unlink()
    resumed.kill()
    assert look(20)[SESSION].presence == Presence(alive=False, status="prompt", since=T0 + 20)


def test_a_session_that_is_starting_waits_for_a_prompt(program, look):
    program.write(status=None, statusUpdatedAt=None)
    assert look(1)[SESSION].presence.status == "prompt"
    assert look(60)[SESSION].presence.status is None


def test_work_after_its_end_shows_that_another_process_has_the_session(program, look, home):
    program.write(status="busy")
    program.kill()
    look()
    claude(home, prompt(15), answer("m", at=16))
    assert look(20) == {}


def test_an_exit_outranks_a_file_that_a_container_left(program, look, home):
    program.write(pidDomain=ELSEWHERE, **ASKING)
    claude(home, {"type": "cost-state"})
    assert look() == {}


def test_a_run_without_a_terminal_takes_no_keys(program, look):
    program.write(entrypoint="sdk-cli")
    presence = look()[SESSION].presence
    assert (presence.pid, presence.interrupt_keys) == (program.pid, ())


# Which sessions are shown


@pytest.mark.parametrize(
    ("fields", "labels"),
    [
        ({}, ["app: new session"]),
        ({"name": "nightly", "nameSource": "user"}, ["app: nightly"]),
        ({"cwd": "/srv/app/.claude/worktrees/fix"}, ["app: new session"]),
        ({"entrypoint": "sdk-cli"}, []),
        ({"procStart": "1"}, []),
        ({"pidDomain": ELSEWHERE}, []),
    ],
)
def test_an_open_session_has_a_row_before_its_first_prompt(fields, labels, program):
    program.write(**fields)
    assert [agent["label"] for agent in snapshot()["agents"]] == labels


def test_an_old_transcript_is_read_only_while_its_session_is_open(program, home):
    transcript = claude(home, prompt(cwd="/srv/app"), answer("m"))
    os.utime(transcript, (1000, 1000))
    program.write()
    agent = only_agent()
    assert (agent["label"], agent["alive"], agent["waiting_for"]) == ("app", True, "prompt")
    program.kill()
    assert snapshot()["agents"] == []


@pytest.mark.parametrize("levels_up", range(5))
def test_a_named_path_leads_to_the_sessions_beside_its_projects(levels_up, program, home):
    transcript = claude(home, prompt(), tool_use("Bash"))
    program.write(**ASKING)
    agent = only_agent([transcript, *transcript.parents][levels_up])
    assert (agent["pid"], agent["waiting_for"]) == (program.pid, "permission")


def test_a_session_without_a_file_is_not_known_to_be_dead(home):
    assert only_agent(claude(home, prompt(), tool_use("Bash")))["alive"] is None
