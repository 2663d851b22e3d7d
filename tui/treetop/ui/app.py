"""Wires the session, its screens and the terminal together."""

import asyncio
import time
from collections.abc import Callable

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding

from treetop.api import Problem
from treetop.ui import terminal, themes
from treetop.ui.canvas import Canvas
from treetop.ui.screens.menus import ThemeMenu
from treetop.ui.screens.stack import Stack
from treetop.ui.session import Session

REFRESH_S, SSH_REFRESH_S = 0.1, 1.0
# Frames come less often when they are dear, so that drawing takes at most this share of a core.
_DRAWING_SHARE = 0.03
_LONGEST_FRAME_S = 0.5
_WHEEL_ROWS = 3


class TreetopApp(App[int], inherit_bindings=False):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = (
        Binding("ctrl+c", "quit", priority=True),
        Binding("ctrl+z", "suspend_process", priority=True),
    )  # type: ignore[assignment]

    def __init__(
        self,
        session: Session,
        *,
        ascii_only: bool = False,
        theme: str | None = None,
        on_shown: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_shown` is called after the first frame, which then waits for nothing."""
        super().__init__(ansi_color=True)
        self.session, runtime = session, session.runtime
        self._refresh_s = runtime.config.refresh or (
            SSH_REFRESH_S if terminal.over_ssh() else REFRESH_S
        )
        self._on_shown = on_shown
        self._palettes = themes.load_themes(runtime.theme_files(), runtime.report)
        if self.console.color_system == "256":
            self._palettes = {name: each.in_256_colours() for name, each in self._palettes.items()}
        self._memory = themes.ThemeMemory(runtime.state_dir, runtime.config.theme)
        self._palette = self._first_palette(theme or self._memory.recall())
        self.canvas = Canvas(self._palette, ascii_only)
        self.stack = Stack(session, {"quit": self.exit, "theme": self._pick_theme})
        self._next_frame_at, self._behind = 0.0, False
        self._loop_of_app: asyncio.AbstractEventLoop | None = None

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        self.session.runtime.write_terminal = lambda sequence: terminal.offer(self, sequence)
        self.set_interval(min(self._refresh_s, REFRESH_S), self.tick)
        self.session.pull()
        self.paint()
        self.call_after_refresh(self._on_shown)
        self._loop_of_app = asyncio.get_running_loop()

    def leave(self, status: int) -> None:
        """Exit, from a signal handler."""
        if self._loop_of_app is not None:
            self._loop_of_app.call_soon_threadsafe(lambda: self.exit(return_code=status))

    def on_resize(self, event: events.Resize) -> None:
        self.canvas.show(self.stack.draw(*event.size), whole=True)

    def on_key(self, event: events.Key) -> None:
        event.prevent_default()
        self.stack.press(event.key, event.character)
        self.paint()

    def on_click(self, event: events.Click) -> None:
        self.stack.click(event.screen_x, event.screen_y, double=event.chain > 1)
        self.paint()

    def on_mouse_scroll_down(self) -> None:
        self._scroll("down")

    def on_mouse_scroll_up(self) -> None:
        self._scroll("up")

    def tick(self) -> None:
        """An alert, and the history as it loads, do not wait for a slow refresh."""
        if fired := self.session.take_fired():
            terminal.offer(self, "\a" * self.session.runtime.config.bell)
        began = time.monotonic()
        is_starting = self.session.view.loading is not None and not self.session.view.trees
        if began < self._next_frame_at and not (fired or is_starting):
            return
        spent = time.thread_time()
        if self.session.pull() or fired or self._behind:
            self.paint()
            rest_s = min(_LONGEST_FRAME_S, (time.thread_time() - spent) / _DRAWING_SHARE)
            self._next_frame_at = began + max(self._refresh_s, rest_s) - REFRESH_S / 2

    def paint(self) -> None:
        self._behind = not terminal.is_keeping_up(self)
        if not self._behind:
            self.canvas.show(self.stack.draw(*self.size))

    def _scroll(self, action: str) -> None:
        for _ in range(_WHEEL_ROWS):
            self.stack.run(action)
        self.paint()

    def _first_palette(self, name: str | None) -> themes.Theme:
        if self.no_color:
            return themes.PLAIN
        if name is not None and name not in self._palettes:
            self.session.runtime.report(
                Problem(
                    f"there is no theme {name!r}; choose from {', '.join(self._palettes)}",
                    "settings",
                )
            )
        usual = (
            themes.FEW_COLOURS
            if self.console.color_system in ("standard", "windows")
            else themes.DEFAULT
        )
        return self._palettes.get(name or usual) or self._palettes.get(usual, themes.PLAIN)

    def _show_theme(self, name: str) -> None:
        self._palette = themes.PLAIN if self.no_color else self._palettes.get(name, self._palette)
        self.canvas.set_theme(self._palette)

    def _keep_theme(self, name: str) -> None:
        self._show_theme(name)
        self._memory.remember(name)

    def _pick_theme(self) -> None:
        choices = {name: theme.description for name, theme in self._palettes.items()}
        self.stack.open(
            ThemeMenu(self.stack, choices, self._palette.name, self._show_theme, self._keep_theme)
        )
