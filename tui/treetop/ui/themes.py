"""A theme's colours, and the styles that they give to lines of text."""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from math import dist

from rich.color import Color, ColorType, blend_rgb
from rich.color_triplet import ColorTriplet
from rich.style import Style

SURFACES = ("background", "surface", "cursor")
"""The roles that text is written on."""
INKS = (
    "text",
    "dim",
    "accent",
    "model",
    "tool",
    "cost",
    "think",
    "cache",
    "good",
    "warning",
    "critical",
)
"""The roles that text is written in, each of which must be legible on every surface."""
ROLES = (*SURFACES, "ink", "faint", *INKS)
"""Every colour of a theme. `ink` is the text on a badge, and `faint` is for borders."""

_ANSI_BLACK = 0
# The greys of the colour cube, for which Rich would send a neighbour from the grey ramp.
_CUBE_GREYS = (59, 102, 145, 188)


class Theme:
    """A colour for each role, and a cache of styles that the screen's thread fills.

    A role that is missing, or whose colour is `default`, takes the terminal's own colour.
    """

    def __init__(
        self, name: str, description: str, colors: Mapping[str, Color], *, only_256: bool = False
    ) -> None:
        self.name = name
        self.description = description
        self.colors = colors
        self.only_256 = only_256
        self.style: Callable[[str], Style] = lru_cache(maxsize=1024)(self._style)
        """Return the style for a line's style words, such as `cost bold on_cursor`."""

    def in_256_colours(self) -> "Theme":
        """Return this theme for a terminal that has only 256 colours."""
        return Theme(self.name, self.description, self.colors, only_256=True)

    def color(self, role: str) -> Color | None:
        """Return the colour that is shown for a role, or None for the terminal's own."""
        return self._displayable(self._exact_color(role))

    def _style(self, words: str) -> Style:
        ink, surface, fade_percent = _parse_style(words)
        is_bold = "bold" in words.split()
        background = self.color(surface)
        if background is None and surface not in ("background", "surface"):
            # A cursor or a badge that has no colour is set apart by reversing it.
            return Style(reverse=True, bold=is_bold or None)

        color = self._faded_color(ink, surface, fade_percent)
        if color is None:
            # Without a colour, only the weight of the text can say how much it matters.
            is_bold = is_bold or ink in ("warning", "critical")
            is_dim = ink in ("dim", "faint")
            return Style(bgcolor=background, bold=is_bold or None, dim=is_dim or None)
        if color.number == _ANSI_BLACK:
            is_bold = False  # Many terminals draw bold black as grey.
        return Style(color=color, bgcolor=background, bold=is_bold or None)

    def _faded_color(self, ink: str, surface: str, percent: int) -> Color | None:
        """Move an ink towards its surface. Colours from the terminal's palette cannot be mixed."""
        color = self._exact_color(ink)
        background = self._exact_color(surface)
        if percent and color and color.triplet and background and background.triplet:
            color = Color.from_triplet(blend_rgb(color.triplet, background.triplet, percent / 100))
        return self._displayable(color)

    def _exact_color(self, role: str) -> Color | None:
        color = self.colors.get(role)
        if color is None or color.type is ColorType.DEFAULT:
            return None
        return color

    def _displayable(self, color: Color | None) -> Color | None:
        if self.only_256 and color is not None and color.triplet is not None:
            return _nearest_of_256(color.triplet)
        return color


PLAIN = Theme("plain", "No colour", {})
"""The theme under NO_COLOR, which uses only bold, faint and reversed text."""


def _parse_style(words: str) -> tuple[str, str, int]:
    """Return the ink, the surface and the percentage of fading that style words name."""
    ink = "text"
    surface = "background"
    fade_percent = 0
    for word in words.split():
        if word.startswith("on_"):
            surface = word.removeprefix("on_")
        elif word.startswith("fade"):
            fade_percent = int(word.removeprefix("fade"))
        elif word != "bold":
            ink = word
    return ink, surface, fade_percent


@lru_cache(maxsize=256)
def _nearest_of_256(wanted: ColorTriplet) -> Color:
    """Find the nearest colour. Rich rounds each channel alone, and turns dark blue-grey to teal."""
    palette = _fixed_palette()
    return palette[min(palette, key=lambda triplet: dist(triplet, wanted))]


@cache
def _fixed_palette() -> dict[ColorTriplet, Color]:
    """Return the colours that all terminals agree on. Users change the first 16."""
    colors = [Color.from_ansi(number) for number in range(16, 256) if number not in _CUBE_GREYS]
    return {color.get_truecolor(): color for color in colors}
