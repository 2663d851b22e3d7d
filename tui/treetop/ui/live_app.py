"""The part of the application that faces the terminal: its frames, its colours and its exit."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence

from textual import events
from textual.binding import Binding
from textual.filter import LineFilter

from treetop.ui.ascii_filter import AsciiFilter
from treetop.ui.driver import DiffDriver, ForgivingApp, driver_of
from treetop.ui.pacing import POLL_S, SSH_REFRESH_S, FramePacer
from treetop.ui.screens.base import LiveScreen
from treetop.ui.state import UiState
from treetop.ui.terminal import over_ssh
from treetop.ui.theme_set import ThemeSet


class LiveApp(ForgivingApp, inherit_bindings=False):
    """Pulls the latest view into a `UiState`, and has the current screen redraw itself."""

    CSS_PATH = "treetop.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide"), (170, "-very-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (30, "-tall"), (42, "-very-tall")]  # noqa: RUF012

    def __init__(
        self, state: UiState, *, ascii_only: bool, theme: str | None, on_shown: Callable[[], None]
    ) -> None:
        # Without `ansi_color`, Textual answers NO_COLOR with greys, not with no colour at all.
        ansi_color = True if "NO_COLOR" in os.environ else None
        super().__init__(driver_class=DiffDriver, ansi_color=ansi_color)
        self.state = state
        self.theme_set = ThemeSet(self, state.runtime, theme)
        self._on_shown = on_shown
        self._event_loop: asyncio.AbstractEventLoop | None = None
        self._write_without_screen = state.runtime.write_terminal
        usual_refresh_s = SSH_REFRESH_S if over_ssh() else POLL_S
        self._pacer = FramePacer(state.runtime.config.refresh or usual_refresh_s)
        self._ascii_only = ascii_only
        self._terminal_filters = [AsciiFilter()] if ascii_only else []
        # Each step of an animation would be a frame to draw and to send.
        self.animation_level = "none"

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._terminal_filters]

    def get_key_display(self, binding: Binding) -> str:
        shown = super().get_key_display(binding)
        # The symbol for Enter has no stand-in of one cell that would be understood.
        return shown.replace("⏎", "enter") if self._ascii_only else shown

    def on_mount(self) -> None:
        self._event_loop = asyncio.get_running_loop()
        if driver := driver_of(self):
            self.state.runtime.write_terminal = driver.send
        self.state.pull()
        self.set_interval(self._pacer.poll_s, self._poll)
        self.call_after_refresh(self._on_shown)

    def on_unmount(self) -> None:
        self.state.runtime.write_terminal = self._write_without_screen

    def on_resize(self, event: events.Resize) -> None:
        """Repaint everything. This event also comes after Ctrl-Z.

        Textual ignores a quick resize back to the same size, though the terminal has lost cells.
        """
        if driver := driver_of(self):
            driver.forget_screen(event.size)
            for screen in self.screen_stack[-1:]:
                screen.refresh()

    def leave(self, status: int) -> None:
        """Exit, from a signal handler."""
        if self._event_loop is not None:
            self._event_loop.call_soon_threadsafe(lambda: self.exit(return_code=status))

    def _poll(self) -> None:
        now = time.monotonic()
        cpu_s = time.thread_time()
        is_due = self._pacer.is_due(now, cpu_s) or self.state.is_urgent
        if is_due and self.tick():
            self._pacer.note_frame(now, cpu_s)

    def tick(self) -> bool:
        """Show the latest view and alerts at once, and return whether anything was new."""
        has_fired = self.state.announce_fired()
        if has_fired and self.state.runtime.config.bell:
            self.bell()
        has_news = self.state.pull() or has_fired
        if has_news:
            self.redraw()
        return has_news

    def redraw(self) -> None:
        """Bring the screen up to date. One that lies under a dialog waits, which halves the CPU."""
        if isinstance(self.screen, LiveScreen):
            self.screen.redraw()
