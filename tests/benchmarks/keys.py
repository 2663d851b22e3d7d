"""How soon the screen first appears, and how soon it answers a key."""

import os
import shutil
import time
from collections import Counter, defaultdict
from statistics import median

from tests.benchmarks.bench import Timing, at, cpu_s, load, memory_mb, report
from tests.benchmarks.key_tour import TOUR, take_step
from tests.benchmarks.live import opened, seconds_until
from tests.benchmarks.long_session import turn
from tests.support.events import call, write
from tests.support.truth import CASE_BY_PROVIDER, copy_of
from treetop.api import Agent

_ALL_FROM_THE_LOGS = ("--since", "all", "--no-history")
_ROUNDS = 3


def first_frame(bench):
    """Start beside a recording of every program and 2 GB of logs, with the history in use."""
    home = bench.fresh("every-program")
    for case in CASE_BY_PROVIDER.values():
        copy_of(case, home)
    for project in (bench.corpus(2000)[0] / ".claude/projects").iterdir():
        shutil.copytree(project, home / ".claude/projects" / project.name, copy_function=os.link)
    times = []
    cpu_times = []
    for _ in range(9):
        began = time.perf_counter()
        with opened(home, "--since", "all") as terminal:
            seconds_until(terminal, b"treetop")
            times.append(time.perf_counter() - began)
            cpu_times.append(cpu_s(terminal.process.pid))
    figure = Timing(median(times), median(cpu_times))
    report("first frame, with every provider", figure, "0.5 s", figure.wall_s <= 0.5)


def keys_in_a_crowd(bench):
    _report_tour(bench.fresh("keys-crowd"), write_crowd, "10,000 agents")


def keys_in_a_long_session(bench):
    _report_tour(bench.fresh("keys-long"), write_long_session, "an agent of 20,000 calls")


def _report_tour(home, write_logs, scene):
    write_logs(home)
    write_alerts(home)
    with opened(home, home, "--no-history") as terminal:
        terminal.shows(" agents, 0 busy")
        time.sleep(2)
        terminal.text()
        before_mb = memory_mb(terminal.process.pid)
        answers = [(step, take_step(terminal, step)) for step in TOUR * _ROUNDS]
        after_mb = memory_mb(terminal.process.pid)
    delays = [answer.painted_ms for _, answer in answers]
    cpu_ms = at([answer.painted_cpu_ms for _, answer in answers], 95)
    figure = f"{_spread(delays)} ({cpu_ms:.0f} ms of CPU)"
    report(f"key to paint on any screen, with {scene}", figure, "p95 50 ms", at(delays, 95) <= 50)
    slowest = _medians(answers, "painted_ms").most_common(5)
    report("the slowest keys", ", ".join(f"{name} {ms:.0f} ms" for name, ms in slowest))
    longest = _medians(answers, "finished_ms").most_common(4)
    report("until the last figure", ", ".join(f"{name} {ms / 1000:.1f} s" for name, ms in longest))
    report("peak memory", f"{before_mb:.0f} MB before the keys, and {after_mb:.0f} MB after them")


def _medians(answers, field):
    values = defaultdict(list)
    for step, answer in answers:
        values[step.name].append(getattr(answer, field))
    return Counter({name: median(each) for name, each in values.items()})


def _spread(delays):
    return f"median {median(delays):.0f} ms, p95 {at(delays, 95):.0f} ms"


def write_alerts(home):
    """Write an earlier tree whose sixty workers were all cut off, so that every list has rows."""
    now = time.time()
    workers = [Agent(id=f"cut{n}", parent="cut", state="done") for n in range(60)]
    calls = [call(each.id, started=now - 880, ended=now - 870, stop="length") for each in workers]
    write(home / "cut.treetop.jsonl", Agent(id="cut", state="done"), *workers, *calls)


def write_crowd(home):
    """Write 100 finished trees of 100 agents, with ten calls each."""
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


def write_long_session(home):
    """Write a finished agent with 20,000 calls, as many tools, and two small subagents."""
    now = time.time()
    events = [Agent(id="w7", state="done")]
    events += [event for n in range(20_000) for event in turn("w7", now - 800 + n / 40)]
    for child in ("w70", "w71"):
        events += [Agent(id=child, parent="w7", state="done"), *turn(child, now - 400)]
    write(home / "long.treetop.jsonl", *events)


def crowd(bench):
    home = bench.fresh("crowd")
    write_crowd(home)
    with opened(home, home) as terminal:
        terminal.shows("10,000 agents")
        load(terminal, 2)
        _report_keys("moving the cursor, with 10,000 agents", terminal, 100)
        peak_mb = memory_mb(terminal.process.pid)
    report(
        "memory with 10,000 agents and 100,000 calls", f"{peak_mb:.0f} MB", "160 MB", peak_mb <= 160
    )
    with opened(bench.corpus(2000)[0], *_ALL_FROM_THE_LOGS) as terminal:
        terminal.shows("app0", "app1")
        _report_keys("moving the cursor, during a backfill of 2 GB", terminal, 60)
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
        _spread(delays),
        "p95 50 ms",
        at(delays, 95) <= 50,
    )
