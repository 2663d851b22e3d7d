"""Line filters that fit all output, from Textual's own widgets too, to a limited terminal."""

from functools import lru_cache
from math import dist

from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual.color import Color as TextualColor
from textual.filter import LineFilter

from treetop.reports.lines import to_ascii

# The 256 colours are 16 that the user chooses, a cube of six levels, and 24 greys.
_CUBE_LEVELS = (0, 95, 135, 175, 215, 255)
_FIRST_OF_CUBE = 16
_GREY_LEVELS = tuple(range(8, 248, 10))
_FIRST_GREY = 232


class AsciiOnly(LineFilter):
    """Replaces each character outside ASCII with a stand-in of the same width."""

    def apply(self, segments: list[Segment], background: TextualColor) -> list[Segment]:
        return [Segment(to_ascii(text), style, control) for text, style, control in segments]


class Nearest256(LineFilter):
    """Replaces each colour with the nearest of the 256.

    Rich would round each channel by itself, which turns a dark blue-grey into teal.
    """

    def apply(self, segments: list[Segment], background: TextualColor) -> list[Segment]:
        return [
            Segment(text, style and _in_256_colours(style), control)
            for text, style, control in segments
        ]


@lru_cache(maxsize=1024)
def _in_256_colours(style: Style) -> Style:
    return style + Style.from_color(_nearest(style.color), _nearest(style.bgcolor))


def _nearest(color: Color | None) -> Color | None:
    if color is None or color.triplet is None:
        return color
    wanted = color.triplet
    red, green, blue = (_nearest_level(channel, _CUBE_LEVELS) for channel in wanted)
    of_cube = Color.from_ansi(_FIRST_OF_CUBE + 36 * red + 6 * green + blue)
    grey = Color.from_ansi(_FIRST_GREY + _nearest_level(sum(wanted) / 3, _GREY_LEVELS))
    return min(of_cube, grey, key=lambda candidate: dist(candidate.get_truecolor(), wanted))


def _nearest_level(value: float, levels: tuple[int, ...]) -> int:
    return min(range(len(levels)), key=lambda index: abs(levels[index] - value))
