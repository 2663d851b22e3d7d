"""What treetop's widgets and screens have in common."""

from typing import TYPE_CHECKING, cast

from rich.segment import Segment
from textual.content import Content
from textual.dom import DOMNode
from textual.strip import Strip
from textual.style import Style

from treetop.reports.lines import Line, fit

if TYPE_CHECKING:
    from treetop.ui.app import TreetopApp


def app_of(node: DOMNode) -> "TreetopApp":
    """Return the application that a widget or screen belongs to."""
    return cast("TreetopApp", node.app)


def to_strip(node: DOMNode, line: Line, width: int) -> Strip:
    """Return a line in the current colours, padded or cut to a width."""
    style_of = app_of(node).theme_set.current.style
    return Strip([Segment(text, style_of(words)) for text, words in fit(line, width)], width)


def to_content(node: DOMNode, line: Line) -> Content:
    """Return a line for one of Textual's own widgets, which then does not read it as markup."""
    style_of = app_of(node).theme_set.current.style
    return Content.assemble(
        *((text, Style.from_rich_style(style_of(words))) for text, words in line)
    )
