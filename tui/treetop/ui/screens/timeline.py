"""The waterfall of one tree, with charts of its spending and its fan-outs."""

from functools import partial

from textual.app import ComposeResult
from textual.geometry import clamp

from treetop.api import AgentView
from treetop.reports.lines import Line, spread
from treetop.reports.timeline import LEGEND, Timeline
from treetop.ui.background import Background
from treetop.ui.keys import bind
from treetop.ui.screens.base import LiveScreen
from treetop.ui.widgets.base import app_of
from treetop.ui.widgets.line_list import LineList
from treetop.ui.widgets.pane import Pane

# The summary line, the axis and the footer.
_FIXED_LINES = 3
_MIN_HEIGHT_FOR_CHARTS = 22
_MIN_CHART_HEIGHT = 2
_MAX_CHART_HEIGHT = 12
_FAN_OUTS_ON_A_TALL_SCREEN = 3


class TimelineScreen(LiveScreen):
    """Shows a lane for each agent of a tree. Left and right go through its fan-outs."""

    DEFAULT_CSS = """
    TimelineScreen #timeline-axis, TimelineScreen #timeline-below { padding: 0 1; }
    """
    BINDINGS = (
        bind("back", "app.back", hint="back"),
        bind("open", hint="go to agent"),
        bind("left", "step_fan_out(-1)"),
        bind("right", "step_fan_out(1)", hint="next fan-out"),
        bind("pause", "app.pause", hint="pause"),
    )  # type: ignore[assignment]

    def __init__(self, tree_id: str) -> None:
        super().__init__()
        self._tree_id = tree_id
        # It counts back from the end, so that the latest fan-out is shown until the user steps.
        self._fan_out_index = -1
        self._background: Background[Timeline] = Background(self)
        self._timeline: Timeline | None = None
        self._axis = Pane(id="timeline-axis", classes="titles")
        self._lanes = LineList()
        self._below = Pane(id="timeline-below")

    @property
    def selected(self) -> AgentView | None:
        return self.state.agent(self._id_under_cursor() or self._tree_id)

    def compose_body(self) -> ComposeResult:
        yield self._axis
        yield self._lanes
        yield self._below

    def action_open(self) -> None:
        if self.selected is not None:
            app_of(self).reveal(self.selected.id)

    def action_step_fan_out(self, step: int) -> None:
        self._fan_out_index += step
        self.redraw()

    def on_line_list_clicked(self, click: LineList.Clicked) -> None:
        if click.is_double:
            self.action_open()

    def show_state(self) -> None:
        tree = self.state.agent(self._tree_id)
        if tree is None:
            self._timeline = None
            self._show_notice("This tree has left the window of time.")
            return
        width = self._lanes.line_width
        work = partial(Timeline, tree, self.state.now, width)
        timeline = self._background.latest(width, work, about=tree)
        if timeline is not None:
            self._show_timeline(timeline)
        elif self._timeline is None:
            self._show_notice("Laying out the timeline…")

    def _show_notice(self, text: str) -> None:
        self._axis.show([[(text, "dim")]])
        self._lanes.show_lines([])
        self._below.show([])

    def _show_timeline(self, timeline: Timeline) -> None:
        cursor = self._cursor_in(timeline)
        self._timeline = timeline
        self._axis.show([timeline.axis()])
        self._lanes.show(len(timeline.rows), timeline.lane, cursor)
        legend = spread([], LEGEND, self._lanes.line_width)
        fan_outs = self._fan_out_lines(timeline)
        spare = self.size.height - _FIXED_LINES - len(timeline.rows) - len(fan_outs) - 1
        charts = []
        if self.size.height >= _MIN_HEIGHT_FOR_CHARTS:
            charts = timeline.charts(clamp(spare // 2, _MIN_CHART_HEIGHT, _MAX_CHART_HEIGHT))
        self._below.show([legend, *charts, *fan_outs])

    def _id_under_cursor(self) -> str | None:
        if self._timeline is None:
            return None
        return self._timeline.rows[self._lanes.cursor].agent.id

    def _cursor_in(self, timeline: Timeline) -> int:
        """Return the row that the agent under the cursor has in a newer timeline."""
        return timeline.row_numbers.get(self._id_under_cursor() or "", self._lanes.cursor)

    def _fan_out_lines(self, timeline: Timeline) -> list[Line]:
        count = len(timeline.fan_outs)
        if not count:
            return [[("No agents ran side by side.", "dim")]]
        most = _FAN_OUTS_ON_A_TALL_SCREEN if self.has_class("-very-tall") else 1
        lines = []
        for index in sorted({(self._fan_out_index - back) % count for back in range(most)}):
            first, *rest = timeline.fan_out_lines(timeline.fan_outs[index])
            if count > 1:
                first = [(f"{index + 1}/{count} ", "dim"), *first]
            lines += [first, *rest]
        return lines
