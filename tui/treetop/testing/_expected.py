"""Compares what a provider read with the true figures that a test gives as `expected`."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from treetop.api import View
from treetop.reports.snapshot import snapshot_json
from treetop.testing._assertions import require

Expected: TypeAlias = Mapping[str, Any]

_COUNTING_ADVICE = (
    "Calls with one id count once, calls with different ids add up, and unknown is None."
)
_PARENT_ADVICE = "Give each subagent its parent's id as `Agent(parent=...)`."


def load_expected(given: Expected | str | os.PathLike[str] | None) -> Expected:
    """Return the expected figures, which a test gives directly or in a JSON file."""
    if given is None:
        return {}
    if isinstance(given, Mapping):
        return given
    loaded: Expected = json.loads(Path(given).read_bytes())
    return loaded


def states_roots(expected: Expected) -> bool:
    """Return whether the test says how many trees there are."""
    return "roots" in _totals(expected)


def require_expected(view: View, expected: Expected) -> None:
    """Fail if any total differs from the expected one, or if expected parents are missing."""
    __tracebackhide__ = True
    totals = snapshot_json(view)["totals"] | {"roots": len(view.trees)}
    for name, value in _totals(expected).items():
        require(name in totals, f"There is no total {name!r}; choose from {', '.join(totals)}.")
        advice = _PARENT_ADVICE if name == "roots" else _COUNTING_ADVICE
        require(totals[name] == value, f"Total {name} is {totals[name]}, not {value}. {advice}")
    if _lists_a_subagent(expected):
        require(
            any(tree.children for tree in view.trees),
            f"No agent has a parent, but `expected` lists some that do. {_PARENT_ADVICE}",
        )


def _totals(expected: Expected) -> Expected:
    """Return the totals, which are under `totals` if `expected` has the shape of a snapshot."""
    totals: Expected = expected.get("totals", expected)
    return totals


def _lists_a_subagent(expected: Expected) -> bool:
    agents = expected.get("agents")
    if not isinstance(agents, list):
        return False
    return any(isinstance(agent, Mapping) and agent.get("parent") for agent in agents)
