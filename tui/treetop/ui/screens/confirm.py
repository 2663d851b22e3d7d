"""A question to answer with yes or no, over the current screen."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Static

from treetop.api import printable
from treetop.ui.internals.painting import DialogScreen


class Confirm(ModalScreen[bool], DialogScreen[bool]):
    """It is dismissed with the answer. "No" has the focus, so a stray Enter does nothing."""

    AUTO_FOCUS = "#no"
    DEFAULT_CSS = """
    Confirm Static { margin: 1 1; }
    Confirm Horizontal { height: 1; align-horizontal: right; }
    Confirm Button { margin-left: 2; }
    """
    BINDINGS = (
        Binding("y", "dismiss(True)", show=False),
        Binding("n,escape", "dismiss(False)", show=False),
        Binding("left,right", "app.focus_next", show=False),
    )  # type: ignore[assignment]

    def __init__(self, title: str, question: str) -> None:
        super().__init__()
        self._heading = printable(title)
        self._question = printable(question)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = Content(self._heading)
            yield Static(Content(self._question))
            with Horizontal():
                yield Button("Yes (y)", id="yes", compact=True)
                yield Button("No (n)", id="no", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.id == "yes")
