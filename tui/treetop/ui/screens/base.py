"""The base of the screens that follow the live view."""

from textual.app import ComposeResult
from textual.screen import Screen

from treetop.api import AgentView
from treetop.ui.state import UiState
from treetop.ui.widgets.base import app_of
from treetop.ui.widgets.hints import Hints
from treetop.ui.widgets.summary import Summary


class LiveScreen(Screen[None]):
    """A screen between the summary line and the footer, which is redrawn as the view changes.

    A subclass yields its widgets from `compose_body`, and fills them in `show_state`.
    """

    ALLOW_SELECT = False

    @property
    def state(self) -> UiState:
        return app_of(self).state

    @property
    def selected(self) -> AgentView | None:
        """The agent that keys act on. By default it is the one under the tree's cursor."""
        return app_of(self).tree_screen.selected

    def compose(self) -> ComposeResult:
        yield Summary()
        yield from self.compose_body()
        yield Hints()

    def compose_body(self) -> ComposeResult:
        """Yield the widgets between the summary line and the footer."""
        raise NotImplementedError

    def show_state(self) -> None:
        """Fill the widgets from `self.state`. It is called for each frame, and after a resize."""
        raise NotImplementedError

    def redraw(self) -> None:
        """Bring the whole screen up to date, once it has been laid out."""
        if self.is_mounted and self.query_one(Summary).size:
            self.query_one(Summary).show_state(self.state, self.state.announced)
            self.show_state()

    def on_screen_resume(self) -> None:
        self.redraw()

    def on_mount(self) -> None:
        # Widgets have their sizes only after a layout.
        self.screen_layout_refresh_signal.subscribe(self, lambda _: self.redraw())
