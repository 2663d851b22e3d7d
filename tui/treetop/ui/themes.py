"""Theme files, and the styles that they give."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from math import dist
from pathlib import Path

from msgspec import Struct
from rich.color import Color, ColorParseError, ColorType, blend_rgb
from rich.style import Style
from textual.theme import Theme as TextualTheme

from treetop.api import Problem, UserError, printable
from treetop.engine.config import read_toml

SURFACES = ("background", "surface", "cursor")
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
ROLES = (*SURFACES, "ink", "faint", *INKS)
DEFAULT, FEW_COLOURS = "dark", "16-colour"


class _ThemeFile(Struct, forbid_unknown_fields=True):
    description: str = ""
    base: str = DEFAULT
    colors: dict[str, str] = {}


class Theme:
    def __init__(
        self, name: str, description: str, colors: Mapping[str, Color], *, only_256: bool = False
    ) -> None:
        """With no colours at all, it uses only bold, faint and reverse."""
        self._only_256 = only_256
        self.name, self.description, self.colors = name, description, colors
        self.style: Callable[[str], Style] = lru_cache(maxsize=1024)(self._style)

    def in_256_colours(self) -> "Theme":
        return Theme(self.name, self.description, self.colors, only_256=True)

    def to_textual(self) -> TextualTheme:
        """Return the Textual theme, in which each role is also a variable such as `$tt-dim`."""
        css = {role: _css_color(self._color(role)) for role in ROLES}
        return TextualTheme(
            name=self.name,
            primary=css["accent"],
            warning=css["warning"],
            error=css["critical"],
            success=css["good"],
            foreground=css["text"],
            background=css["background"],
            surface=css["surface"],
            panel=css["surface"],
            variables={f"tt-{role}": color for role, color in css.items()},
        )

    def _style(self, words: str) -> Style:
        ink, surface, fade = "text", "background", 0
        for word in words.split():
            if word.startswith("on_"):
                surface = word[3:]
            elif word.startswith("fade"):
                fade = int(word[4:])
            elif word != "bold":
                ink = word
        color, background = self._color(ink), self._color(surface)
        if fade and color and background and color.triplet and background.triplet:
            color = Color.from_triplet(blend_rgb(color.triplet, background.triplet, fade / 100))
        if self._only_256:
            color, background = _nearest_of_256(color), _nearest_of_256(background)
        # Where a surface has no colour of its own, reversing is what sets it apart.
        if background is None and surface not in ("background", "surface"):
            return Style(reverse=True, bold="bold" in words or None)
        # Many terminals draw bold black as grey.
        bold = (
            "bold" in words and color.number != 0
            if color
            else "bold" in words or ink in ("warning", "critical")
        )
        return Style(
            color=color,
            bgcolor=background,
            bold=bold or None,
            dim=(color is None and ink in ("dim", "faint")) or None,
        )

    def _color(self, role: str) -> Color | None:
        color = self.colors.get(role)
        return None if color is None or color.type is ColorType.DEFAULT else color


def _css_color(color: Color | None) -> str:
    return "ansi_default" if color is None else color.get_truecolor().hex


@lru_cache(maxsize=256)
def _nearest_of_256(color: Color | None) -> Color | None:
    """Rich rounds each channel by itself, which turns a dark blue-grey into teal."""
    if color is None or (wanted := color.triplet) is None:
        return color
    return min(
        map(Color.from_ansi, range(16, 256)), key=lambda each: dist(each.get_truecolor(), wanted)
    )


PLAIN = Theme("plain", "No colour", {})


def load_themes(paths: Iterable[Path], report: Callable[[Problem], None]) -> dict[str, Theme]:
    """A later file replaces an earlier one of the same name. A bad one is reported and skipped."""
    themes: dict[str, Theme] = {}
    for path in sorted(paths, key=lambda path: path.parent.name != "treetop_themes"):
        try:
            themes[path.stem] = _load(path, themes)
        except UserError as error:
            report(Problem(f"skipped: {error}", f"theme {path.stem}"))
    return themes


def _load(path: Path, others: Mapping[str, Theme]) -> Theme:
    file = read_toml(path, _ThemeFile)
    colors = dict(others[file.base].colors) if file.base in others else {}
    for role, value in file.colors.items():
        if role not in ROLES:
            raise UserError(f"{path}: there is no colour {role!r}; choose from {', '.join(ROLES)}.")
        try:
            colors[role] = Color.parse(value)
        except ColorParseError:
            raise UserError(
                f'{path}: {role} is {value!r}; write a colour like "#6fd39a" or "green".'
            ) from None
    if len(colors) < len(ROLES):
        raise UserError(f"{path}: its base {file.base!r} is no theme.")
    return Theme(printable(path.stem), printable(file.description), colors)


class ThemeMemory:
    """The theme last picked on screen. It holds until the config file names another."""

    def __init__(self, state_dir: Path, configured: str | None) -> None:
        self._path, self._configured = state_dir / "theme", configured or ""

    def recall(self) -> str | None:
        with suppress(OSError, ValueError):
            picked, configured_then = self._path.read_text("utf-8").split("\n")[:2]
            if configured_then == self._configured:
                return picked
        return self._configured or None

    def remember(self, name: str) -> None:
        with suppress(OSError):  # a read-only home is no reason to refuse the switch
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.write_text(f"{name}\n{self._configured}\n", "utf-8")
