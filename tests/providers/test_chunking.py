"""However a recording's bytes and rows arrive, the live view ends up equal to a single reading."""

import shutil
import time
from functools import cache, partial
from itertools import pairwise

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.support.events import settle
from tests.support.stores import InlinePoller, commit, rewind, stores_in
from tests.support.truth import CASES, copy_of
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.reports.snapshot import snapshot_json

NOW = 1.9e9
MAX_CUTS_A_FILE = 8
# A poller may look at the files beside its store only now and then.
PATIENCE_S = 5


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
    """Cut bytes or writes anywhere, also within a line or a character."""
    cuts = [random.randint(0, len(content)) for _ in range(random.randint(0, MAX_CUTS_A_FILE))]
    edges = [0, *sorted(cuts), len(content)]
    return [content[start:end] for start, end in pairwise(edges)]


def append(path, chunk):
    with path.open("ab") as file:
        file.write(chunk)


def rewind_all(folder, random):
    """Empty the logs and stores. Return for each the steps that fill it again, in their order."""
    steps = {}
    for path in sorted(folder.rglob("*.jsonl")):
        chunks = chunks_of(path.read_bytes(), random)
        steps[path] = [partial(append, path, chunk) for chunk in chunks]
        path.write_bytes(b"")
    for path in stores_in(folder):
        steps[path] = [partial(commit, path, writes) for writes in chunks_of(rewind(path), random)]
    return steps


# Each example reads a whole recording, so there are fewer of them than usual.
# A seed cannot be shrunk.
@settings(max_examples=max(1, settings.default.max_examples // 25), phases=[Phase.generate])
@pytest.mark.parametrize("case", CASES)
@given(random=st.randoms(use_true_random=True))
def test_any_chunking_in_any_order_gives_the_same_figures_and_states(
    case, tmp_path, monkeypatch, random
):
    monkeypatch.setattr("treetop.ingest.poller_pool.PollerThread", InlinePoller)
    shutil.rmtree(tmp_path)
    copy_of(case, tmp_path)
    whole = figures_and_states(follow(tmp_path).read_once())

    steps = rewind_all(tmp_path, random)
    turns = [path for path, its_steps in steps.items() for _ in its_steps]
    random.shuffle(turns)

    monitor = follow(tmp_path)
    for path in turns:
        steps[path].pop(0)()
        settle(monitor)
    deadline = time.monotonic() + PATIENCE_S
    while not monitor.sources.pollers.is_empty and time.monotonic() < deadline:
        if figures_and_states(settle(monitor)) == whole:
            break
        time.sleep(0.02)
    # The clock stands still, so the readers that open other files would never get their next turn.
    with monkeypatch.context() as patch:
        patch.setattr("treetop.ingest.tree_set._FLUSH_EVERY_S", 0)
        assert figures_and_states(monitor.read_once()) == whole
