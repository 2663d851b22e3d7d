"""Copies the model calls of the Python program that it runs in."""

from __future__ import annotations

import os
from collections.abc import Mapping

__all__ = ["environment"]

_STARTUP_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")


def environment(env: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables to set on top of `env`, so that Python programs load the shim."""
    inherited = env.get("PYTHONPATH")
    folders = inherited.split(os.pathsep) if inherited else []
    if _STARTUP_FOLDER not in folders:
        folders.insert(0, _STARTUP_FOLDER)
    return {"PYTHONPATH": os.pathsep.join(folders)}
