"""Muse Code's catalogue of limits, which can be written at any time."""

import time

import pytest

from tests.support.cli import snapshot
from tests.support.events import settle
from tests.support.truth import copy_of
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.reports.snapshot import snapshot_json


def caps(seen):
    return {agent["id"]: (agent["cap"], agent["cap_source"]) for agent in seen["agents"]}


@pytest.mark.parametrize("at_first", ["missing", "half written", "older"])
def test_a_late_catalogue_gives_the_live_view_the_caps_of_a_snapshot(at_first, tmp_path):
    logs = copy_of("muse-code/fanout", tmp_path)
    (catalogue,) = logs.rglob("model-catalog/*.json")
    older = catalogue.read_text()
    newer = older.replace("128000", "150000")
    catalogue.unlink()
    if at_first != "missing":
        catalogue.write_text(older if at_first == "older" else newer[:50])

    monitor = Runtime(Config()).monitor([logs])
    before = caps(snapshot_json(settle(monitor)))
    catalogue.write_text(newer)
    monitor.clock = lambda: time.time() + 11
    after = caps(snapshot_json(settle(monitor)))
    monitor.stop()

    assert after == caps(snapshot(logs))
    assert after != before
    assert 150_000 in [cap for cap, _ in after.values()]
