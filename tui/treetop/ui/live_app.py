"""The part of the application that faces the terminal: its frames, its colours and its exit."""

import asyncio
from collections.abc import Callable

from textual.app import App

from treetop.ui.screens.base import LiveScreen
from treetop.ui.state import UiState
from treetop.ui.theme_set import ThemeSet

REFRESH_S = 0.1
SSH_REFRESH_S = 1.0


class LiveApp(App[int], inherit_bindings=False):
    """Pulls the latest view into a `UiState`, and has the current screen redraw itself."""

    CSS_PATH = "treetop.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide"), (170, "-very-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (30, "-tall"), (42, "-very-tall")]  # noqa: RUF012

    def __init__(
        self, state: UiState, *, ascii_only: bool, theme: str | None, on_shown: Callable[[], None]
    ) -> None:
        super().__init__()
        self.state = state
        self.theme_set = ThemeSet(self, state.runtime, theme)
        self._on_shown = on_shown
        self._event_loop: asyncio.AbstractEventLoop | None = None

    def on_mount(self) -> None:
        self._event_loop = asyncio.get_running_loop()
        self.state.pull()
        self.set_interval(REFRESH_S, self.tick)
        self.call_after_refresh(self._on_shown)

    def leave(self, status: int) -> None:
        """Exit, from a signal handler."""
        if self._event_loop is not None:
            self._event_loop.call_soon_threadsafe(lambda: self.exit(return_code=status))

    def tick(self) -> None:
        has_fired = self.state.announce_fired()
        if has_fired and self.state.runtime.config.bell:
            self.bell()
        if self.state.pull() or has_fired:
            self.redraw()

    def redraw(self) -> None:
        """Bring the screen up to date. One that lies under a dialog waits, which halves the CPU."""
        if isinstance(self.screen, LiveScreen):
            self.screen.redraw()
