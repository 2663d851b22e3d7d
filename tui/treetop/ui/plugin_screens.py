"""Opens the screens that plugins register, and closes one that fails."""

import traceback
from typing import TYPE_CHECKING, Any, NamedTuple

from textual.css.stylesheet import Stylesheet
from textual.screen import Screen
from textual.worker import WorkerFailed

from treetop.api import AgentView, PluginScreen, View
from treetop.ui.plugin_entries import FailureReporter

if TYPE_CHECKING:
    from treetop.ui.app import TreetopApp


class LiveContext:
    """The `ScreenContext` that one screen gets, where its attributes and methods are documented."""

    def __init__(self, app: "TreetopApp") -> None:
        self._app = app
        selected = app.selected
        self._selected_id = selected.id if selected else None

    @property
    def view(self) -> View:
        return self._app.state.view

    @property
    def now(self) -> float:
        return self._app.state.now

    @property
    def selected(self) -> AgentView | None:
        return self._app.state.agent(self._selected_id)

    def reveal(self, agent_id: str) -> None:
        if self._app.state.agent(agent_id) is None:
            self._app.close_screens()
        else:
            self._app.reveal(agent_id)


class _Opened(NamedTuple):
    """A plugin's screen, with the name that it was registered under."""

    name: str
    screen: Screen[Any]
    context: LiveContext


class ScreenHost:
    """Owns the plugin's screen that was opened last, and takes the exceptions that it causes.

    It belongs to the screen's thread.
    """

    def __init__(self, app: "TreetopApp", failures: FailureReporter) -> None:
        self._app = app
        self._failures = failures
        self._opened: _Opened | None = None
        self._is_closing_failed_screen = False
        self._names_by_module: dict[str, str] = {}

    @property
    def context(self) -> LiveContext | None:
        """The context of the plugin's screen that is open, if one is."""
        opened = self._current()
        return opened.context if opened else None

    def toggle(self, entry: PluginScreen) -> None:
        """Open the screen, or close it if it is open."""
        opened = self._current()
        if opened is not None and opened.name == entry.name:
            self._app.close_screens()
            return
        context = LiveContext(self._app)
        try:
            screen = entry.create(context)
            if not isinstance(screen, Screen):
                raise TypeError(f"`create` returned {screen!r}, which is not a Textual screen")
            self._names_by_module[type(screen).__module__] = entry.name
            self._opened = _Opened(entry.name, screen, context)
            self._app.open(screen)
        except (Exception, SystemExit) as error:
            self._drop_invalid_css()
            self._failures.report(entry.name, error)

    def absorb(self, error: Exception) -> bool:
        """Deal with an exception that would end the application, if a plugin's screen caused it.

        Invalid CSS or markup raises deep inside Textual, with no trace of the plugin. So whatever
        is raised while a plugin's screen is open is put down to it. A fault of treetop's own will
        come again once that screen has closed.
        """
        if self._is_closing_failed_screen:
            return True
        cause = error.error if isinstance(error, WorkerFailed) else error
        opened = self._current()
        if opened is None:
            return self._absorb_from_closed_screen(cause)
        self._is_closing_failed_screen = True
        self._drop_invalid_css()
        self._app.call_later(self._close_failed_screen, opened, cause)
        return True

    def _current(self) -> _Opened | None:
        if self._opened is not None and self._opened.screen in self._app.screen_stack:
            return self._opened
        return None

    def _absorb_from_closed_screen(self, error: BaseException) -> bool:
        """A screen's code still runs while it unmounts, or from a timer that it left behind."""
        for frame, _ in traceback.walk_tb(error.__traceback__):
            name = self._names_by_module.get(frame.f_globals.get("__name__", ""))
            if name is not None:
                self._failures.report(name, error)
                return True
        return False

    async def _close_failed_screen(self, opened: _Opened, error: BaseException) -> None:
        try:
            # A widget that failed to mount handles no messages, so it cannot remove its children.
            for widget in reversed(opened.screen.query("*").nodes):
                await widget.remove()
            while opened.screen in self._app.screen_stack:
                await self._app.pop_screen()
        finally:
            self._is_closing_failed_screen = False
            self._failures.report(opened.name, error)

    def _drop_invalid_css(self) -> None:
        """All screens share one stylesheet, which a single invalid source would keep broken."""
        sources = self._app.stylesheet.source
        variables = self._app.get_css_variables()
        for location, source in list(sources.items()):
            trial = Stylesheet(variables=variables)
            trial.add_source(source.content)
            try:
                trial.parse()
            except Exception:  # Textual's CSS errors have no common base class.
                del sources[location]
        self._app.stylesheet.parse()
