"""A session's process is verified, and its pane is found in whichever tmux server holds it."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from treetop.api import Agent, Presence, Probe
from treetop.api.terminals import pane_of, verified_process
from treetop.testing import run_probe


class Server:
    """A tmux server of the test's own."""

    def __init__(self, folder):
        self.socket = str(Path(folder) / "socket")

    def run(self, *arguments):
        command = ["tmux", "-f", os.devnull, "-S", self.socket, *arguments]
        return subprocess.check_output(command, text=True).strip()

    def open_pane(self, title):
        """Return the process and the id of a new pane."""
        shown = self.run("new-session", "-dP", "-F", "#{pane_pid} #{pane_id}", "sleep", "60")
        pid, pane_id = shown.split()
        self.run("select-pane", "-t", pane_id, "-T", title)
        return psutil.Process(int(pid)), pane_id


@pytest.fixture
def server():
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    # The path of a socket must be short, and pytest's folders have long ones.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        server = Server(folder)
        yield server
        server.run("kill-server")


@pytest.fixture
def child():
    with subprocess.Popen(["sleep", "60"]) as process:
        yield process
        process.kill()


def presence_of(pid, shift_s=0.0):
    return Presence(pid=pid, process_started=psutil.Process(pid).create_time() + shift_s)


def test_a_process_is_verified_by_its_start(child):
    assert verified_process(presence_of(child.pid)).pid == child.pid
    assert verified_process(presence_of(child.pid, shift_s=-0.01)) is None
    assert verified_process(presence_of(child.pid, shift_s=-100)) is None
    assert verified_process(Presence(pid=child.pid)) is None


def test_a_zombie_is_dead(child):
    presence = presence_of(child.pid)
    child.kill()
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    assert verified_process(presence) is None


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux dates a start from the boot")
def test_a_process_is_still_verified_after_the_clock_is_set(child, monkeypatch):
    class Finder(Probe):
        name = "acme"

        def look(self, desk):
            return [Agent(id="s", presence=presence_of(child.pid))]

    monkeypatch.setattr("treetop.api._process_start._boot_times", set())
    (event,) = run_probe(Finder())
    later_boot = psutil.boot_time() + 37
    monkeypatch.setattr("psutil._pslinux.boot_time", lambda: later_boot)
    assert presence_of(child.pid) != event.presence
    assert verified_process(event.presence).pid == child.pid


@pytest.mark.parametrize("variable", ["", "/another/server,1,0"])
def test_a_pane_is_found_from_outside_its_server(server, variable):
    env = {"PATH": os.environ["PATH"], "TMUX": variable}
    # The second terminal is opened after the first has been looked up.
    for title in ("Working… hard", "Ready"):
        process, pane_id = server.open_pane(title)
        pane = pane_of(process, env)
        assert (pane.socket, pane.id, pane.title) == (server.socket, pane_id, title)


def test_a_look_runs_tmux_once_for_a_server_and_never_for_other_processes(server, monkeypatch):
    class Titles(Probe):
        name = "acme"

        def look(self, desk):
            return [Agent(id=str(each.pid), label=desk.pane_title(each)) for each in processes]

    def run(command, **options):
        sockets.append(command[command.index("-S") + 1])
        return real_run(command, **options)

    processes = [server.open_pane("one")[0], server.open_pane("two")[0]]
    processes.append(psutil.Process(1))
    sockets = []
    real_run = subprocess.run
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "run", run)
        assert [event.label for event in run_probe(Titles())] == ["one", "two", None]
    assert sockets == [server.socket]
