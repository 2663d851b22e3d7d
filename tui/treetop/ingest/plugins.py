"""Loads plugins, and keeps one that is broken from harming the rest."""

import logging
from collections.abc import Callable, Collection, Iterable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import click
import pluggy
from msgspec import Struct, field

from treetop.api import (
    API_VERSION,
    Action,
    AlertRule,
    Column,
    Context,
    Notifier,
    PluginScreen,
    PriceList,
    Probe,
    Problem,
    Provider,
    UserError,
)
from treetop.api._hooks import Hooks
from treetop.ingest.entry_points import Distribution, EntryPoint, entry_points
from treetop.ingest.faults import describe

logger = logging.getLogger(__name__)

DISTRIBUTION = "treetop-tui"
"""The name that treetop and its bundled plugins are installed under."""

# What each hook must register.
_TYPE_BY_HOOK: dict[str, Any] = {
    "treetop_providers": Provider,
    "treetop_probes": Probe,
    "treetop_alert_rules": AlertRule,
    "treetop_notifiers": Notifier,
    "treetop_columns": Column,
    "treetop_actions": Action,
    "treetop_screens": PluginScreen,
    "treetop_prices": PriceList,
    "treetop_themes": Path,
    "treetop_commands": click.Command,
}


@cache
def installed() -> tuple[EntryPoint, ...]:
    """Every plugin's entry point. Other people's come first, so that they outrank bundled ones."""
    points = entry_points("treetop")
    return tuple(sorted(points, key=lambda point: _is_bundled(point.dist)))


def _is_bundled(distribution: Distribution | None) -> bool:
    return distribution is not None and distribution.name == DISTRIBUTION


class Plugin(Struct):
    """One installed plugin: the hooks that it implements, and why it failed if it did."""

    point: EntryPoint
    disabled: bool
    hooks: list[str] = field(default_factory=list)
    failure: str | None = None

    @property
    def state(self) -> str:
        if self.disabled:
            return "disabled"
        if self.failure:
            return f"failed: {self.failure}"
        return "ok"


class _Manager(pluggy.PluginManager):
    """Passes quickly over the constants and classes of a module, which cannot be hooks."""

    def parse_hookimpl_opts(self, plugin: object, name: str) -> "pluggy.HookimplOpts | None":
        if isinstance(plugin, ModuleType):
            value = vars(plugin).get(name)
            if not callable(value) or isinstance(value, type):
                return None
        return super().parse_hookimpl_opts(plugin, name)


class Plugins:
    """Owns the loaded plugins and what they have registered.

    Each hook is called once, by the thread that first asks for its results. Any thread may call
    `problems`.
    """

    def __init__(
        self,
        points: Iterable[EntryPoint],
        disabled: Collection[str],
        context_for: Callable[[str], Context],
    ) -> None:
        """Import the plugins that are not disabled. `context_for` takes a plugin's name."""
        self._context_for = context_for
        self._manager = _Manager("treetop")
        self._manager.add_hookspecs(Hooks)
        self._registered: dict[str, list[tuple[str, Any]]] = {}
        self.all = {point.name: Plugin(point, point.name in disabled) for point in points}
        for plugin in self.all.values():
            if not plugin.disabled:
                self._load(plugin)
        logger.debug("Plugins: %s.", ", ".join(self.all))

    def problems(self) -> list[Problem]:
        """A problem for each plugin that has failed so far."""
        return [
            Problem(plugin.failure, f"plugin {name}")
            for name, plugin in self.all.items()
            if plugin.failure
        ]

    def registered(self, hook: str) -> list[Any]:
        """All that the plugins register through a hook."""
        return [item for _, item in self.registered_by_plugin(hook)]

    def registered_by_plugin(self, hook: str) -> list[tuple[str, Any]]:
        """All that the plugins register through a hook, each after the name of its plugin."""
        if hook not in self._registered:
            items = []
            # One by one, since pluggy's own call would lose every result to one exception.
            for implementation in getattr(self._manager.hook, hook).get_hookimpls():
                for item in self._call_guarded(hook, implementation):
                    items.append((implementation.plugin_name, item))
            self._registered[hook] = items
        return self._registered[hook]

    def call_every_hook(self) -> None:
        """Find every failure, and not only those in the hooks that one command needs."""
        for hook in _TYPE_BY_HOOK:
            self.registered(hook)

    def _load(self, plugin: Plugin) -> None:
        name = plugin.point.name
        try:
            module = plugin.point.load()
            required = getattr(module, "requires_api", 1)
            if required > API_VERSION:
                plugin.failure = (
                    f"needs plugin API {required}, but this treetop has {API_VERSION}; "
                    "upgrade treetop"
                )
                logger.warning("The plugin %s %s.", name, plugin.failure)
                return
            self._manager.register(module, name)
            self._manager.check_pending()  # This raises for a misspelt hook.
            plugin.hooks = [caller.name for caller in self._manager.get_hookcallers(module) or ()]
        except (Exception, SystemExit) as error:
            logger.exception("The plugin %s could not be loaded.", name)
            plugin.failure = f"could not be loaded: {describe(error)}"
            if self._manager.has_plugin(name):
                self._manager.unregister(name=name)

    def _call_guarded(self, hook: str, implementation: pluggy.HookImpl) -> list[Any]:
        """What one plugin registers. If it fails, the failure is noted and it registers nothing."""
        plugin = self.all[implementation.plugin_name]
        try:
            return self._call(hook, implementation)
        except UserError as error:
            logger.warning("The plugin %s refused to run %s: %s", plugin.point.name, hook, error)
            plugin.failure = str(error)
        except (Exception, SystemExit) as error:
            logger.exception("The plugin %s failed in %s.", plugin.point.name, hook)
            plugin.failure = f"{hook} failed: {describe(error)}"
        return []

    def _call(self, hook: str, implementation: pluggy.HookImpl) -> list[Any]:
        function: Callable[..., Any] = implementation.function
        # A hook's only argument is the context, which a plugin may leave out.
        if implementation.argnames:
            result = function(self._context_for(implementation.plugin_name))
        else:
            result = function()
        items = list(result or ())
        for item in items:
            if not isinstance(item, _TYPE_BY_HOOK[hook]):
                raise TypeError(f"it registered {item!r}, which is not what this hook takes")
        return items
