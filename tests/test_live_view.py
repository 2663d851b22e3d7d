"""At any moment, the live view equals a snapshot of the same files, alerts included."""

import json
import shutil
from contextlib import closing, suppress
from functools import cache
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.cli import ROOT
from tests.support.events import settle
from treetop.api import epoch
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.reports.snapshot import snapshot_json

HOMES = [
    home
    for home in sorted([*ROOT.glob("tests/cases/*/home"), *ROOT.glob("tests/recordings/*/*/home")])
    if any(home.rglob("*.jsonl"))
]
# Each look comes after this share of the lines, and this many seconds after the last of them.
LOOKS = st.lists(
    st.tuples(st.floats(0, 1), st.sampled_from([0, 15, 200, 660])), min_size=2, max_size=6
)
# These say when a rule ran, which a snapshot does only once.
DEPEND_ON_THE_RUN = ("fired_at", "cost_usd")


@cache
def runtime():
    """Probes answer from a thread of their own, a moment after the logs, so they are left out."""
    without_probes = Runtime(Config())
    without_probes.probes = []
    return without_probes


def time_of(line):
    record = json.loads(line)
    for name in ("timestamp", "ended", "at", "started"):
        value = record.get(name)
        with suppress(ValueError, TypeError):
            return value if isinstance(value, float) else epoch(value)
    return 0


@cache
def lines_in_order(home):
    """Every line of the logs as (time, path, bytes), in the order in which they were written."""
    lines = []
    for path in sorted(home.rglob("*.jsonl")):
        written_at = 0
        for line in filter(bytes.strip, path.read_bytes().splitlines()):
            written_at = max(written_at, time_of(line))
            lines.append((written_at, path.relative_to(home), line + b"\n"))
    return sorted(lines, key=lambda line: line[0])


def everything_in(view):
    snapshot = snapshot_json(view)
    for alert in snapshot["alerts"]:
        for name in DEPEND_ON_THE_RUN:
            del alert[name]
    return {
        "agents": {agent["id"]: agent for agent in snapshot["agents"]},
        "alerts": sorted(snapshot["alerts"], key=str),
        "totals": snapshot["totals"],
    }


def follow(folder, now):
    monitor = runtime().monitor([folder])
    monitor.clock = lambda: now
    return monitor


# Each example reads the logs several times, so there are fewer of them than usual.
@settings(max_examples=max(1, settings.default.max_examples // 15))
@pytest.mark.parametrize("home", HOMES, ids=lambda home: "-".join(home.parts[-3:-1]))
@given(looks=LOOKS)
def test_the_live_view_equals_a_snapshot(home, tmp_path, looks):
    shutil.rmtree(tmp_path)
    shutil.copytree(home, tmp_path, ignore=shutil.ignore_patterns("*.jsonl"))
    lines = lines_in_order(home)
    written = 0
    now = 0
    live = follow(tmp_path, now)
    with closing(live.sources):
        for share, delay_s in [*sorted(looks), (1, 660)]:
            upto = max(1, round(share * len(lines)))
            for path, group in groupby(lines[written:upto], key=lambda line: line[1]):
                with (tmp_path / path).open("ab") as file:
                    file.writelines(content for _, _, content in group)
                live.step()
            written = upto
            # Time never runs back, and a second has passed, so that the timed rules are due.
            now = max(now + 1, lines[upto - 1][0] + delay_s)
            live.clock = lambda now=now: now
            assert everything_in(settle(live)) == everything_in(follow(tmp_path, now).read_once())
