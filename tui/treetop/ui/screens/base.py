"""The base of the screens that follow the live view."""

from dataclasses import replace

from textual import events
from textual.app import ComposeResult
from textual.binding import ActiveBinding, Binding
from textual.geometry import Size
from textual.widget import Widget

from treetop.api import AgentView
from treetop.ui.internals.painting import SettlingScreen
from treetop.ui.state import UiState
from treetop.ui.widgets.base import app_of
from treetop.ui.widgets.hints import Hints
from treetop.ui.widgets.line_list import WHEEL_LINES, LineList
from treetop.ui.widgets.summary import Summary

_LEADING_HINTS = ("back", "open", "next_alert")


class LiveScreen(SettlingScreen[None]):
    """A screen between the summary line and the footer, which is redrawn as the view changes.

    A subclass yields its widgets from `compose_body`, and fills them in `show_state`.
    """

    ALLOW_SELECT = False
    BLANK = True  # It draws nothing of its own, so Textual can use one line for all of it.
    _sizes_when_drawn: tuple[Size, ...] = ()
    _action_hints: tuple[Binding, ...] = ()

    @property
    def state(self) -> UiState:
        return app_of(self).state

    @property
    def selected(self) -> AgentView | None:
        """The agent that keys act on. By default it is the one under the tree's cursor."""
        return app_of(self).tree_screen.selected

    @property
    def active_bindings(self) -> dict[str, ActiveBinding]:
        """What the footer shows. The hints of plugins' actions follow the screen's leading ones."""
        bindings = super().active_bindings
        if self.state.waiting:
            bindings = {key: _for_those_waiting(active) for key, active in bindings.items()}
        if not self._action_hints:
            return bindings
        leading = {key: each for key, each in bindings.items() if each.binding.id in _LEADING_HINTS}
        hints = {hint.key: ActiveBinding(self, hint, enabled=True) for hint in self._action_hints}
        return leading | hints | bindings

    def show_action_hints(self, agent: AgentView | None) -> None:
        """Have the footer name the actions on this agent's session."""
        hints = app_of(self).hints_for(agent)
        if hints != self._action_hints:
            self._action_hints = hints
            self.refresh_bindings()

    def compose(self) -> ComposeResult:
        self._apply_breakpoints()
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
        if self._is_open() and self.query_one(Summary).size:
            self._sizes_when_drawn = self._widget_sizes()
            self.query_one(Summary).show_state(self.state, self.state.announced)
            self.show_state()

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        self.redraw()

    def on_mount(self) -> None:
        self.screen_layout_refresh_signal.subscribe(self, lambda _: self._redraw_if_resized())

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._turn_wheel(WHEEL_LINES)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._turn_wheel(-WHEEL_LINES)

    def _is_open(self) -> bool:
        """A timer can still fire while a screen closes, and its widgets are being removed."""
        if not (self.is_mounted and self.is_attached and self.app.is_running):
            return False
        return self in self.app.screen_stack

    def _apply_breakpoints(self) -> None:
        """Textual does this after the first frame, which is then drawn for the wrong size."""
        width, height = self.app.size
        self.add_class(
            _breakpoint_class(width, self.app.HORIZONTAL_BREAKPOINTS or []),
            _breakpoint_class(height, self.app.VERTICAL_BREAKPOINTS or []),
            update=False,
        )

    def _turn_wheel(self, lines: int) -> None:
        """Over anything that does not scroll, the wheel moves the list that the keys move."""
        if isinstance(self.focused, LineList):
            self.focused.action_move(lines)

    def _redraw_if_resized(self) -> None:
        """Widgets get their sizes in a layout. A scroll is one too, but keeps them."""
        if self._widget_sizes() != self._sizes_when_drawn:
            self.redraw()

    def _widget_sizes(self) -> tuple[Size, ...]:
        body = [child for child in self.children if not isinstance(child, Hints)]
        return tuple(
            widget.outer_size
            for child in body
            for widget in child.walk_children(Widget, with_self=True)
        )


def _for_those_waiting(active: ActiveBinding) -> ActiveBinding:
    """While an agent waits for the user, that is where the key for the next alert leads."""
    if active.binding.id != "next_alert":
        return active
    return active._replace(binding=replace(active.binding, description="needs you"))


def _breakpoint_class(cells: int, breakpoints: list[tuple[int, str]]) -> str:
    _, name = max(each for each in breakpoints if each[0] <= cells)
    return name
