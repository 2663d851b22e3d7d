"""The hooks that a plugin can implement, and what the core offers in return."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

import pluggy

from treetop.api._alerts import AlertSettings
from treetop.api._events import Problem
from treetop.api._extensions import AlertRule, Column, Notifier
from treetop.api._prices import PriceList
from treetop.api._providers import Provider
from treetop.api._view import View

if TYPE_CHECKING:
    import click

API_VERSION = 1
"""Rises when the API gains something. A plugin states the least it needs as `requires_api = N`."""

T = TypeVar("T")
hookimpl = pluggy.HookimplMarker("treetop")
_hookspec = pluggy.HookspecMarker("treetop")


class UserError(Exception):
    """A mistake that the user can put right. treetop prints its one sentence and exits with status 1."""


class Context(Protocol):
    """What a plugin may ask of the core. Use its paths and `env`, so that tests can move them."""

    @property
    def home(self) -> Path: ...

    @property
    def cwd(self) -> Path: ...

    @property
    def env(self) -> Mapping[str, str]: ...

    @property
    def state_dir(self) -> Path:
        """For what treetop writes; it may not exist yet. Event logs under its `events` folder are read."""

    @property
    def alerts(self) -> AlertSettings: ...

    @property
    def prices(self) -> PriceList:
        """The user's prices and caps over those of all plugins."""

    def settings(self, shape: type[T]) -> T:
        """The plugin's `[plugins.NAME]` table as a msgspec Struct. Raises UserError if it does not fit."""

    def report(self, problem: Problem) -> None:
        """List a problem, in place of an earlier one with the same `where`."""

    def read(self, paths: Sequence[Path] = (), since_s: float | None = None) -> View:
        """Read logs once, as `treetop snapshot` does: trees active in the last `since_s` seconds, or all."""

    def write_terminal(self, sequence: str) -> None:
        """Send a control sequence to the user's terminal, if there is one, between two frames."""


class Hooks:
    """Each is called at most once and returns, or yields, what it registers. `context` may be left out."""

    @_hookspec
    def treetop_providers(self, context: Context) -> Iterable[Provider]:
        """Sources of events."""
        raise NotImplementedError

    @_hookspec
    def treetop_alert_rules(self, context: Context) -> Iterable[AlertRule]:
        """Rules that raise alerts."""
        raise NotImplementedError

    @_hookspec
    def treetop_notifiers(self, context: Context) -> Iterable[Notifier]:
        """The notifiers that the user has switched on."""
        raise NotImplementedError

    @_hookspec
    def treetop_columns(self, context: Context) -> Iterable[Column]:
        """More columns for the tree."""
        raise NotImplementedError

    @_hookspec
    def treetop_prices(self, context: Context) -> Iterable[PriceList]:
        """Prices, caps and context windows."""
        raise NotImplementedError

    @_hookspec
    def treetop_themes(self, context: Context) -> Iterable[Path]:
        """Theme files."""
        raise NotImplementedError

    @_hookspec
    def treetop_commands(self, context: Context) -> Iterable["click.Command"]:
        """Subcommands of `treetop`. Import what is heavy inside the command, since every start pays."""
        raise NotImplementedError
