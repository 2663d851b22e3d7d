"""Textual's screen, adapted to paint once where Textual would paint three or four times."""

import asyncio
from functools import lru_cache

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual._styles_cache import StylesCache
from textual.color import Color
from textual.geometry import Size
from textual.renderables.background_screen import BackgroundScreen
from textual.screen import Screen, ScreenResultType
from textual.strip import Strip
from textual.widget import Widget, _RenderCache

# A screen that never comes to rest is painted after this many turns of the event loop.
_MOST_TURNS = 40


class SettlingScreen(Screen[ScreenResultType]):
    """After a layout, it waits for the widgets to answer their new sizes, and only then paints.

    Textual paints each layout at once, though the first has empty widgets, and filling them leads
    to another layout. Painting takes several times as long as the layout does.
    """

    _settling: asyncio.Task[None] | None = None

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        # A screen that has yet to be laid out was given its styles a moment ago.
        if not self.outer_size:
            event.refresh_styles = False

    def on_unmount(self) -> None:
        # This cache would keep the painted lines of up to a thousand widgets that have gone.
        StylesCache.get_inner_outer.cache_clear()

    def _screen_resized(self, size: Size) -> None:
        # Opening a screen counts as a resize, both for it and for the one under it.
        if size != self._compositor.size:
            super()._screen_resized(size)

    def _refresh_layout(self, size: Size | None = None, scroll: bool = False) -> None:
        if self._settling is None and not scroll:
            self._settling = asyncio.create_task(self._paint_when_settled())
        super()._refresh_layout(size, scroll)

    def _compositor_refresh(self) -> None:
        if self._settling is None:
            super()._compositor_refresh()

    async def _invoke_and_clear_callbacks(self) -> None:
        # These are the callbacks of `call_after_refresh`.
        if self._settling is None:
            await super()._invoke_and_clear_callbacks()

    async def _paint_when_settled(self) -> None:
        try:
            await self._settle()
            self._settling = None
            if self._can_paint():
                self._compositor_refresh()
                self.check_idle()
        except Exception as error:
            self._settling = None
            self.app._handle_exception(error)

    async def _settle(self) -> None:
        for _ in range(_MOST_TURNS):
            await asyncio.sleep(0)
            if not self._can_paint():
                return
            widgets = self.walk_children(Widget, with_self=True)
            if any(widget.message_queue_size for widget in widgets):
                continue
            needs_layout = self._layout_required
            self._on_timer_update()  # This takes in the changes, without waiting for the timer.
            if not needs_layout:
                return

    def _can_paint(self) -> bool:
        return self.app.is_running and self in self.app.screen_stack


class DialogScreen(SettlingScreen[ScreenResultType]):
    """A screen through which the one below it shows."""

    # No dialog's style depends on the terminal's size, and these classes would restyle all of it.
    HORIZONTAL_BREAKPOINTS = []  # noqa: RUF012
    VERTICAL_BREAKPOINTS = []  # noqa: RUF012

    def _render_content(self) -> None:
        """Draw what shows through. Textual goes through Rich, which is slower."""
        backdrop = self.render()
        if not isinstance(backdrop, BackgroundScreen):
            super()._render_content()
            return
        strips = [
            Strip([Segment(text, _tinted(style, backdrop.color)) for text, style, _ in strip])
            for strip in backdrop.screen._compositor.render_strips()
        ]
        self._render_cache = _RenderCache(self.size, strips)
        self._dirty_regions.clear()


@lru_cache(maxsize=1024)
def _tinted(style: Style | None, color: Color) -> Style | None:
    (segment,) = BackgroundScreen.process_segments([Segment("", style)], color)
    return segment.style
