"""Reads theme files, and remembers the theme that the user picked."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from rich.color import Color, ColorParseError

from treetop.api import Problem, UserError, printable
from treetop.engine.config import read_toml
from treetop.ui.themes import ROLES, Theme

DEFAULT_THEME = "dark"

Report = Callable[[Problem], None]


class _ThemeFile(Struct, forbid_unknown_fields=True):
    """A theme as it is written. The colours that it leaves out come from its base."""

    description: str = ""
    base: str = DEFAULT_THEME
    colors: dict[str, str] = {}


def load_themes(paths: Iterable[Path], report: Report) -> dict[str, Theme]:
    """Return the themes in these files by name. A bad file is reported and skipped.

    A file can build on an earlier one, and it replaces an earlier one of the same name.
    """
    themes: dict[str, Theme] = {}
    for path in paths:
        try:
            theme = _load(path, themes)
        except UserError as error:
            report(Problem(f"skipped: {error}", f"theme {path.stem}"))
        else:
            themes[theme.name] = theme
    return themes


def report_if_unknown(name: str | None, themes: Mapping[str, Theme], report: Report) -> None:
    """Report a theme that the user asked for, but that does not exist."""
    if name and name not in themes:
        report(Problem(f"there is no theme {name!r}; choose from {', '.join(themes)}", "settings"))


def _load(path: Path, loaded: Mapping[str, Theme]) -> Theme:
    file = read_toml(path, _ThemeFile)
    colors = dict(loaded[file.base].colors) if file.base in loaded else {}
    for role, value in file.colors.items():
        colors[role] = _parse_color(path, role, value)
    if len(colors) < len(ROLES):
        raise UserError(f"{path}: its base {file.base!r} is no theme.")
    return Theme(printable(path.stem), printable(file.description), colors)


def _parse_color(path: Path, role: str, value: str) -> Color:
    if role not in ROLES:
        raise UserError(f"{path}: there is no colour {role!r}; choose from {', '.join(ROLES)}.")
    try:
        return Color.parse(value)
    except (ColorParseError, ValueError):  # Rich raises the second for a gap, as in `rgb(1,,2)`.
        raise UserError(
            f'{path}: {role} is {value!r}; write a colour like "#6fd39a" or "green".'
        ) from None


class ThemeMemory:
    """Owns the file that names the theme last picked on screen. The screen's thread uses it.

    The file also names the theme that was configured at the time, because the choice holds only
    until the config file names another.
    """

    def __init__(self, state_dir: Path, configured: str | None) -> None:
        self._path = state_dir / "theme"
        self._configured = configured or ""

    def recall(self) -> str | None:
        """Return the picked theme's name if it still holds, or else the configured one."""
        with suppress(OSError, ValueError):
            picked, configured_then = self._path.read_text("utf-8").split("\n")[:2]
            if configured_then == self._configured:
                return picked
        return self._configured or None

    def remember(self, name: str) -> None:
        """Store a choice for later runs."""
        with suppress(OSError):  # A read-only home is no reason to refuse the switch.
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.write_text(f"{name}\n{self._configured}\n", "utf-8")
