"""A list to choose from, over the current screen."""

from collections.abc import Callable, Mapping

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList
from textual.widgets.option_list import Option

from treetop.ui.keys import bind


class Picker(ModalScreen[str | None]):
    """Typing narrows the choices down. It is dismissed with the chosen name, or with None."""

    BINDINGS = (
        bind("back"),
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
    )  # type: ignore[assignment]

    def __init__(
        self,
        title: str,
        choices: Mapping[str, str],
        current: str | None = None,
        preview: Callable[[str], None] | None = None,
    ) -> None:
        """`choices` has a remark for each name. `preview` is told the name under the cursor."""
        super().__init__()
        self._heading = title
        self._choices = choices
        self._current = current
        self._preview = preview

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = Content(self._heading)
            search = Input(placeholder="type to search", compact=True)
            search.cursor_blink = False
            yield search
            yield OptionList(compact=True)

    def on_mount(self) -> None:
        self._list(list(self._choices))

    def on_input_changed(self, event: Input.Changed) -> None:
        words = event.value.casefold().split()
        self._list([name for name in self._choices if all(w in name.casefold() for w in words)])

    def on_input_submitted(self) -> None:
        self.query_one(OptionList).action_select()

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if self._preview is not None and event.option_id is not None:
            self._preview(event.option_id)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_id)

    def action_move(self, step: int) -> None:
        options = self.query_one(OptionList)
        if options.highlighted is not None:
            options.highlighted += step

    def action_back(self) -> None:
        self.dismiss(None)

    def _list(self, names: list[str]) -> None:
        name_width = max(map(cell_len, self._choices), default=0) + 2
        options = self.query_one(OptionList)
        options.set_options(self._option(name, name_width) for name in names)
        options.highlighted = names.index(self._current) if self._current in names else 0

    def _option(self, name: str, name_width: int) -> Option:
        padding = " " * (name_width - cell_len(name))
        return Option(Content.assemble(name, padding, (self._choices[name], "dim")), id=name)
