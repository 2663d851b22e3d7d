"""The screen in a real pty of 160x48, beside logs that grow."""

import json
import os
import time
from random import Random
from statistics import median

from tests.benchmarks.bench import TREETOP, at, load, report
from tests.benchmarks.corpus import Transcript
from tests.support.terminal import Terminal

SIZE = 160, 48
STEP_S = 3.0
_OVER_SSH = {"SSH_CONNECTION": "127.0.0.1 1 127.0.0.1 22"}


class FanOut:
    """Claude Code workers that each log a response and a tool call every three seconds."""

    def __init__(self, home, width):
        self.root = Transcript.session(Random(7), home, str(home))
        self.workers = [
            worker for _, worker in self.root.delegate(f"worker {n}" for n in range(width))
        ]
        for each in (self.root, *self.workers):
            each.flush_now()
        self._began = time.monotonic()
        self._steps = 0
        # agents-tree shows only the sessions of a living process.
        now_ms = int(time.time() * 1000)
        session = {
            "pid": os.getpid(),
            "sessionId": self.root.head["sessionId"],
            "cwd": str(home),
            "status": "busy",
        }
        (home / ".claude/sessions").mkdir()
        times = {"startedAt": now_ms, "updatedAt": now_ms, "kind": "interactive"}
        (home / f".claude/sessions/{os.getpid()}.json").write_text(json.dumps(session | times))

    def advance(self):
        while self._steps < (time.monotonic() - self._began) / STEP_S * len(self.workers):
            worker = self.workers[self._steps % len(self.workers)]
            worker.step()
            worker.flush_now()
            self._steps += 1

    def finish(self):
        for each in (*self.workers, self.root):
            each.respond([])
            each.flush_now()


def opened(home, *arguments, program=TREETOP, **env):
    return Terminal(*arguments, size=SIZE, env={"HOME": str(home), **env}, program=program)


def seconds_until(terminal, wanted, each_round=lambda: None):
    """Look at the bytes only, since drawing them would take longer than what is measured.

    Only changed cells are sent, so each character of `wanted` must differ from what it replaces.
    """
    began = time.perf_counter()
    data = b""
    while wanted not in data:
        assert time.perf_counter() - began < 120, f"{wanted!r} never came"
        each_round()
        data = data[-200:] + terminal.receive(0.002)
    return time.perf_counter() - began


def append_to_screen(bench):
    delays = _append_delays(bench, TREETOP, count=60)
    is_met = median(delays) <= 0.05 and at(delays, 95) <= 0.1
    report("appended line to screen", _spread(delays), "median 50 ms, p95 100 ms", is_met)


def append_to_peers_screen(bench):
    delays = _append_delays(bench, bench.agents_tree, count=30)
    report("appended line to agents-tree's screen", _spread(delays))


def _spread(delays):
    return f"median {1000 * median(delays):.0f} ms, p95 {1000 * at(delays, 95):.0f} ms"


def _append_delays(bench, program, count):
    """One worker among 20 busy ones answers on another model, whose name then shows in its row."""
    home = bench.fresh("live")
    random = Random(1)
    delays = []
    fan_out = FanOut(home, 20)
    probe = fan_out.workers.pop(0)
    with opened(home, program=program) as terminal:
        load(terminal, 4, fan_out.advance)
        for number in range(count):
            load(terminal, random.uniform(0.1, 2.1), fan_out.advance)
            probe.model = "qzxj"[number % 4] * 6
            probe.step()
            probe.flush_now()
            delays.append(seconds_until(terminal, probe.model.encode(), fan_out.advance))
    return delays


def busy(bench):
    home = bench.fresh("live")
    fan_out = FanOut(home, 200)
    with opened(home) as terminal:
        load(terminal, 15, fan_out.advance)
        percent, _ = load(terminal, 45, fan_out.advance)
    report("CPU with 200 busy workers", f"{percent:.1f}% of a core", "13%", percent <= 13)


def over_ssh(bench):
    home = bench.fresh("live")
    fan_out = FanOut(home, 20)
    with opened(home, **_OVER_SSH) as terminal:
        load(terminal, 10, fan_out.advance)
        _, working = load(terminal, 50, fan_out.advance)
        fan_out.finish()
        load(terminal, 8)
        # For a minute, the row of a session that waits for a prompt counts the seconds.
        _, settling = load(terminal, 55)
        _, resting = load(terminal, 65)
    report("over ssh, 20 busy workers", f"{working:.2f} kB/s", "2.5 kB/s", working <= 2.5)
    report("over ssh, the minute after the work", f"{settling:.2f} kB/s")
    report("over ssh, at rest after that", f"{resting:.3f} kB/s", "0.1 kB/s", resting < 0.1)


def hang_up(bench):
    with opened(
        bench.fresh("live"), "demo", program=["sh", "-c", 'trap "" HUP; "$@"', "sh", *TREETOP]
    ) as terminal:
        terminal.shows("write schema")
        began = time.perf_counter()
        terminal.hang_up()
        terminal.process.wait()
        took = time.perf_counter() - began
    report("exit after a hang-up, with SIGHUP ignored", f"{took:.2f} s", "1 s", took <= 1)
