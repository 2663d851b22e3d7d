"""No damage to an agent program's files, or to an event log, is more than a listed problem."""

from random import Random

import pytest
import zstandard

from tests.support.cli import by_label, pick
from tests.support.events import fan_out, write
from tests.support.fuzz import (
    DAMAGED_SHARE,
    assert_no_internal_error,
    every_seed,
    ids_in,
    sometimes_spoiled,
)
from tests.support.stores import damage_store, stores_in
from tests.support.truth import CASES, copy_of
from treetop.api import Agent, Call, Usage


def damage_files(folder, random):
    # Heavy damage tries many fields at once, and light damage leaves the structure to be read.
    share = random.choice((DAMAGED_SHARE, DAMAGED_SHARE / 4))
    for path in sorted(folder.rglob("*")):
        if path.suffix in (".jsonl", ".json", ".log", ".yaml"):
            damage_lines(path, random, share)
    for path in stores_in(folder):
        damage_store(path, random, share)


def damage_lines(path, random, share):
    content = path.read_bytes()
    ids = ids_in(content)
    lines = content.splitlines()
    # Damage to a line of an indented document would never reach the code that reads its fields.
    if path.suffix == ".json":
        lines = [content]
        share = 2 * DAMAGED_SHARE
    lines = [sometimes_spoiled(line, random, share, ids) for line in lines]
    path.write_bytes(b"".join(line + b"\n" for line in lines))


def assert_damage_is_contained(folder):
    """An intact log in the same folder keeps its figures."""
    usage = Usage(input=1234, output=56)
    call = Call(id="call", agent="bystander", stop="end", usage=usage, cost_usd=0.5)
    write(folder / "intact.treetop.jsonl", Agent(id="bystander", label="bystander"), call)
    bystander = by_label(assert_no_internal_error(folder))["bystander"]
    assert pick(bystander, "calls", "input", "output", "cost_usd") == (1, 1234, 56, 0.5)


@every_seed
@pytest.mark.parametrize("case", CASES)
def test_recordings(case, seed, tmp_path):
    damage_files(copy_of(case, tmp_path), Random(seed))
    assert_damage_is_contained(tmp_path)


@every_seed
def test_compressed_rollouts(seed, tmp_path):
    random = Random(seed)
    for path in sorted(copy_of("codex/fanout", tmp_path).rglob("rollout-*.jsonl")):
        damage_lines(path, random, DAMAGED_SHARE / 4)
        compressed = zstandard.compress(path.read_bytes())
        path.with_suffix(".jsonl.zst").write_bytes(sometimes_spoiled(compressed, random))
        path.unlink()
    assert_damage_is_contained(tmp_path)


@every_seed
def test_event_logs(seed, log, tmp_path):
    events = fan_out(30, calls=5, cache_read=100, reasoning=9, cap=2000, cost_usd=1.0, responses=1)
    write(log, *events)
    damage_files(tmp_path, Random(seed))
    assert_damage_is_contained(tmp_path)
