"""The part of the application that faces the terminal: its frames, its colours and its exit."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from textual import events
from textual.binding import Binding
from textual.filter import LineFilter

from treetop.ui.ascii_filter import AsciiFilter
from treetop.ui.internals.driver import DiffDriver, driver_of
from treetop.ui.internals.errors import ForgivingApp
from treetop.ui.pacing import LOCAL_REFRESH_S, SSH_REFRESH_S, FramePacer
from treetop.ui.preloading import preload_screens
from treetop.ui.screens.base import LiveScreen
from treetop.ui.state import UiState
from treetop.ui.terminal import over_ssh
from treetop.ui.theme_set import ThemeSet

_RETRY_S = 0.1


class LiveApp(ForgivingApp, inherit_bindings=False):
    """Pulls the latest view into a `UiState`, and has the current screen redraw itself.

    It sleeps until the monitor has a new view, or until time alone changes what is on show.
    """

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
        usual_refresh_s = SSH_REFRESH_S if over_ssh() else LOCAL_REFRESH_S
        self._pacer = FramePacer(state.runtime.config.refresh or usual_refresh_s)
        self._has_news = asyncio.Event()
        self._frames: asyncio.Task[None] | None = None
        self._preloading: asyncio.Task[None] | None = None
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
        self.state.monitor.on_view = self.request_frame
        self._frames = asyncio.create_task(self._draw_frames())
        self.call_after_refresh(self._on_shown)

    def on_unmount(self) -> None:
        for task in (self._frames, self._preloading):
            if task is not None:
                task.cancel()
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

    def request_frame(self) -> None:
        """Have the latest view shown as soon as the pace allows. Any thread may call this."""
        if self._event_loop is not None:
            with suppress(RuntimeError):  # The event loop has closed.
                self._event_loop.call_soon_threadsafe(self._has_news.set)

    async def _draw_frames(self) -> None:
        sleep_s = 0.0
        while self.is_running:
            with suppress(TimeoutError):
                async with asyncio.timeout(sleep_s):
                    await self._has_news.wait()
            self._has_news.clear()
            sleep_s = _RETRY_S
            with self.handling_errors():
                sleep_s = self._draw_if_due()

    def _draw_if_due(self) -> float:
        """Return how long to sleep afterwards, unless there is news."""
        now = time.monotonic()
        wait_s = self._pacer.wait_s(now, time.process_time())
        if wait_s > 0 and not self.state.is_urgent:
            return wait_s
        if self.tick():
            self._pacer.note_frame(now)
        if self._preloading is None and self.state.view.loading is None:
            self._preloading = asyncio.create_task(preload_screens())
        return self.state.seconds_until_outdated()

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
