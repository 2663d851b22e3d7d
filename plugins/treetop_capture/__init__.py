"""Copies the model calls of the Python program that it runs in, and sends them to treetop.

`treetop capture` loads this package into the program that it watches, which can be any Python from
3.9 on. It therefore uses only the standard library. `start` does the same from inside a program.
"""

from __future__ import annotations

import os
from collections.abc import Mapping

# Importing `typing` would slow the start of every watched program.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._capture import Capture

__all__ = ["environment", "start"]

_STARTUP_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")


def start(label: str | None = None, budget_usd: float | None = None) -> Capture:
    """Starts recording this program's model calls, and those of Python programs that it starts.

    `label` names the root of the tree. Once `budget_usd` is spent, further calls are refused.
    The result has a `stop()` method, and can be used in a `with` block. If calls are being recorded
    already, nothing changes, and that result's `stop()` does nothing.

    This raises RuntimeError if the recorder cannot start, as when treetop is not installed.
    """
    from ._capture import start_capture

    return start_capture(label, budget_usd)


def environment(env: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables to set on top of `env`, so that Python programs load the shim."""
    inherited = env.get("PYTHONPATH")
    folders = inherited.split(os.pathsep) if inherited else []
    if _STARTUP_FOLDER not in folders:
        folders.insert(0, _STARTUP_FOLDER)
    return {"PYTHONPATH": os.pathsep.join(folders)}
