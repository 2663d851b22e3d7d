"""What screens have in common: a cursor that scrolls."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Protocol

from treetop.reports.lines import Line, fit, restyle
from treetop.ui.frame import Hints
from treetop.ui.session import Session


class Navigator(Protocol):
    session: Session

    def open(self, screen: "Screen") -> None: ...

    def close(self) -> None:
        """Go back one screen."""

    def run(self, action: str) -> None:
        """As if its key had been pressed."""

    def reveal(self, agent_id: str) -> None:
        """Go back to the tree, with this agent under the cursor."""


class Screen(ABC):
    hints: Hints = ()
    is_popup = False
    """It is drawn over the screen below, and sizes itself."""

    def __init__(self, navigator: Navigator) -> None:
        self.navigator, self.session = navigator, navigator.session
        self.cursor = self.offset = 0
        self._count, self._page, self._first_y = 0, 1, 0

    @abstractmethod
    def draw(self, width: int, height: int) -> list[Line]: ...

    def prompt(self) -> Line | None:
        """What the user is typing, to show in place of the footer."""
        return None

    def type(self, key: str, character: str | None) -> bool:
        """Take a key before the keymap does."""
        return False

    def act(self, action: str) -> bool:
        """True if this screen has a use for the action."""
        steps = {
            "up": -1,
            "down": 1,
            "page_up": -self._page,
            "page_down": self._page,
            "top": -self._count,
            "bottom": self._count,
        }
        if action in steps:
            self.move_to(self.cursor + steps[action])
        return action in steps

    def move_to(self, index: int) -> None:
        self.cursor = max(0, min(self._count - 1, index))

    def click(self, x: int, y: int, *, double: bool) -> None:
        index = self.offset + y - self._first_y
        if 0 <= y - self._first_y < self._page and index < self._count:
            self.move_to(index)
            if double:
                self.navigator.run("open")

    def listing(
        self, count: int, line_at: Callable[[int], Line], width: int, height: int, first_y: int
    ) -> list[Line]:
        """The rows around the cursor, which are the only ones worked out.

        `first_y` is where they are drawn.
        """
        self._count, self._page, self._first_y = count, max(1, height), first_y
        self.cursor = max(0, min(self.cursor, count - 1))
        self.offset = max(
            0, min(self.offset, self.cursor, count - height), self.cursor - height + 1
        )
        lines = []
        for index in range(self.offset, min(count, self.offset + height)):
            line = [
                ("▌" if index == self.cursor else " ", "accent"),
                *fit(line_at(index), width - 2),
                self._thumb(index - self.offset),
            ]
            lines.append(restyle(line, "on_cursor") if index == self.cursor else line)
        return lines + [[]] * (height - len(lines))

    def _thumb(self, y: int) -> tuple[str, str]:
        if self._count <= self._page:
            return " ", ""
        length = max(1, self._page * self._page // self._count)
        top = round((self._page - length) * self.offset / (self._count - self._page))
        return ("┃", "dim") if top <= y < top + length else (" ", "")


class TextScreen(Screen):
    """Text that scrolls, with no cursor."""

    def scrolled(self, lines: Sequence[Line], width: int, height: int) -> list[Line]:
        self._count, self._page = len(lines), max(1, height)
        self.offset = self.cursor = max(0, min(self.cursor, len(lines) - height))
        shown = [
            [(" ", ""), *fit(line, width - 2), self._thumb(y)]
            for y, line in enumerate(lines[self.offset :][:height])
        ]
        return shown + [[]] * (height - len(shown))

    def click(self, x: int, y: int, *, double: bool) -> None:
        """There is nothing to select."""
