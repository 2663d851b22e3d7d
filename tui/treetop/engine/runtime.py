"""The user's surroundings, settings and plugins, for one run of treetop."""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import platformdirs
from msgspec import structs

from treetop.api import (
    AlertRule,
    AlertSettings,
    Call,
    CallView,
    LogProvider,
    Poller,
    PriceList,
    Probe,
    Problem,
    ProcessLogs,
    Provider,
    StoreProvider,
    UserError,
    View,
    Watch,
)
from treetop.engine.config import Config, read_toml, validate, with_notify_targets
from treetop.engine.guarded_prices import GuardedPrices
from treetop.engine.notifier_pool import NotifierPool
from treetop.ingest.discovery import FileProvider, Place
from treetop.ingest.entry_points import EntryPoint
from treetop.ingest.faults import describe
from treetop.ingest.plugins import Plugins, installed
from treetop.ingest.sources import Sources
from treetop.model.catalogue import Catalogue

if TYPE_CHECKING:
    import psutil

    from treetop.engine.monitor import Monitor
    from treetop.engine.replay import Replay
    from treetop.ingest.remote_treetop import RemoteTreetop
    from treetop.model.forest import Forest

logger = logging.getLogger(__name__)

T = TypeVar("T")
_CONFIG_VARIABLE = "TREETOP_CONFIG"


def config_path(named: Path | None = None) -> Path:
    """The config file: the one that `--config` or the environment names, or else the usual one."""
    if named is not None:
        return named
    if os.environ.get(_CONFIG_VARIABLE):
        return Path(os.environ[_CONFIG_VARIABLE])
    return platformdirs.user_config_path("treetop") / "config.toml"


def load_config(named: Path | None = None) -> Config:
    """Read the config file. The usual one may be missing, but one that the user named may not."""
    path = config_path(named)
    if named is not None or os.environ.get(_CONFIG_VARIABLE) or path.exists():
        return read_toml(path, Config)
    return Config()


