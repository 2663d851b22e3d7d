"""What the benchmarks share: scratch folders, corpora, peers and readings of a process."""

import json
import os
import platform
import resource
import shutil
import subprocess
import sys
import time
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tests.benchmarks.corpus import write_corpus, write_small_logs
from treetop.api._figures import percentile

CCUSAGE_VERSION = "20.0.24"
TOKSCALE_VERSION = "4.17.0"
AGENTS_TREE = "agents-tree==1.2.0"
TREETOP = [str(Path(sys.executable).with_name("treetop"))]
OFFLINE = ["unshare", "--net", "--map-root-user"]
"""Put before a command, it runs the command with no network."""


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
        return self._kept(f"corpus-{megabytes}", write_corpus, megabytes // 20)

    def small_logs(self):
        """A home with 10,000 Claude Code sessions of one call each, and their true totals."""
        return self._kept("corpus-small", write_small_logs, 10_000)

    def _kept(self, name, write, trees):
        truth = self.folder / f"{name}.json"
        if not truth.exists():
            truth.write_text(json.dumps(write(self.fresh(name), trees)))
        return self.folder / name, json.loads(truth.read_text())

    @cached_property
    def ccusage(self):
        binary = self._native_binary("ccusage", "ccusage", CCUSAGE_VERSION)
        return [binary, "claude", "daily", "--json", "--offline"]

    @cached_property
    def tokscale(self):
        processor = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
        package = f"@tokscale/cli-linux-{processor}-gnu"
        binary = self._native_binary("tokscale", package, TOKSCALE_VERSION)
        # Otherwise it would spend seconds on trying to download prices.
        os.environ["TOKSCALE_PRICING_CACHE_ONLY"] = "1"
        return [binary, "graph", "--client", "claude", "--no-spinner"]

    def _native_binary(self, name, package, version):
        """Install an npm package, and return its binary, so that no Node.js starter is timed."""
        prefix = self.folder / f"{name}-{version}"
        if not (prefix / "package-lock.json").exists():
            options = ["--prefix", prefix, "--ignore-scripts", "--silent"]
            self._install("npm", "install", *options, f"{package}@{version}")
        binary = next(prefix.glob(f"node_modules/@{name}/*/bin/{name}"))
        binary.chmod(0o755)
        return binary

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
        return [*OFFLINE, self.folder / "agents-tree/bin/agents-tree", "--watch"]

    def _install(self, *command):
        subprocess.run(command, env=self._own_env, check=True)


class Timing(NamedTuple):
    """The seconds that a command took. Its CPU time includes that of its child processes."""

    wall_s: float
    cpu_s: float

    def __str__(self):
        return f"{self.wall_s:.2f} s ({self.cpu_s:.2f} s of CPU)"


def printed(command, home):
    """Run a command offline with that home, and return its output."""
    return subprocess.check_output([*OFFLINE, *command], env=os.environ | {"HOME": str(home)})


def in_turns(commands, home, rounds, before_each_round=lambda: None):
    """Run the commands in turns, and return the median timing of each."""
    timings = [[] for _ in commands]
    for _ in range(rounds):
        before_each_round()
        for command, runs in zip(commands, timings, strict=True):
            runs.append(_timed(command, home))
    return [
        Timing(median(run.wall_s for run in runs), median(run.cpu_s for run in runs))
        for runs in timings
    ]


def _timed(command, home):
    spent = _cpu_s_of_children()
    began = time.perf_counter()
    printed(command, home)
    return Timing(time.perf_counter() - began, _cpu_s_of_children() - spent)


def _cpu_s_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def report(measure, figure, target=None, met=None):
    """Print one row of the table, with its target if it has one."""
    verdict = ""
    if target is not None:
        verdict = "met" if met else "missed"
    print(f"| {measure} | {figure} | {target or ''} | {verdict} |", flush=True)


def at(values, percent):
    """Return a percentile of values in any order."""
    return percentile(sorted(values), percent)


def cpu_s(pid):
    """Return the user and system time that a process has taken.

    /proc counts in steps of 10 ms, which is too coarse for an idle process. This reads the clock
    that `clock_getcpuclockid` would name, a function that Python lacks.
    """
    return time.clock_gettime(~pid << 3 | 2)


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
