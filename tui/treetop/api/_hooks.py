"""The hooks that a plugin can implement, and what the core offers in return."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

import pluggy

from treetop.api._alerts import AlertSettings
from treetop.api._events import Call, Problem
from treetop.api._extensions import AlertRule, Column, Notifier
from treetop.api._interaction import Action, PluginScreen
from treetop.api._prices import PriceList
from treetop.api._probes import Probe
from treetop.api._providers import ProcessLogs, Provider
from treetop.api._view import CallView, View
from treetop.api._watch import Watch

if TYPE_CHECKING:
    import click
    import psutil

API_VERSION = 2
"""This rises when the API gains something. A plugin states its minimum as `requires_api = N`."""

T = TypeVar("T")
hookimpl = pluggy.HookimplMarker("treetop")
"""The decorator that marks a plugin's function as a hook, such as `treetop_providers`."""
_hookspec = pluggy.HookspecMarker("treetop")


class UserError(Exception):
    """A mistake that the user can put right.

    Give it one sentence that says how. treetop prints that without a traceback, and exits with
    status 1. If an action or a screen raises it, the sentence is shown and treetop keeps running.
    """


class Context(Protocol):
    """What treetop offers to a plugin. A hook receives it through an argument named `context`.

    Take paths and environment variables from here and not from `os`, so that a test can replace
    them with `treetop.testing.make_context`.
    """

    @property
    def home(self) -> Path:
        """The user's home folder."""

    @property
    def cwd(self) -> Path:
        """The folder that treetop was started in, or the home folder if that has been deleted."""

    @property
    def env(self) -> Mapping[str, str]:
        """The environment variables."""

    @property
    def state_dir(self) -> Path:
        """The folder for files that treetop and its plugins write, which may not exist yet.

        treetop reads any event log in its `events` subfolder.
        """

    @property
    def alerts(self) -> AlertSettings:
        """The user's settings for alerts."""

    @property
    def prices(self) -> PriceList:
        """The prices and limits from all plugins, where the user's own prices come first."""

    def price_call(self, call: Call) -> CallView:
        """Return a call with its price and limits, so that its `cost` is what treetop would show.

        A call that has no time is priced as of now. Any thread may call this.
        """

    def settings(self, shape: type[T]) -> T:
        """Return the plugin's `[plugins.NAME]` table of the config file as the Struct `shape`.

        Raise UserError if the table does not fit the shape.
        """

    def report(self, problem: Problem) -> None:
        """List a problem for the user. It replaces an earlier one with the same `where`."""

    def read(self, paths: Sequence[Path] = (), since_s: float | None = None) -> View:
        """Read logs once, as `treetop snapshot` does, and return the view of them.

        Without `paths`, it reads the usual places. With `since_s`, it keeps only the trees that
        were active in that many seconds before now. It raises UserError for a missing path.
        """

    def live_view(self) -> View | None:
        """Return the screen's latest view, even while it is paused. Any thread may call this.

        It is None if no screen is open, and in a replay or the demo. An action that affects a real
        process or program should refuse to run then.
        """

    def watch(
        self,
        *,
        fail_on: Sequence[str] = (),
        notify: Sequence[str] = (),
        budget_usd: float | None = None,
    ) -> Watch:
        """Begin to follow logs of your choice, with the user's alert rules and notifiers.

        The arguments are the values of `--fail-on`, `--notify` and `--budget`, as `treetop watch`
        takes them. It raises ValueError if `fail_on` names an unknown or muted kind of alert.
        """

    def logs_of(self, process: "psutil.Process") -> ProcessLogs | None:
        """Return what a provider's `logs_of` says about a process, or None if none knows it."""

    def run_on_host(self, host: str, arguments: Sequence[str]) -> str:
        """Run a treetop command on a host that is read with `--host`, and return its output.

        `host` is an agent's `host`, and `arguments` begin with the subcommand, as in
        `["stop", agent_id, "--yes"]`. treetop adds the `--since` and the paths with which it reads
        that host, so the subcommand must take them. It blocks for up to 30 seconds, and never asks
        for a password. If the command fails, it raises UserError with the host's message.
        """

    def write_terminal(self, sequence: str) -> None:
        """Send a control sequence to the user's terminal between two frames, if there is one."""


class Hooks:
    """The functions that a plugin can define and mark with `@hookimpl`.

    Each is called at most once, and returns or yields what it registers. A function that does not
    need `context` may leave that argument out.
    """

    @_hookspec
    def treetop_providers(self, context: Context) -> Iterable[Provider]:
        """Return sources of events."""
        raise NotImplementedError

    @_hookspec
    def treetop_probes(self, context: Context) -> Iterable[Probe]:
        """Return probes, which tell what no log does: who is alive, and who waits for the user."""
        raise NotImplementedError

    @_hookspec
    def treetop_alert_rules(self, context: Context) -> Iterable[AlertRule]:
        """Return rules that raise alerts."""
        raise NotImplementedError

    @_hookspec
    def treetop_notifiers(self, context: Context) -> Iterable[Notifier]:
        """Return the notifiers that the user has switched on."""
        raise NotImplementedError

    @_hookspec
    def treetop_columns(self, context: Context) -> Iterable[Column]:
        """Return more columns for the agent tree."""
        raise NotImplementedError

    @_hookspec
    def treetop_actions(self, context: Context) -> Iterable[Action]:
        """Return things that the user can do to the selected agent."""
        raise NotImplementedError

    @_hookspec
    def treetop_screens(self, context: Context) -> Iterable[PluginScreen]:
        """Return screens that the user can open."""
        raise NotImplementedError

    @_hookspec
    def treetop_prices(self, context: Context) -> Iterable[PriceList]:
        """Return lists of prices, output caps and context windows."""
        raise NotImplementedError

    @_hookspec
    def treetop_themes(self, context: Context) -> Iterable[Path]:
        """Return the paths of theme files."""
        raise NotImplementedError

    @_hookspec
    def treetop_commands(self, context: Context) -> Iterable["click.Command"]:
        """Return subcommands of `treetop`.

        Import heavy modules inside the command's function, or they will slow every start.
        """
        raise NotImplementedError
