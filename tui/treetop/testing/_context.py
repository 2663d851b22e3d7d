"""A `Context` that knows nothing of the machine that the tests run on."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from treetop.api import (
    Alert,
    AlertSettings,
    Call,
    CallView,
    Context,
    PriceList,
    Problem,
    ProcessLogs,
    UserError,
    Verdict,
    View,
    Watch,
)
from treetop.engine.config import validate
from treetop.model.catalogue import Catalogue
from treetop.model.terms import price_alone

if TYPE_CHECKING:
    import psutil

T = TypeVar("T")


class _EmptyWatch:
    """Implements `Watch` for a context that has no logs."""

    view = View(now=0.0)

    def add(self, path: Path) -> None:
        """Do nothing, since no provider could read the log."""

    def poll(self) -> list[Alert]:
        return []

    def finish(self) -> Verdict:
        return Verdict(0)


class _ScratchContext:
    """Implements `Context` with fixed values. It never changes, so any thread may use it."""

    def __init__(
        self, home: Path, env: Mapping[str, str], settings: Mapping[str, Any], prices: PriceList
    ) -> None:
        self.home = home
        self.cwd = home
        self.state_dir = home / "state"
        self.env = env
        self.alerts = AlertSettings()
        self.prices = prices
        self._settings = settings

    def price_call(self, call: Call) -> CallView:
        return price_alone(Catalogue([self.prices]), call, time.time())

    def settings(self, shape: type[T]) -> T:
        return validate(self._settings, shape, "settings")

    def report(self, problem: Problem) -> None:
        raise AssertionError(f"The plugin reported a problem: {problem}")

    def read(self, paths: Sequence[Path] = (), since_s: float | None = None) -> View:
        return View(now=0.0)

    def live_view(self) -> View | None:
        return None

    def watch(
        self,
        *,
        fail_on: Sequence[str] = (),
        notify: Sequence[str] = (),
        budget_usd: float | None = None,
    ) -> Watch:
        return _EmptyWatch()

    def logs_of(self, process: "psutil.Process") -> ProcessLogs | None:
        return None

    def run_on_host(self, host: str, arguments: Sequence[str]) -> str:
        raise UserError(f"treetop has no ssh link to {host}.")

    def write_terminal(self, sequence: str) -> None:
        """Do nothing, since a test has no terminal."""


def make_context(
    home: str | os.PathLike[str],
    *,
    env: Mapping[str, str] | None = None,
    settings: Mapping[str, Any] | None = None,
    prices: PriceList | None = None,
) -> Context:
    """Return a context to pass to your plugin's hooks in a test.

    It has no logs and no hosts, and its `report` raises AssertionError.

    Args:
        home: Its home folder and current folder. Its state folder is `home/state`.
        env: Its environment variables. The default is none at all.
        settings: The plugin's `[plugins.NAME]` table, as if it came from the config file.
        prices: The prices and limits that it knows. The default is none at all.
    """
    return _ScratchContext(Path(home), env or {}, settings or {}, prices or PriceList())
