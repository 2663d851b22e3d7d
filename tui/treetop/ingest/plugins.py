"""Loads plugins, and keeps one that is broken from harming the rest."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import click
import pluggy

from treetop.api import (
    API_VERSION,
    AlertRule,
    Column,
    Context,
    Notifier,
    PriceList,
    Problem,
    Provider,
    UserError,
)
from treetop.api._hooks import Hooks

_REGISTERS: dict[str, Any] = {
    "treetop_providers": Provider,
    "treetop_alert_rules": AlertRule,
    "treetop_notifiers": Notifier,
    "treetop_columns": Column,
    "treetop_prices": PriceList,
    "treetop_themes": Path,
    "treetop_commands": click.Command,
}


@cache
def installed() -> tuple[EntryPoint, ...]:
    """Other people's plugins first, so that theirs outrank the bundled ones."""
    return tuple(
        sorted(
            entry_points(group="treetop"),
            key=lambda point: point.module.startswith("treetop_plugins"),
        )
    )


@dataclass
class Plugin:
    point: EntryPoint
    disabled: bool
    hooks: list[str] = field(default_factory=list)
    failure: str | None = None

    @property
    def state(self) -> str:
        return "disabled" if self.disabled else f"failed: {self.failure}" if self.failure else "ok"


class Plugins:
    def __init__(
        self,
        points: Iterable[EntryPoint],
        disabled: Collection[str],
        context_for: Callable[[str], Context],
    ) -> None:
        self._context_for = context_for
        self._manager = pluggy.PluginManager("treetop")
        self._manager.add_hookspecs(Hooks)
        self._registered: dict[str, list[Any]] = {}
        self.all = {point.name: Plugin(point, point.name in disabled) for point in points}
        for plugin in self.all.values():
            if not plugin.disabled:
                self._load(plugin)

    def problems(self) -> list[Problem]:
        return [
            Problem(each.failure, f"plugin {name}")
            for name, each in self.all.items()
            if each.failure
        ]

    def registered(self, hook: str) -> list[Any]:
        """All that the plugins register through a hook."""
        if hook not in self._registered:
            implementations = getattr(self._manager.hook, hook).get_hookimpls()
            self._registered[hook] = [
                item for each in implementations for item in self._call(hook, each)
            ]
        return self._registered[hook]

    def call_every_hook(self) -> None:
        """So that every failure is known, not only those in the hooks that a command needs."""
        for hook in _REGISTERS:
            self.registered(hook)

    def _load(self, plugin: Plugin) -> None:
        name = plugin.point.name
        try:
            module = plugin.point.load()
            if (wanted := getattr(module, "requires_api", 1)) > API_VERSION:
                plugin.failure = f"needs plugin API {wanted}, but this treetop has {API_VERSION}; upgrade treetop"
                return
            self._manager.register(module, name)
            self._manager.check_pending()
            plugin.hooks = [caller.name for caller in self._manager.get_hookcallers(module) or ()]
        except (Exception, SystemExit) as error:
            plugin.failure = f"could not be loaded: {describe(error)}"
            if self._manager.has_plugin(name):
                self._manager.unregister(name=name)

    def _call(self, hook: str, implementation: pluggy.HookImpl) -> list[Any]:
        # One by one, since pluggy's own call would lose every result to one plugin's exception.
        name = implementation.plugin_name
        try:
            arguments = [self._context_for(name) for _ in implementation.argnames]
            items: list[Any] = list(implementation.function(*arguments) or ())  # type: ignore[call-overload]
            for item in items:
                if not isinstance(item, _REGISTERS[hook]):
                    raise TypeError(f"it registered {item!r}, which is not what this hook takes")
        except UserError as error:
            self.all[name].failure = str(error)
        except (Exception, SystemExit) as error:
            self.all[name].failure = f"{hook} failed: {describe(error)}"
        else:
            return items
        return []


def describe(error: BaseException) -> str:
    """An exception in a few words, for a problem's message."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    if isinstance(error, UserError | ValueError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")
