"""The line in which the user types a filter."""

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Input, Label

from treetop.api import format_count
from treetop.ui.widgets.pane import Pane


class FilterInput(Input):
    """An input that leaves the keys for moving up and down to the screen's list."""

    BINDINGS = (
        Binding("enter", "submit", "keep"),
        Binding("escape", "screen.clear_filter", "clear"),
        Binding("up", "screen.move(-1)", show=False),
        Binding("down", "screen.move(1)", show=False),
    )  # type: ignore[assignment]

    def on_paste(self, event: events.Paste) -> None:
        """Textual takes the first line, which is empty if the copy began at a line's end."""
        event.text = event.text.lstrip("\r\n").replace("\t", " ")


class FilterBar(Horizontal):
    """Holds the filter's text, and says how many rows it leaves."""

    DEFAULT_CSS = """
    FilterBar {
        height: 1;
        background: $surface;
        & > Label { padding: 0 1; color: $tt-accent; text-style: bold; }
        & > FilterInput, & > FilterInput:focus {
            width: 1fr;
            background: $surface;
            background-tint: $surface 0%;
        }
        & > Pane { width: 14; }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self.input = FilterInput(
            placeholder="label, model, state, host or tag", compact=True, select_on_focus=False
        )
        # A blinking cursor would repaint the screen twice a second, even at rest.
        self.input.cursor_blink = False
        self._count = Pane()

    def compose(self) -> ComposeResult:
        yield Label("/")
        yield self.input
        yield self._count

    def show_count(self, rows: int) -> None:
        """Say how many rows the filter leaves."""
        text = f"{format_count(rows, 'row')} ".rjust(self._count.size.width)
        self._count.show([[(text, "dim on_surface")]])
