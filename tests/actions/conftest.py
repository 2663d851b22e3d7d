"""A tmux server of the test's own, and stand-ins for agent programs that run in it."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress

import psutil
import pytest

from tests.support.cli import eventually

# It notes each key and signal in a file. SIGINT ends it, unless it is told to be stubborn.
PROGRAM = """
import os, signal, sys, tty

def note(word):
    with open(sys.argv[1], "a") as file:
        file.write(word + " ")

def on_sigint(*_):
    note("SIGINT")
    if "stubborn" not in sys.argv:
        os._exit(0)

signal.signal(signal.SIGINT, on_sigint)
if os.isatty(0):
    tty.setcbreak(0)
note(str(os.getpid()))
while key := os.read(0, 1):
    note("Escape" if key == b"\\x1b" else key.decode())
"""


class Program:
    """A stand-in for an agent program."""

    def __init__(self, notes, *arguments):
        notes.touch()
        self._notes = notes
        self.command = [sys.executable, "-S", "-c", PROGRAM, str(notes), *arguments]
        self.process = None
        self.pane = None
        self.input = None

    def wait_for_start(self):
        pid = eventually(self._notes.read_text).split()[0]
        self.process = psutil.Process(int(pid))

    def received(self):
        return self._notes.read_text().split()[1:]


class Tmux:
    """Gives commands to the test's server."""

    def __init__(self, socket):
        self.socket = socket
        self.command = ["tmux", "-f", os.devnull, "-S", socket]

    def __call__(self, *arguments):
        return subprocess.check_output([*self.command, *arguments], text=True).strip()

    def open(self, *command):
        """Run a command in a new session, and return its pane."""
        return self("new-session", "-d", "-P", "-F", "#{pane_id}", "exec " + shlex.join(command))


@pytest.fixture
def tmux():
    if shutil.which("tmux") is None:
        pytest.skip("tmux is not installed")
    # A socket's path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        server = Tmux(f"{folder}/socket")
        yield server
        subprocess.run([*server.command, "kill-server"], capture_output=True)


@pytest.fixture
def in_tmux(tmux, tmp_path):
    """A program in a pane of its own."""
    program = Program(tmp_path / "in_tmux")
    program.pane = tmux.open(*program.command)
    program.wait_for_start()
    return program


@pytest.fixture
def shell_job(tmux, tmp_path):
    """A program that an interactive shell has started."""
    program = Program(tmp_path / "shell_job")
    script = tmp_path / "start.sh"
    script.write_text("exec " + shlex.join(program.command))
    program.pane = tmux.open("bash", "--norc", "-i")
    tmux("send-keys", "-t", program.pane, f"sh {script}", "Enter")
    program.wait_for_start()
    yield program
    with suppress(psutil.NoSuchProcess):
        program.process.kill()


@pytest.fixture
def start(tmp_path):
    """Return a function that starts a program without a terminal."""
    children = []

    def start_program(*arguments):
        program = Program(tmp_path / f"notes{len(children)}", *arguments)
        children.append(subprocess.Popen(program.command, stdin=subprocess.PIPE))
        program.input = children[-1].stdin.fileno()
        program.wait_for_start()
        return program

    yield start_program
    for child in children:
        child.kill()
        child.communicate()
