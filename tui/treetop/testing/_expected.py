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


def load_expected(given: Expected | str | os.PathLike[str] | None) -> Expected:
    """Return the expected figures, which a test gives directly or in a JSON file."""
    if given is None:
        return {}
    if isinstance(given, Mapping):
        return given
    loaded: Expected = json.loads(Path(given).read_bytes())
    return loaded


def require_expected(view: View, expected: Expected) -> None:
    """Fail if any total differs from the expected one."""
    __tracebackhide__ = True
    totals = snapshot_json(view)["totals"]
    for name, value in expected.get("totals", expected).items():
        require(name in totals, f"There is no total {name!r}; choose from {', '.join(totals)}.")
        require(
            totals[name] == value,
            f"Total {name} is {totals[name]}, not {value}. "
            "Calls with one id count once, calls with different ids add up, and unknown is None.",
        )
