"""Holds a snapshot against the true figures of a recording."""

import json
import shutil

from tests.support.cli import ROOT

RECORDINGS = ROOT / "tests/recordings"
CASES = sorted(
    str(path.parent.relative_to(RECORDINGS)) for path in RECORDINGS.glob("*/*/expected.json")
)

_COUNTS = (
    "calls",
    "tool_calls",
    "cache_read",
    "cache_write",
    "reasoning",
    "peak_output",
    "truncated",
)
_ZERO_MAY_BE_UNKNOWN = ("cache_read", "cache_write", "reasoning", "truncated")


def recording(case):
    return RECORDINGS / case / "home"


def copy_of(case, folder):
    return shutil.copytree(recording(case), folder, dirs_exist_ok=True)


def true_agents(folder):
    return json.loads((folder / "expected.json").read_text())["agents"]


def assert_exact(snapshot, wanted):
    """Agents are matched by their tokens, since ids and grouping rows are treetop's own."""
    assert snapshot["problems"] == []
    found = {_tokens(agent): agent for agent in snapshot["agents"] if any(_tokens(agent))}
    spenders = [agent for agent in wanted if any(_tokens(agent))]
    assert sorted(found) == sorted(map(_tokens, spenders))
    assert _tokens(snapshot["totals"]) == tuple(map(sum, zip(*found, strict=True)))
    for want in spenders:
        got = found[_tokens(want)]
        for name in (name for name in _COUNTS if want.get(name) is not None):
            assert got[name] == want[name] or (
                got[name] is None and not want[name] and name in _ZERO_MAY_BE_UNKNOWN
            ), (
                name,
                got,
            )
        assert want["reasoning"] is not None or got["reasoning"] is None
        assert got["models"] == (sorted(want["models"]) or got["models"])
        assert set(want.get("tags") or ()) <= set(got["tags"])
        assert _lineage(got, snapshot["agents"]) == _lineage(want, wanted)
        if want["parent"] and got["provider"] != "verifiers":
            assert want["label"].rpartition("/")[2] in got["label"]


def _tokens(agent):
    return agent["input"] or 0, agent["output"] or 0


def _lineage(agent, agents):
    parent = next((other for other in agents if other["id"] == agent["parent"]), None)
    return [_tokens(agent)] * any(_tokens(agent)) + (_lineage(parent, agents) if parent else [])
