"""What stands in for the tree while there are no agents."""

from treetop.engine.config import window_words
from treetop.reports.doctor import brief_place_lines
from treetop.reports.lines import Line, fit, width_of
from treetop.ui.keys import shown_keys
from treetop.ui.state import UiState
from treetop.ui.widgets.base import app_of
from treetop.ui.widgets.pane import Pane

_LOGO = ("▄█▄", "▄█████▄", "▄█████████▄", "█")
_ADVICE = (
    ("treetop demo", "see it on a simulated fan-out"),
    ("treetop PATH", "read a log, or any folder of logs"),
    ("treetop --since all", "look further back"),
    ("treetop capture -- CMD", "watch any program's model calls"),
    ("treetop doctor", "see what was found, and what went wrong"),
)
_COMMAND_WIDTH = 24
_WIDTH = 70
# The heading of the places, and the blank lines around them and around the whole text.
_LINES_AROUND_PLACES = 4


class EmptyState(Pane):
    """Says why there are no agents, where treetop is looking, and what to try."""

    def __init__(self) -> None:
        super().__init__()
        # The stylesheet makes every pane as tall as its lines, and outranks `DEFAULT_CSS`.
        self.styles.height = "1fr"

    def show_state(self, state: UiState) -> None:
        """Centre the text in the pane. It stays blank while agents may be about to appear."""
        if state.view.loading is not None or state.replay is not None:
            self.show([])
            return
        width, height = self.size
        reason = [[(_reason(state), "bold"), (" They appear here as they start.", "dim")], []]
        advice = _advice_lines()
        room = height - len(reason) - len(advice) - _LINES_AROUND_PLACES
        lines = [*reason, *self._place_lines(state, room), *advice]
        block_width = min(width - 2, max(map(width_of, lines)))
        if height > len(lines) + len(_LOGO) + 2:
            logo = [[(row.center(block_width), "accent")] for row in _LOGO]
            lines = [*logo, [], *lines]
        margin = (" " * ((width - block_width) // 2), "")
        above: list[Line] = [[] for _ in range((height - len(lines)) // 2)]
        self.show(above + [[margin, *fit(line, block_width)] for line in lines])

    def _place_lines(self, state: UiState, room: int) -> list[Line]:
        places = brief_place_lines(state.monitor.sources.places, min(self.size.width - 2, _WIDTH))
        if not places or room < 1:
            return []
        if len(places) > room:
            key = " or ".join(shown_keys(app_of(self).keymap["problems"]))
            more = f"  and more: press {key}"
            places = [*places[: room - 1], [(more, "dim")]]
        return [[("Looking in", "bold")], *places, []]


def _reason(state: UiState) -> str:
    has_older_logs = any(state.monitor.sources.found.values())
    if has_older_logs and state.monitor.since_s:
        return f"No agent has been active {window_words(state.runtime.config.since)}."
    return "No agents yet."


def _advice_lines() -> list[Line]:
    lines: list[Line] = [[("Try", "bold")]]
    for command, purpose in _ADVICE:
        lines.append([(f"  {command:<{_COMMAND_WIDTH}}", "accent"), (purpose, "dim")])
    return lines
