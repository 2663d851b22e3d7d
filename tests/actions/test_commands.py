"""`treetop stop` finds a session through its probe, on this machine and on a host."""

import json
import os
import shlex
import sys
import time
from pathlib import Path

import pytest

from tests.support.cli import TREETOP, run

SESSION = "3f2a9c1e-0000-4000-8000-000000000001"
# It runs the remote command, which is its last argument, on this machine.
FAKE_SSH = (
    '#!/bin/sh\nfor command; do :; done\necho "$command" >> "$0.log"\nexec sh -c "$command"\n'
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the session file names /proc")


def write_session_file(home, pid, *, ticks_earlier=0):
    """Write what Claude Code writes for an open session."""
    start_ticks = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19])
    machine_id = Path("/etc/machine-id")
    machine = machine_id.read_text().strip() if machine_id.exists() else ""
    fields = {
        "pid": pid,
        "sessionId": SESSION,
        "cwd": str(home),
        "startedAt": int(time.time() * 1000),
        "procStart": str(start_ticks - ticks_earlier),
        "pidDomain": f"linux:{machine}:{os.readlink('/proc/self/ns/pid')}",
        "kind": "interactive",
        "status": "idle",
    }
    path = home / f".claude/sessions/{pid}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(fields))


def test_stop_ends_a_session_but_never_a_process_that_took_its_pid(home, start):
    program = start()
    write_session_file(home, program.process.pid, ticks_earlier=1)
    run("stop", SESSION, "--yes", status=1)

    write_session_file(home, program.process.pid)
    assert "Add --yes" in run("stop", "3f2a", status=1).stderr
    assert "no turn under way" in run("stop", "3f2a", "--interrupt", "--yes", status=1).stderr
    assert program.received() == []

    assert run("stop", "3f2a", "--yes").stdout.startswith("Ended")
    assert program.received() == ["SIGINT"]


def test_stop_has_a_host_end_its_own_session(home, start, tmp_path, monkeypatch):
    ssh = tmp_path / "ssh"
    ssh.write_text(FAKE_SSH)
    ssh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    program = start()
    write_session_file(home, program.process.pid)

    host = ["--host", "build1", "--remote-command", shlex.join(TREETOP)]
    assert run("stop", "3f2a", "--yes", *host).stdout.startswith("On build1: Ended")
    assert " stop " in (tmp_path / "ssh.log").read_text()
    assert program.received() == ["SIGINT"]
