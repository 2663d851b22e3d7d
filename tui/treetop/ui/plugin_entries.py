"""Collects the actions and screens that plugins register, and reports their failures."""

import logging
from typing import NamedTuple

from textual.app import App

from treetop.api import Action, PluginScreen, Problem, UserError, printable
from treetop.engine.runtime import Runtime
from treetop.ingest.faults import describe
from treetop.ui.keys import ACTIONS, KeyAction

logger = logging.getLogger(__name__)


class PluginEntries(NamedTuple):
    """The plugins' actions and screens, and the plugin that each comes from, all by name."""

    actions: dict[str, Action]
    screens: dict[str, PluginScreen]
    plugin_names: dict[str, str]

    def key_actions(self) -> dict[str, KeyAction]:
        """Return the default keys and the description of each, in the form of `ACTIONS`."""
        entries: dict[str, Action | PluginScreen] = {**self.actions, **self.screens}
        return {
            name: KeyAction(entry.keys, printable(entry.description))
            for name, entry in entries.items()
        }


def collect_entries(runtime: Runtime) -> PluginEntries:
    """Call both hooks. An entry whose name is taken is reported and left out."""
    entries = PluginEntries({}, {}, {})
    for hook in ("treetop_actions", "treetop_screens"):
        for plugin_name, entry in runtime.plugins.registered_by_plugin(hook):
            if entry.name in ACTIONS or entry.name in entries.plugin_names:
                where = f"plugin {plugin_name}, {entry.name}"
                runtime.report(Problem("is left out, since its name is taken", where))
                continue
            entries.plugin_names[entry.name] = plugin_name
            if isinstance(entry, Action):
                entries.actions[entry.name] = entry
            else:
                entries.screens[entry.name] = entry
    return entries


class FailureReporter:
    """Tells the user that a plugin's action or screen has raised. Any thread may call it."""

    def __init__(self, app: App[int], runtime: Runtime, entries: PluginEntries) -> None:
        self._app = app
        self._runtime = runtime
        self._plugin_names = entries.plugin_names

    def report(self, name: str, error: BaseException) -> None:
        """Show the error. Unless it is a `UserError`, also list it under problems."""
        if isinstance(error, UserError):
            self._app.notify(printable(str(error)), severity="warning", markup=False)
            return
        where = f"plugin {self._plugin_names[name]}, {name}"
        logger.error("The %s failed.", where, exc_info=error)
        message = f"failed: {printable(describe(error))}"
        self._runtime.report(Problem(message, where))
        self._app.notify(f"{where}: {message}", severity="error", markup=False)
