"""The peak memory of the screen, with 10,000 agents and 100,000 calls."""

import time
from random import Random

from tests.benchmarks.bench import load, memory_mb, report
from tests.benchmarks.live import opened
from tests.support.events import call, write
from treetop.api import Agent

_PATIENCE_S = 120


def run(bench):
    home = bench.fresh("memory")
    # In their usual place, the logs are also kept in the history and added to the day's spending.
    logs = home / ".local/state/treetop/events"
    logs.mkdir(parents=True)
    _write_trees(logs)
    with opened(home) as terminal:
        terminal.shows("10,000 agents")
        for key in "jk" * 10:
            terminal.press(key)
            load(terminal, 0.1)
        _await_history(terminal, home)
        peak_mb = memory_mb(terminal.process.pid)
    measure = "memory with 10,000 agents and 100,000 calls"
    report(measure, f"{peak_mb:.0f} MB", "160 MB", peak_mb <= 160)


def _await_history(terminal, home):
    """Half a minute after reading, the monitor saves the trees, which takes memory too."""
    load(terminal, 30)
    deadline = time.monotonic() + _PATIENCE_S
    while load(terminal, 1)[0] > 5:
        assert time.monotonic() < deadline
    saved = sum(path.stat().st_size for path in home.glob(".local/state/treetop/history*"))
    assert saved > 10**5


def _write_trees(folder):
    """Write 100 finished trees of 100 agents, with ten calls each."""
    random = Random(1)
    for tree in range(100):
        events = []
        for number in range(100):
            parent = f"t{tree}w0" if number else None
            agent = Agent(id=f"t{tree}w{number}", parent=parent, state="done")
            events += [agent, *(_call(random, agent, turn) for turn in range(10))]
        write(folder / f"{tree}.treetop.jsonl", *events)


def _call(random, agent, turn):
    """Its counts and times vary, since equal values could be stored once."""
    started = time.time() - 800 + 9 * turn
    output = random.randint(600, 3000)
    cached = random.randint(10_000, 150_000)
    return call(
        agent.id,
        started=started,
        ended=started + random.uniform(2, 8),
        input=cached + random.randint(500, 5000),
        cache_read=cached,
        output=output,
        reasoning=output // 2,
    )
