"""Keeps all output, from Textual's own widgets too, within ASCII."""

from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

from treetop.reports.lines import to_ascii


class AsciiFilter(LineFilter):
    """Replaces each character outside ASCII with a stand-in of the same width."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(to_ascii(text), style, control) for text, style, control in segments]
