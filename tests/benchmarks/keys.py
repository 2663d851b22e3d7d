"""How soon the screen first appears, and how soon it answers a key."""

import time
from statistics import median

from tests.benchmarks.bench import at, load, memory_mb, report
from tests.benchmarks.live import opened, seconds_until
from tests.support.events import call, write
from treetop.api import Agent

_ALL_FROM_THE_LOGS = ("--since", "all", "--no-history")


def first_frame(bench):
    times = []
    for _ in range(9):
        began = time.perf_counter()
        with opened(bench.corpus(2000)[0], *_ALL_FROM_THE_LOGS) as terminal:
            seconds_until(terminal, b"treetop")
            times.append(time.perf_counter() - began)
    report(
        "first frame, beside 2 GB of history",
        f"{median(times):.2f} s",
        "0.5 s",
        median(times) <= 0.5,
    )


def crowd(bench):
    home = bench.fresh("crowd")
    now = time.time()
    for tree in range(100):
        agents = [
            Agent(id=f"t{tree}w{n}", parent=f"t{tree}w0" if n else None, state="done")
            for n in range(100)
        ]
        calls = [
            call(
                agent.id,
                started=now - 800 + 9 * n,
                ended=now - 795 + 9 * n,
                cache_read=20_000,
                reasoning=500 + n,
            )
            for agent in agents
            for n in range(10)
        ]
        write(home / f"{tree}.treetop.jsonl", *agents, *calls)
    with opened(home, home) as terminal:
        terminal.shows("10,000 agents")
        load(terminal, 2)
        _report_keys("key to paint, with 10,000 agents", terminal, 100)
        peak_mb = memory_mb(terminal.process.pid)
    report(
        "memory with 10,000 agents and 100,000 calls", f"{peak_mb:.0f} MB", "160 MB", peak_mb <= 160
    )
    with opened(bench.corpus(2000)[0], *_ALL_FROM_THE_LOGS) as terminal:
        terminal.shows("app0", "app1")
        _report_keys("key to paint, during a backfill of 2 GB", terminal, 60)
        terminal.resize(150, 48)  # so that it draws everything again
        terminal.shows("reading history")


def _report_keys(measure, terminal, presses):
    delays = []
    for number in range(presses):
        load(terminal, 0.1)
        terminal.press("jk"[number % 2])
        delays.append(1000 * seconds_until(terminal, "▌".encode()))
    report(
        measure,
        f"median {median(delays):.0f} ms, p95 {at(delays, 95):.0f} ms",
        "p95 50 ms",
        at(delays, 95) <= 50,
    )
