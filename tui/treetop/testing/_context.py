"""A `Context` that knows nothing of the machine that the tests run on."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from treetop.api import AlertSettings, Context, PriceList, Problem, View
from treetop.engine.config import fit

T = TypeVar("T")


class _ScratchContext:
    def __init__(self, home: Path, env: Mapping[str, str], settings: Mapping[str, Any]) -> None:
        self.home, self.cwd, self.state_dir, self.env = home, home, home / "state", env
        self.alerts, self.prices = AlertSettings(), PriceList()
        self._settings = settings

    def settings(self, shape: type[T]) -> T:
        return fit(self._settings, shape, "settings")

    def report(self, problem: Problem) -> None:
        raise AssertionError(f"The plugin reported a problem: {problem}")

    def read(self, paths: Sequence[Path] = (), since_s: float | None = None) -> View:
        return View(now=0.0)

    def write_terminal(self, sequence: str) -> None:
        """There is none."""


def make_context(
    home: str | os.PathLike[str],
    *,
    env: Mapping[str, str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Context:
    """A context with `home` as its home and current folder. It has no logs or prices, and problems fail the test."""
    return _ScratchContext(Path(home), env or {}, settings or {})
