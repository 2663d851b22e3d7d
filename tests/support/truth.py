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
    """The home folder that a recording's logs lie in."""
    return RECORDINGS / case / "home"


def provider_of(case):
    """The name of the provider that reads a recording. OpenCode 2's is OpenCode's."""
    return case.partition("/")[0].rstrip("0123456789")


# Where a program has several recordings, its fan-out is taken, or else its first.
CASE_BY_PROVIDER = {
    provider_of(case): case
    for case in sorted(reversed(CASES), key=lambda case: case.endswith("/fanout"))
}
# TAKT runs other programs, so it has their logs among its own. This recording runs Codex.
CASE_BY_PROVIDER["takt"] = "takt/review-sol"


def has_logs(case):
    """Whether a recording has logs of JSON lines, and not only stores or whole JSON files."""
    return any(recording(case).rglob("*.jsonl"))


def copy_of(case, folder):
    """Copy a recording's home folder into `folder`, and return that."""
    return shutil.copytree(recording(case), folder, dirs_exist_ok=True)


def true_agents(folder):
    """The agents of the recording in `folder`, with their true figures."""
    return json.loads((folder / "expected.json").read_text())["agents"]


def assert_exact(snapshot, wanted):
    """Agents are matched by their tokens, since ids and grouping rows are treetop's own."""
    assert snapshot["problems"] == []
    found = {_tokens(agent): agent for agent in snapshot["agents"] if _has_spent(agent)}
    spenders = [agent for agent in wanted if _has_spent(agent)]
    assert sorted(found) == sorted(_tokens(agent) for agent in spenders)

    total_input = sum(agent["input"] or 0 for agent in spenders)
    total_output = sum(agent["output"] or 0 for agent in spenders)
    assert _tokens(snapshot["totals"]) == (total_input, total_output)

    for want in spenders:
        got = found[_tokens(want)]
        _assert_same_counts(got, want)
        _assert_same_names(got, want)
        assert _lineage(got, snapshot["agents"]) == _lineage(want, wanted)


def _assert_same_counts(got, want):
    for name in _COUNTS:
        if want.get(name) is None:
            continue
        allowed = [want[name]]
        if want[name] == 0 and name in _ZERO_MAY_BE_UNKNOWN:
            allowed.append(None)
        assert got[name] in allowed, f"{name} of {got['label']}"
    if want.get("reasoning") is None:
        assert got["reasoning"] is None


def _assert_same_names(got, want):
    if want["models"]:
        assert got["models"] == sorted(want["models"])
    assert set(want.get("tags") or ()) <= set(got["tags"])
    if want["parent"] and got["provider"] != "verifiers":
        assert want["label"].rpartition("/")[2] in got["label"]


def _tokens(agent):
    return agent["input"] or 0, agent["output"] or 0


def _has_spent(agent):
    return any(_tokens(agent))


def _lineage(agent, agents):
    """The tokens of the agent and of each of its ancestors that has spent any."""
    by_id = {each["id"]: each for each in agents}
    lineage = []
    while agent is not None:
        if _has_spent(agent):
            lineage.append(_tokens(agent))
        agent = by_id.get(agent["parent"])
    return lineage
