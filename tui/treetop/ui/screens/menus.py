"""Pop-up lists."""

from collections.abc import Callable, Mapping

from rich.cells import cell_len

from treetop.reports.lines import Line, fit
from treetop.ui.frame import box
from treetop.ui.screens.base import Navigator, Screen

_SORT_LETTERS = {
    "none": "u",
    "agent": "a",
    "now": "n",
    "p95": "l",
    "burn": "b",
    "cost": "c",
    "think": "t",
    "think_share": "r",
    "hit": "h",
    "cap": "x",
    "calls": "#",
    "model": "m",
    "input": "i",
    "output": "o",
    "speed": "v",
    "tools": "w",
}


class Menu(Screen):
    """Typing narrows it down."""

    hints = (("open", "choose"), ("back", "cancel"))
    is_popup = True

    def __init__(
        self,
        navigator: Navigator,
        title: str,
        choices: Mapping[str, str],
        choose: Callable[[str], None],
        current: str | None = None,
    ) -> None:
        """`choices` has a remark for each name."""
        super().__init__(navigator)
        self._title, self._choices, self._choose, self._query = title, choices, choose, ""
        self.cursor = list(choices).index(current) if current and current in choices else 0
        self._count = len(choices)

    @property
    def names(self) -> list[str]:
        return [
            name
            for name in self._choices
            if all(word in name.lower() for word in self._query.lower().split())
        ]

    def type(self, key: str, character: str | None) -> bool:
        if key == "backspace":
            self._query = self._query[:-1]
        elif character is not None and character.isprintable() and self._searches:
            self._query, self.cursor = self._query + character, 0
        else:
            return False
        return True

    def act(self, action: str) -> bool:
        if action == "open":
            self.pick(self.names[self.cursor : self.cursor + 1])
        elif action == "back":
            self.navigator.close()
        else:
            return super().act(action) or action != "quit"
        return True

    def pick(self, names: list[str]) -> None:
        self.navigator.close()
        for name in names:
            self._choose(name)

    def draw(self, width: int, height: int) -> list[Line]:
        names = self.names
        name_width = min(36, max(map(cell_len, self._choices), default=0) + 2)
        width = min(
            width, max(40, name_width + max(map(cell_len, self._choices.values()), default=0) + 7)
        )
        height = min(height, len(self._choices) + 2, 26)
        rows = self.listing(
            len(names), lambda index: self.line(names[index], name_width), width - 2, height - 2, 1
        )
        typed = (
            [(self._query, "bold"), ("▏", "accent")]
            if self._query
            else [("type to search", "dim")] * self._searches
        )
        frame = box([(self._title, "accent bold")], [], width, 2, typed)
        return [
            frame[0],
            *([("│", "faint"), *fit(row, width - 2), ("│", "faint")] for row in rows),
            frame[1],
        ]

    @property
    def _searches(self) -> bool:
        return len(self._choices) > 12

    def line(self, name: str, name_width: int) -> Line:
        return [*fit([(name, "")], name_width), (self._choices[name], "dim")]


class SortMenu(Menu):
    """A letter picks a column at once."""

    _searches = False

    def __init__(
        self, navigator: Navigator, current: str | None, sort_by: Callable[[str | None], None]
    ) -> None:
        columns = {
            key: column.description
            for key, column in navigator.session.columns.items()
            if key not in ("gauge", "spark")
        }
        choices = {
            key: columns.get(key, "the order in which they started") for key in _SORT_LETTERS
        } | columns
        super().__init__(
            navigator,
            "sort by",
            choices,
            lambda key: sort_by(None if key == "none" else key),
            current,
        )

    def type(self, key: str, character: str | None) -> bool:
        if picked := [name for name, letter in _SORT_LETTERS.items() if letter == character]:
            self.pick(picked)
        return bool(picked)

    def line(self, name: str, name_width: int) -> Line:
        return [
            (_SORT_LETTERS.get(name, " ") + " ", "accent bold"),
            *super().line(name, name_width),
        ]


class ThemeMenu(Menu):
    """The theme under the cursor is shown at once."""

    def __init__(
        self,
        navigator: Navigator,
        choices: Mapping[str, str],
        current: str,
        show: Callable[[str], None],
        keep: Callable[[str], None],
    ) -> None:
        super().__init__(navigator, "theme", choices, keep, current)
        self._show, self._before = show, current

    def move_to(self, index: int) -> None:
        super().move_to(index)
        for name in self.names[self.cursor : self.cursor + 1]:
            self._show(name)

    def act(self, action: str) -> bool:
        if action == "back":
            self._show(self._before)
        return super().act(action)
