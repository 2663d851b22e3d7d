"""A list to choose from, over the current screen."""

from collections.abc import Callable, Mapping

from rich.cells import cell_len
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.color import Color
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.style import Style
from textual.widgets import Input, OptionList
from textual.widgets.option_list import Option

from treetop.ui.internals.painting import DialogScreen
from treetop.ui.keys import bind
from treetop.ui.widgets.base import app_of

_TERMINALS_OWN = Color.parse("ansi_default")
_MAX_SEARCHED_LINES = 18
# The border takes two lines, and the summary and the footer stay in sight.
_LINES_AROUND_LIST = 4


class ChoiceList(OptionList):
    """An `OptionList` whose cursor is reversed, like the tree's, when it has no colour."""

    def get_visual_style(self, *component_classes: str, partial: bool = False) -> Style:
        style = super().get_visual_style(*component_classes, partial=partial)
        is_cursor = "option-list--option-highlighted" in component_classes
        if is_cursor and app_of(self).theme_set.current.color("cursor") is None:
            # This cannot be done in CSS, because Textual drops `reverse` from a list's styles.
            return style + Style(foreground=_TERMINALS_OWN, reverse=True, underline=False)
        return style


class Picker(ModalScreen[str | None], DialogScreen[str | None]):
    """It is dismissed with the chosen name, or with None.

    Typing narrows the choices down, unless they have letters that pick them at once.
    """

    # The search takes the letters among these keys for itself.
    BINDINGS = (
        bind("back"),
        bind("quit", "app.quit"),
        bind("up", "in_list('cursor_up')"),
        bind("down", "in_list('cursor_down')"),
        bind("top", "in_list('first')"),
        bind("bottom", "in_list('last')"),
        Binding("up", "in_list('cursor_up')", show=False),
        Binding("down", "in_list('cursor_down')", show=False),
        Binding("pageup", "in_list('page_up')", show=False),
        Binding("pagedown", "in_list('page_down')", show=False),
    )  # type: ignore[assignment]

    def __init__(
        self,
        title: str,
        choices: Mapping[str, str],
        current: str | None = None,
        *,
        preview: Callable[[str], None] | None = None,
        letters: Mapping[str, str] | None = None,
        hint: str = "enter choose · esc cancel",
    ) -> None:
        """`choices` has a remark for each name, and `letters` has a letter for some of them.

        `preview` is told the name under the cursor.
        """
        super().__init__(classes="-previewing" if preview else None)
        self._heading = title
        self._hint = hint
        self._choices = choices
        self._current = current
        self._preview = preview
        self._letters = letters or {}
        self._options = ChoiceList(compact=True)
        self._options.can_focus = bool(letters)  # Otherwise typing must reach the search.

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = Content(self._heading)
            dialog.border_subtitle = self._hint
            if not self._letters:
                search = Input(placeholder="type to search", compact=True)
                search.cursor_blink = False
                yield search
            yield self._options

    def on_mount(self) -> None:
        self._fit_list()
        self._list(list(self._choices))

    def on_resize(self) -> None:
        self._fit_list()
        self._options.call_after_refresh(self._options.scroll_to_highlight)

    def on_key(self, event: events.Key) -> None:
        for name in self._choices:
            if name in self._letters and self._letters[name] == event.character:
                event.stop()
                self.dismiss(name)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:  # The click was outside the dialog.
            self.dismiss(None)

    def on_input_changed(self, event: Input.Changed) -> None:
        words = event.value.casefold().split()
        self._list([name for name in self._choices if _contains_all(name, words)])

    def on_input_submitted(self) -> None:
        self._options.action_select()

    def on_option_list_option_highlighted(self) -> None:
        if self._preview is not None:
            # A preview takes several frames' time, so the cursor moves first.
            self.call_after_refresh(self._preview_highlighted, self._preview)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_id)

    async def action_in_list(self, action: str) -> None:
        """Run one of the list's own actions, while the search keeps the focus."""
        await self._options.run_action(action)

    def action_back(self) -> None:
        self.dismiss(None)

    def _preview_highlighted(self, preview: Callable[[str], None]) -> None:
        """Further keys may have moved the cursor by now, or closed the dialog."""
        option = self._options.highlighted_option
        if self.is_active and option is not None and option.id is not None:
            preview(option.id)

    def _fit_list(self) -> None:
        """The height does not depend on the search, so the dialog stays still during typing."""
        room = self.app.size.height - _LINES_AROUND_LIST
        if not self._letters:
            room = min(room - 1, _MAX_SEARCHED_LINES)
        self._options.styles.height = max(1, min(len(self._choices), room))

    def _list(self, names: list[str]) -> None:
        name_width = max(map(cell_len, self._choices), default=0) + 2
        options = self._options
        if not names:
            options.set_options([Option("nothing matches", disabled=True)])
            return
        options.set_options(self._option(name, name_width) for name in names)
        options.highlighted = names.index(self._current) if self._current in names else 0

    def _option(self, name: str, name_width: int) -> Option:
        padding = " " * (name_width - cell_len(name))
        remark = (self._choices[name], "$tt-dim")
        letter = f"{self._letters.get(name, ' ')}  " if self._letters else ""
        return Option(Content.assemble((letter, "bold $tt-accent"), name, padding, remark), id=name)


def _contains_all(name: str, words: list[str]) -> bool:
    return all(word in name.casefold() for word in words)
