"""However a recording's bytes arrive, the live view ends up equal to a single reading."""

import shutil
from functools import cache
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.events import settle
from tests.support.truth import CASES, copy_of, recording
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.reports.snapshot import snapshot_json

# A database is not written by appending, so it has no chunks.
LOG_CASES = [case for case in CASES if any(recording(case).rglob("*.jsonl"))]
NOW = 1.9e9
MAX_CUTS_A_FILE = 8


@cache
def runtime():
    return Runtime(Config())


def follow(folder):
    monitor = runtime().monitor([folder])
    monitor.clock = lambda: NOW
    return monitor


def figures_and_states(view):
    """Every value of every agent and of the totals, by the agent's id and the value's name."""
    snapshot = snapshot_json(view)
    assert snapshot["problems"] == []
    rows = {agent["id"]: agent for agent in snapshot["agents"]} | {"totals": snapshot["totals"]}
    return {(name, key): rounded(value) for name, row in rows.items() for key, value in row.items()}


def rounded(value):
    """The last digits of a sum depend on the order of its terms."""
    return round(value, 9) if isinstance(value, float) else value


def chunks_of(content, random):
    """Cut the bytes anywhere, also within a line or a character."""
    cuts = [random.randint(0, len(content)) for _ in range(random.randint(0, MAX_CUTS_A_FILE))]
    edges = [0, *sorted(cuts), len(content)]
    return [content[start:end] for start, end in pairwise(edges)]


# Each example reads a whole recording, so there are fewer of them than usual.
@settings(max_examples=max(1, settings.default.max_examples // 15))
@pytest.mark.parametrize("case", LOG_CASES)
@given(random=st.randoms(use_true_random=True))
def test_any_chunking_in_any_order_gives_the_same_figures_and_states(case, tmp_path, random):
    shutil.rmtree(tmp_path)
    copy_of(case, tmp_path)
    whole = figures_and_states(follow(tmp_path).read_once())

    unwritten = {}
    for path in sorted(tmp_path.rglob("*.jsonl")):
        unwritten[path] = chunks_of(path.read_bytes(), random)
        path.write_bytes(b"")
    appends = [path for path, chunks in unwritten.items() for _ in chunks]
    random.shuffle(appends)

    monitor = follow(tmp_path)
    for path in appends:
        with path.open("ab") as file:
            file.write(unwritten[path].pop(0))
        settle(monitor)
    assert figures_and_states(monitor.read_once()) == whole
