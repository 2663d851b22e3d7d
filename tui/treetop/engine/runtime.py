"""The user's surroundings, settings and plugins, for one run of treetop."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import platformdirs

from treetop.api import (
    AlertRule,
    AlertSettings,
    LogProvider,
    Poller,
    PriceList,
    Problem,
    Provider,
    StoreProvider,
    UserError,
    View,
)
from treetop.engine.config import Config, fit, read_toml
from treetop.engine.guarded_prices import GuardedPrices
from treetop.engine.monitor import Monitor
from treetop.ingest.discovery import FileProvider, Place
from treetop.ingest.plugins import Plugins, describe, installed
from treetop.ingest.sources import Sources
from treetop.model.alert_evaluator import AlertEvaluator
from treetop.model.catalogue import Catalogue
from treetop.model.forest import Forest

if TYPE_CHECKING:
    from treetop.engine.replay import Replay

T = TypeVar("T")


def config_path(named: Path | None = None) -> Path:
    return named or Path(
        os.environ.get("TREETOP_CONFIG") or platformdirs.user_config_path("treetop") / "config.toml"
    )


def load_config(named: Path | None = None) -> Config:
    path = config_path(named)
    wanted = named is not None or os.environ.get("TREETOP_CONFIG") or path.exists()
    return read_toml(path, Config) if wanted else Config()


class Runtime:
    def __init__(self, config: Config, points: Iterable[EntryPoint] | None = None) -> None:
        self.config = config
        self.config_file: Path | None = None
        self.config_dir = platformdirs.user_config_path("treetop")
        self.state_dir = platformdirs.user_state_path("treetop")
        self.write_terminal: Callable[[str], None] = _write_to_standard_error
        self._problems: dict[str, Problem] = {}
        points = installed() if points is None else points
        self.plugins = Plugins(points, config.disable, lambda name: PluginContext(self, name))
        for name in {*config.disable, *config.plugins} - self.plugins.all.keys():
            self.report(Problem("is named in the settings, but not installed", f"plugin {name}"))

    def report(self, problem: Problem) -> None:
        """List a problem, in place of an earlier one from the same place."""
        self._problems[problem.where or problem.message] = problem

    def problems(self) -> list[Problem]:
        return self.plugins.problems() + list(self._problems.values())

    @cached_property
    def catalogue(self) -> Catalogue:
        lists = [
            GuardedPrices(each, self.report) for each in self.plugins.registered("treetop_prices")
        ]
        return Catalogue(lists, self.config.prices, self.config.caps, self.config.cap)

    @cached_property
    def providers(self) -> list[Provider]:
        usable = []
        for provider in self.plugins.registered("treetop_providers"):
            needed = ("name",) if isinstance(provider, Poller) else ("name", "patterns")
            if missing := [name for name in needed if not getattr(provider, name, None)]:
                self.report(
                    Problem(f"does not set `{missing[0]}`", f"provider {type(provider).__name__}")
                )
            else:
                usable.append(provider)
        return usable

    @cached_property
    def rules(self) -> list[AlertRule]:
        return self.plugins.registered("treetop_alert_rules")

    def places(self, paths: Sequence[Path]) -> list[Place]:
        """The paths that the user named, or else the usual places."""
        providers = tuple(
            each for each in self.providers if isinstance(each, LogProvider | StoreProvider)
        )
        for path in paths:
            if not os.path.exists(path):
                raise UserError(f"{path} does not exist.")
        if paths:
            return [Place(Path(os.path.abspath(path)), providers) for path in paths]
        wanted: dict[Path, tuple[FileProvider, ...]] = {}
        for provider in providers:
            try:
                for root in dict.fromkeys(map(Path, map(os.path.abspath, provider.roots()))):
                    wanted[root] = (*wanted.get(root, ()), provider)
            except Exception as error:
                self.report(
                    Problem(
                        f"failed to say where to look: {describe(error)}",
                        f"provider {provider.name}",
                    )
                )
        return [
            *(Place(root, whose) for root, whose in wanted.items()),
            Place(Path.cwd(), providers, nearby=True),
        ]

    def monitor(
        self,
        paths: Sequence[Path] = (),
        since_s: float | None = None,
        *,
        pollers: Sequence[tuple[Poller, str | None]] = (),
        local: bool = True,
    ) -> Monitor:
        """`pollers` are read too, each with its host. Without `local`, nothing else is."""
        usual = (
            [(each, None) for each in self.providers if isinstance(each, Poller)]
            if local and not paths
            else []
        )
        places = self.places(paths) if local else []
        sources = Sources(places, [*usual, *pollers], since_s=since_s, companions=bool(paths))
        rules = [rule for rule in self.rules if rule.kind not in self.config.alerts.mute]
        forest = Forest(self.catalogue, self.config.alerts.stalled_after_s)
        return Monitor(sources, forest, AlertEvaluator(rules), since_s, self.problems)

    def replay_monitor(self, replay: "Replay") -> Monitor:
        monitor = self.monitor(pollers=[(replay, None)], local=False)
        monitor.clock = replay.now
        return monitor

    def theme_files(self) -> list[Path]:
        return [
            *self.plugins.registered("treetop_themes"),
            *sorted(self.config_dir.glob("themes/*.toml")),
        ]


class PluginContext:
    """The `Context` that one plugin gets."""

    def __init__(self, runtime: Runtime, plugin: str) -> None:
        self._runtime, self._plugin = runtime, plugin
        self.home, self.cwd, self.state_dir = Path.home(), Path.cwd(), runtime.state_dir
        self.env: Mapping[str, str] = os.environ
        self.alerts: AlertSettings = runtime.config.alerts

    @property
    def prices(self) -> PriceList:
        return self._runtime.catalogue

    def settings(self, shape: type[T]) -> T:
        return fit(
            self._runtime.config.plugins.get(self._plugin, {}), shape, f"[plugins.{self._plugin}]"
        )

    def report(self, problem: Problem) -> None:
        self._runtime.report(problem)

    def read(self, paths: Sequence[Path] = (), since_s: float | None = None) -> View:
        return self._runtime.monitor(paths, since_s).read_once()

    def write_terminal(self, sequence: str) -> None:
        self._runtime.write_terminal(sequence)


def _write_to_standard_error(sequence: str) -> None:
    if sys.stderr.isatty():
        print(sequence, end="", file=sys.stderr, flush=True)
