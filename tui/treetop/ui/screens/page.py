"""The base of the screens that are one page of text."""

from collections.abc import Sequence

from textual.app import ComposeResult

from treetop.reports.lines import Line
from treetop.ui.keys import bind
from treetop.ui.screens.base import LiveScreen
from treetop.ui.widgets.line_list import LineList


class PageScreen(LiveScreen):
    """Shows lines that scroll, with no cursor. A subclass gives them in `page_lines`."""

    AUTO_FOCUS = "LineList"
    BINDINGS = (bind("back", "app.back", hint="back"),)  # type: ignore[assignment]

    def compose_body(self) -> ComposeResult:
        yield LineList(has_cursor=False)

    def show_state(self) -> None:
        page = self.query_one(LineList)
        page.show_lines([[], *self.page_lines(page.line_width)])

    def page_lines(self, width: int) -> Sequence[Line]:
        """Return the whole page. It is called for each frame."""
        raise NotImplementedError
