"""The CPU time of one appended call, beside a long history, through the monitor and its rules."""

import time
from statistics import median

from tests.benchmarks.bench import report
from tests.support.events import call, settle, write
from treetop.api import Agent, Tool
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime

_APPENDS = 30
_TARGET_MS = 25


def run(bench):
    """Append to a long agent, to one of many siblings, and to one of many trees."""
    now = time.time()
    long_agent = [event for n in range(20_000) for event in turn("w0", now - 20_010 + n)]
    trees = [event for n in range(5000) for event in turn(f"w{n}", now - 5010 + n)]
    siblings = trees + [Agent(id=f"w{n}", parent="root") for n in range(5000)]
    histories = {
        "an agent with 20,000 calls": long_agent,
        "one of 5,000 siblings": siblings,
        "one of 5,000 trees": trees,
    }
    for name, history in histories.items():
        cpu_ms = median(_append_costs_ms(bench, history))
        report(
            f"CPU for a call appended to {name}",
            f"{cpu_ms:.1f} ms",
            f"{_TARGET_MS} ms",
            cpu_ms <= _TARGET_MS,
        )


def turn(agent, at):
    """A response and the tool that it called, which end at `at`."""
    name = f"{agent} {at}"
    started = at - 0.5 - at % 7 / 20
    return [
        call(agent, id=name, started=started, ended=at - 0.2, cache_read=20_000),
        Tool(id=name, agent=agent, name="bash", digest=name, started=at - 0.2, ended=at),
    ]


def _append_costs_ms(bench, history):
    log = write(bench.fresh("long") / "session.treetop.jsonl", *history)
    monitor = Runtime(Config()).monitor([log])
    try:
        settle(monitor)
        return [_append_cost_ms(monitor, log) for _ in range(_APPENDS)]
    finally:
        monitor.stop()


def _append_cost_ms(monitor, log):
    """Append a turn, and return the CPU time of the steps that it takes to show in the view."""
    wanted = _count_calls(monitor) + 1
    write(log, *turn("w0", time.time()))
    spent_s = 0.0
    while _count_calls(monitor) < wanted:
        time.sleep(0.1)  # as the reader thread does between its steps
        began = time.process_time()
        monitor.step()
        spent_s += time.process_time() - began
    return 1000 * spent_s


def _count_calls(monitor):
    return sum(tree.total.calls for tree in monitor.view.trees)