class Runtime:
    """Owns the settings, the loaded plugins and their problems, and builds monitors from them.

    The main thread creates it and builds the monitors. Any thread may call `report`, `problems`
    and `write_terminal`.
    """

    def __init__(
        self,
        config: Config,
        points: Iterable[EntryPoint] | None = None,
        *,
        config_file: Path | None = None,
    ) -> None:
        """Load the plugins at these entry points, or by default all that are installed."""
        self.config = config
        self.config_file = config_file
        self.cwd = _current_folder()
        self.config_dir = platformdirs.user_config_path("treetop")
        self.state_dir = platformdirs.user_state_path("treetop")
        # The screen replaces this while it owns the terminal.
        self.write_terminal: Callable[[str], None] = _write_to_standard_error
        self.hosts: dict[str, RemoteTreetop] = {}
        """The hosts that are read with `--host`, by name."""
        # The screen sets this while it shows real agents.
        self.live_monitor: Monitor | None = None
        self._reported: dict[str, Problem] = {}
        self._notifiers = NotifierPool(())
        if points is None:
            points = installed()
        self.plugins = Plugins(points, config.disable, lambda name: PluginContext(self, name))
        for name in {*config.disable, *config.plugins} - self.plugins.all.keys():
            self.report(Problem("is named in the settings, but not installed", f"plugin {name}"))

    def report(self, problem: Problem) -> None:
        """List a problem, in place of an earlier one from the same place."""
        place = problem.where or problem.message
        if self._reported.get(place) != problem:
            logger.warning("Problem: %s", problem)
        self._reported[place] = problem

    def problems(self) -> list[Problem]:
        """What is wrong with the plugins, the settings and the notifiers."""
        return self.plugins.problems() + list(self._reported.values()) + self._notifiers.problems()

    def start_notifiers(self, is_muted: Callable[[str], bool] = lambda kind: False) -> NotifierPool:
        """Start the notifiers that are switched on. The caller feeds and closes the pool."""
        notifiers = self.plugins.registered("treetop_notifiers")
        self._notifiers = NotifierPool(notifiers, is_muted, details=self.config.details)
        return self._notifiers

    @cached_property
    def catalogue(self) -> Catalogue:
        """The user's prices and caps, over those of the plugins."""
        registered = self.plugins.registered("treetop_prices")
        price_lists = [GuardedPrices(prices, self.report) for prices in registered]
        return Catalogue(price_lists, self.config.prices, self.config.caps, self.config.cap)

    @cached_property
    def providers(self) -> list[Provider]:
        """The plugins' providers. One that lacks a required attribute is reported and left out."""
        usable = []
        for provider in self.plugins.registered("treetop_providers"):
            required = ("name",) if isinstance(provider, Poller) else ("name", "patterns")
            missing = [name for name in required if not getattr(provider, name, None)]
            if missing:
                where = f"provider {type(provider).__name__}"
                self.report(Problem(f"does not set `{missing[0]}`", where))
            else:
                usable.append(provider)
        return usable

    @cached_property
    def probes(self) -> list[Probe]:
        """The plugins' probes. One that has no name is reported and left out."""
        usable = []
        for probe in self.plugins.registered("treetop_probes"):
            if getattr(probe, "name", None):
                usable.append(probe)
            else:
                self.report(Problem("does not set `name`", f"probe {type(probe).__name__}"))
        return usable

    @cached_property
    def file_providers(self) -> tuple[FileProvider, ...]:
        """The providers that read logs or stores."""
        return tuple(
            each for each in self.providers if isinstance(each, LogProvider | StoreProvider)
        )

    @cached_property
    def rules(self) -> list[AlertRule]:
        """The plugins' alert rules, muted ones included."""
        return self.plugins.registered("treetop_alert_rules")

    def theme_files(self) -> list[Path]:
        """The plugins' themes, followed by the user's own."""
        users_own = sorted(self.config_dir.glob("themes/*.toml"))
        return [*self.plugins.registered("treetop_themes"), *users_own]

    def monitor(
        self,
        paths: Sequence[Path] = (),
        since_s: float | None = None,
        *,
        pollers: Sequence[tuple[Poller, str | None]] = (),
        local: bool = True,
    ) -> "Monitor":
        """Build a monitor of the `sources` with these arguments."""
        sources = self.sources(paths, since_s, pollers=pollers, local=local)
        named = [place.path for place in sources.places] if paths else []
        return self.monitor_of(sources, since_s, self.probes if local else (), named)

    def sources(
        self,
        paths: Sequence[Path] = (),
        since_s: float | None = None,
        *,
        pollers: Sequence[tuple[Poller, str | None]] = (),
        local: bool = True,
    ) -> Sources:
        """Return the sources for these paths, or for the usual places and the plugins' pollers.

        `pollers` are read as well, each paired with its host. Without `local`, nothing else is.
        """
        places = self.places(paths) if local else []
        for place in places:
            logger.debug("Looking in %s.", place.path)
        if local and not paths:
            plugin_pollers = [(each, None) for each in self.providers if isinstance(each, Poller)]
            pollers = [*plugin_pollers, *pollers]
        return Sources(places, pollers, since_s=since_s, companions=bool(paths))

    def forest(self) -> "Forest":
        """Build an empty forest with the user's prices."""
        from treetop.model.forest import Forest

        return Forest(self.catalogue, self.config.alerts.stalled_after_s)

    def monitor_of(
        self,
        sources: Sources,
        since_s: float | None = None,
        probes: Sequence[Probe] = (),
        paths: Sequence[Path] = (),
    ) -> "Monitor":
        """Build a monitor of these sources, with the user's prices and alert rules.

        The probes are told the `paths` that the user named.
        """
        # A command that the history can answer has no need of the model.
        from treetop.engine.monitor import Monitor
        from treetop.engine.probing import Probing
        from treetop.model.alert_evaluator import AlertEvaluator

        rules = [rule for rule in self.rules if rule.kind not in self.config.alerts.mute]
        forest = self.forest()
        probing = Probing(probes, paths, sources, forest)
        monitor = Monitor(sources, forest, AlertEvaluator(rules), since_s, self.problems, probing)
        # Only the screen and a link to a viewer switch this on by themselves.
        monitor.keeps_details = self.config.details
        return monitor

    def replay_monitor(self, replay: "Replay") -> "Monitor":
        """Build a monitor that reads only the replay, and runs on its clock."""
        monitor = self.monitor(pollers=[(replay, None)], local=False)
        monitor.clock = replay.now
        return monitor

    def places(self, paths: Sequence[Path]) -> list[Place]:
        """Where to look for logs: the paths that the user named, or else the usual places."""
        providers = self.file_providers
        if paths:
            return [Place(self._existing_absolute_path(path), providers) for path in paths]
        return self._usual_places(providers)

    def logs_of(self, process: "psutil.Process") -> ProcessLogs | None:
        """Ask each provider about a process, and return the first answer."""
        import psutil

        for provider in self.file_providers:
            try:
                logs = provider.logs_of(process)
            except psutil.Error:
                continue  # The process has ended, or is another user's.
            except Exception as error:
                logger.exception("The provider %s failed on a process.", provider.name)
                message = f"failed to name the logs of a process: {describe(error)}"
                self.report(Problem(message, f"provider {provider.name}"))
                continue
            if logs is not None:
                return logs
        return None

    def _existing_absolute_path(self, path: Path) -> Path:
        if self.cwd is None and not path.is_absolute():
            raise UserError(f"The current folder has been deleted; give the full path of {path}.")
        if not os.path.exists(path):
            raise UserError(f"{path} does not exist.")
        return Path(os.path.abspath(path))

    def _usual_places(self, providers: tuple[FileProvider, ...]) -> list[Place]:
        """Each provider's own folders, and the current folder for all of them."""
        providers_by_root: dict[Path, list[FileProvider]] = {}
        for provider in providers:
            for root in self._roots_of(provider):
                providers_by_root.setdefault(root, []).append(provider)
        places = [Place(root, tuple(owners)) for root, owners in providers_by_root.items()]
        if self.cwd is not None:
            places.append(Place(self.cwd, providers, nearby=True))
        return places

    def _roots_of(self, provider: FileProvider) -> list[Path]:
        try:
            roots = [Path(os.path.abspath(root)) for root in provider.roots()]
        except Exception as error:
            logger.exception("The provider %s failed to say where to look.", provider.name)
            message = f"failed to say where to look: {describe(error)}"
            self.report(Problem(message, f"provider {provider.name}"))
            return []
        return list(dict.fromkeys(roots))


