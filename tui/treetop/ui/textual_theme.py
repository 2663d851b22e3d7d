"""Makes a Textual theme from one of ours, so that Textual's own widgets match our lines."""

import re

from rich.color import ANSI_COLOR_NAMES, Color
from textual.theme import Theme as TextualTheme

from treetop.ui.themes import ROLES, Theme

_TERMINAL_COLOR_NAMES = {number: name for name, number in ANSI_COLOR_NAMES.items() if number < 16}
_FIRST_GREY = 232

# The variables that Textual's widgets use, under the role that gives each its colour. Textual would
# work most of them out by blending, which a terminal with few colours cannot show.
_VARIABLES_BY_ROLE = {
    "background": (
        "ansi-background",
        "scrollbar-background",
        "scrollbar-background-active",
        "scrollbar-background-hover",
        "scrollbar-corner-color",
        "input-cursor-background",
    ),
    "surface": ("surface", "panel", "footer-background", "block-hover-background"),
    "cursor": ("block-cursor-background", "block-cursor-blurred-background"),
    "ink": ("input-selection-foreground", "screen-selection-foreground"),
    "text": (
        "ansi-foreground",
        "input-cursor-foreground",
        "text",
    ),
    "dim": ("footer-description-foreground", "scrollbar-hover", "text-disabled", "text-muted"),
    "faint": ("border-blurred", "scrollbar"),
    "accent": (
        "block-cursor-foreground",
        "block-cursor-blurred-foreground",
        "border",
        "footer-key-foreground",
        "input-selection-background",
        "screen-selection-background",
        "scrollbar-active",
        "text-accent",
        "text-primary",
    ),
    "good": ("text-success",),
    "warning": ("text-warning",),
    "critical": ("text-error",),
}


def to_textual(theme: Theme) -> TextualTheme:
    """Return the Textual theme, in which each role is also a variable such as `$tt-dim`."""
    css = {role: _css_color(theme.color(role)) for role in ROLES}
    uses_terminal_colors = any(color.startswith("ansi_") for color in css.values())

    variables = {f"tt-{role}": color for role, color in css.items()}
    for role, names in _VARIABLES_BY_ROLE.items():
        variables.update(dict.fromkeys(names, css[role]))
    variables.update(_text_styles(theme))
    can_blend = not (uses_terminal_colors or theme.only_256)
    variables["tt-backdrop"] = f"{css['background']} 60%" if can_blend else "transparent"

    return TextualTheme(
        name=_css_name(theme.name),
        primary=css["accent"],
        secondary=css["model"],
        accent=css["accent"],
        warning=css["warning"],
        error=css["critical"],
        success=css["good"],
        foreground=css["text"],
        background=css["background"],
        surface=css["surface"],
        panel=css["surface"],
        dark=_is_dark(theme.color("background")),
        ansi=uses_terminal_colors,
        variables=variables,
    )


def _text_styles(theme: Theme) -> dict[str, str]:
    """Return the variables for text styles, which stand in for colours that a theme lacks."""
    # Textual's OptionList ignores `reverse`, so a cursor with no colour is underlined.
    cursor = "bold underline" if theme.color("cursor") is None else "bold"
    return {
        "block-cursor-text-style": cursor,
        "block-cursor-blurred-text-style": cursor,
        "input-cursor-text-style": "reverse",
        "tt-dim-style": "dim" if theme.color("dim") is None else "none",
    }


def _css_color(color: Color | None) -> str:
    if color is None:
        return "ansi_default"
    if color.number in _TERMINAL_COLOR_NAMES:
        return f"ansi_{_TERMINAL_COLOR_NAMES[color.number]}"
    if color.number is not None and color.number >= _FIRST_GREY:
        # CSS cannot name one of the 256 colours, and Rich takes their greys to be 25 even steps.
        level = round((color.number - _FIRST_GREY + 1) * 255 / 25)
        return Color.from_rgb(level, level, level).name
    return color.get_truecolor().hex


def _css_name(name: str) -> str:
    """Escape a theme's name. Textual makes a CSS class of it, and a file can have any name."""
    return re.sub("[^A-Za-z0-9-]", lambda match: f"_{ord(match[0]):x}", name)


def _is_dark(background: Color | None) -> bool:
    return background is None or sum(background.get_truecolor()) / 3 < 128
