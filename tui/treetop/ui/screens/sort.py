"""The list of sort orders, in which one letter picks a column."""

from collections.abc import Mapping

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from treetop.reports.columns import TreeColumn
from treetop.ui.keys import bind
from treetop.ui.screens.picker import ChoiceList

UNSORTED = "none"
"""The choice that stands for the order in which the agents started."""

_LETTERS = {
    UNSORTED: "u",
    "agent": "a",
    "now": "n",
    "p95": "l",
    "burn": "b",
    "cost": "c",
    "think": "t",
    "think_share": "r",
    "hit": "h",
    "cap": "x",
    "context": "f",
    "calls": "#",
    "model": "m",
    "input": "i",
    "output": "o",
    "speed": "v",
    "tools": "w",
}
# These sort in the same way as `cap`, `context` and `burn`.
_DUPLICATES = ("gauge", "context_gauge", "spark")
# The border takes two lines, and the summary and the footer stay in sight.
_LINES_AROUND_LIST = 4


class SortPicker(ModalScreen[str | None]):
    """It is dismissed with a column's key, with `UNSORTED`, or with None if it was cancelled."""

    BINDINGS = (
        *(Binding(letter, f"pick({key!r})", show=False) for key, letter in _LETTERS.items()),
        bind("up", "move(-1)"),
        bind("down", "move(1)"),
        bind("top", "go_to(0)"),
        bind("bottom", "go_to(-1)"),
        bind("back", "pick(None)"),
        bind("quit", "app.quit"),
    )  # type: ignore[assignment]

    def __init__(self, columns: Mapping[str, TreeColumn], current: str | None) -> None:
        super().__init__()
        self._remarks = {UNSORTED: "the order in which they started"}
        for key in (*_LETTERS, *columns):
            if key in columns and key not in _DUPLICATES:
                self._remarks[key] = columns[key].description
        self._current = current or UNSORTED

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "sort by"
            dialog.border_subtitle = "a letter picks at once; the same again reverses"
            yield ChoiceList(*map(self._option, self._remarks), compact=True)

    def on_mount(self) -> None:
        keys = list(self._remarks)
        self.action_go_to(keys.index(self._current) if self._current in keys else 0)

    def on_resize(self, event: events.Resize) -> None:
        room = event.size.height - _LINES_AROUND_LIST
        options = self.query_one(OptionList)
        options.styles.height = max(1, min(len(self._remarks), room))
        options.call_after_refresh(options.scroll_to_highlight)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:  # The click was outside the dialog.
            self.dismiss(None)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_id)

    def action_pick(self, key: str | None) -> None:
        self.dismiss(key)

    def action_move(self, step: int) -> None:
        self.action_go_to((self.query_one(OptionList).highlighted or 0) + step)

    def action_go_to(self, index: int) -> None:
        self.query_one(OptionList).highlighted = index % len(self._remarks)

    def _option(self, key: str) -> Option:
        key_width = max(map(len, self._remarks)) + 2
        letter = _LETTERS.get(key, " ")
        text = Content.assemble(
            (f"{letter}  ", "bold $tt-accent"),
            key.ljust(key_width),
            (self._remarks[key], "$tt-dim"),
        )
        return Option(text, id=key)