class PluginContext:
    """The `Context` that one plugin gets, where its attributes and methods are documented."""

    def __init__(self, runtime: Runtime, plugin_name: str) -> None:
        self.home = Path.home()
        self.cwd = runtime.cwd or self.home
        self.state_dir = runtime.state_dir
        self.env: Mapping[str, str] = os.environ
        self.alerts: AlertSettings = runtime.config.alerts
        self._runtime = runtime
        self._plugin_name = plugin_name

    @property
    def prices(self) -> PriceList:
        return self._runtime.catalogue

    def price_call(self, call: Call) -> CallView:
        from treetop.model.terms import price_alone

        return price_alone(self._runtime.catalogue, call, time.time())

    def settings(self, shape: type[T]) -> T:
        table = self._runtime.config.plugins.get(self._plugin_name, {})
        return validate(table, shape, f"[plugins.{self._plugin_name}]")

    def report(self, problem: Problem) -> None:
        self._runtime.report(problem)

    def read(self, paths: Sequence[Path] = (), since_s: float | None = None) -> View:
        return self._runtime.monitor(paths, since_s).read_once(embedded=True)

    def live_view(self) -> View | None:
        monitor = self._runtime.live_monitor
        return None if monitor is None else monitor.view

    def watch(
        self,
        *,
        fail_on: Sequence[str] = (),
        notify: Sequence[str] = (),
        budget_usd: float | None = None,
    ) -> Watch:
        from treetop.engine.log_watch import LogWatch

        config = self._runtime.config
        alerts = structs.replace(config.alerts, budget_usd=budget_usd or config.alerts.budget_usd)
        plugins = with_notify_targets(config.plugins, notify)
        # Plugins read their settings once, so other settings need a runtime of their own.
        runtime = Runtime(structs.replace(config, alerts=alerts, plugins=plugins))
        return LogWatch(runtime, fail_on)

    def logs_of(self, process: "psutil.Process") -> ProcessLogs | None:
        return self._runtime.logs_of(process)

    def run_on_host(self, host: str, arguments: Sequence[str]) -> str:
        remote = self._runtime.hosts.get(host)
        if remote is None:
            raise UserError(f"treetop has no ssh link to {host}; run it there, or with --host.")
        return remote.run(arguments)

    def write_terminal(self, sequence: str) -> None:
        self._runtime.write_terminal(sequence)


def _current_folder() -> Path | None:
    """None if it has been deleted, as when an agent removes the worktree that the shell is in."""
    try:
        return Path.cwd()
    except OSError:
        return None


def _write_to_standard_error(sequence: str) -> None:
    if sys.stderr.isatty():
        print(sequence, end="", file=sys.stderr, flush=True)
