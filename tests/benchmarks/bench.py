"""What the benchmarks share: scratch folders, corpora, peers and readings of a process."""

import json
import os
import shutil
import subprocess
import sys
import time
from functools import cached_property
from pathlib import Path

from tests.benchmarks.corpus import write_corpus
from treetop.api._figures import percentile

CCUSAGE = "ccusage@20.0.24"
AGENTS_TREE = "agents-tree==1.2.0"
TREETOP = [str(Path(sys.executable).with_name("treetop"))]


class Bench:
    """Owns the scratch folder, and moves this process into a clean environment inside it."""

    def __init__(self, folder):
        self.folder = folder
        self._own_env = dict(os.environ)
        # No process may see this machine's logs or keys. Bytecode is cached, as after an install.
        os.environ.clear()
        os.environ.update(
            PATH=self._own_env["PATH"], LANG="C.UTF-8", TERM="xterm-256color", COLORTERM="truecolor"
        )
        os.environ["HOME"] = str(self.fresh("home"))
        os.chdir(self.fresh("cwd"))
        subprocess.run([*TREETOP, "--help"], capture_output=True, check=True)

    def fresh(self, name):
        """Return an empty folder of this name."""
        path = self.folder / name
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(parents=True)
        return path

    def corpus(self, megabytes):
        """A home with that much of Claude Code logs, and their true totals."""
        home = self.folder / f"corpus-{megabytes}"
        truth = self.folder / f"corpus-{megabytes}.json"
        if not truth.exists():
            truth.write_text(json.dumps(write_corpus(self.fresh(home.name), megabytes // 20)))
        return home, json.loads(truth.read_text())

    @cached_property
    def ccusage(self):
        """Its native binary, without the Node.js starter."""
        self._install(
            "npm",
            "install",
            "--prefix",
            self.folder / "ccusage",
            "--ignore-scripts",
            "--silent",
            CCUSAGE,
        )
        binary = next((self.folder / "ccusage").glob("node_modules/@ccusage/*/bin/ccusage"))
        binary.chmod(0o755)
        return [binary, "claude", "daily", "--json", "--offline"]

    @cached_property
    def agents_tree(self):
        self._install(
            "uv",
            "venv",
            "--quiet",
            "--clear",
            "--python",
            sys.executable,
            self.folder / "agents-tree",
        )
        self._install(
            "uv", "pip", "install", "--quiet", "--python", self.folder / "agents-tree", AGENTS_TREE
        )
        return [self.folder / "agents-tree/bin/agents-tree", "--watch"]

    def _install(self, *command):
        subprocess.run(command, env=self._own_env, check=True)


def report(measure, figure, target, met):
    """Print one row of the table."""
    verdict = "met" if met else "missed"
    print(f"| {measure} | {figure} | {target} | {verdict} |", flush=True)


def at(values, percent):
    """Return a percentile of values in any order."""
    return percentile(sorted(values), percent)


def cpu_s(pid):
    """Return the user and system time that a process has taken."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mb(pid, field="VmHWM"):
    """Return a field of a process's memory status; by default, its peak."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def load(terminal, seconds, each_round=lambda: None):
    """The percent of a core that a program takes, and the kB it sends a second."""
    began = time.monotonic()
    spent = cpu_s(terminal.process.pid)
    sent = 0
    while time.monotonic() - began < seconds:
        each_round()
        sent += len(terminal.receive(0.01))
    took = time.monotonic() - began
    return 100 * (cpu_s(terminal.process.pid) - spent) / took, sent / took / 1000
