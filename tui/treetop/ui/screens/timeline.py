"""The waterfall of one tree."""

from treetop.reports.lines import Line, spread
from treetop.reports.timeline import LEGEND, Timeline
from treetop.ui.screens.base import Navigator, Screen


class TimelineScreen(Screen):
    hints = (
        ("back", "back"),
        ("open", "go to agent"),
        ("right", "next fan-out"),
        ("pause", "pause"),
    )

    def __init__(self, navigator: Navigator, tree_id: str) -> None:
        super().__init__(navigator)
        self._id, self._fan_out = tree_id, -1
        self._timeline: Timeline | None = None
        self._charts: list[Line] = []
        self._lanes: dict[int, Line] = {}
        self._drawn_for: object = None

    def act(self, action: str) -> bool:
        if action == "open" and self._timeline is not None:
            self.navigator.reveal(self._timeline.rows[self.cursor].agent.id)
        elif action in ("left", "right"):
            self._fan_out += 1 if action == "right" else -1
        else:
            return super().act(action)
        return True

    def draw(self, width: int, height: int) -> list[Line]:
        if (tree := self.session.agent(self._id)) is None:
            return [[], [(" This tree has left the window of time.", "dim")]]
        # A busy tree changes all the time, and its whole past is drawn: once a second is enough.
        key = width, height, int(self.session.now) if tree.busy else tree
        if self._timeline is None or key != self._drawn_for:
            self._timeline = Timeline(tree, self.session.now, width - 2)
            self._drawn_for, self._lanes = key, {}
            spare = height - len(self._timeline.rows) - 7
            self._charts = self._timeline.charts(max(2, min(8, spare // 2))) if height >= 20 else []
        timeline = self._timeline
        below = [
            spread([], LEGEND, width - 2),
            *self._charts,
            *self._fan_out_lines(timeline, 3 if height >= 40 else 1),
        ]
        lanes = self.listing(
            len(timeline.rows),
            self._lane,
            width,
            min(len(timeline.rows), height - len(below) - 1),
            1,
        )
        return [[(" ", ""), *timeline.axis()], *lanes, *([(" ", ""), *line] for line in below)]

    def _lane(self, index: int) -> Line:
        assert self._timeline is not None
        if index not in self._lanes:
            self._lanes[index] = self._timeline.lane(self._timeline.rows[index])
        return self._lanes[index]

    def _fan_out_lines(self, timeline: Timeline, most: int) -> list[Line]:
        if not (count := len(timeline.fan_outs)):
            return [[("No agents ran side by side.", "dim")]]
        lines = []
        for index in sorted({(self._fan_out - back) % count for back in range(most)}):
            first, *rest = timeline.fan_out_lines(timeline.fan_outs[index])
            lines += [[(f"{index + 1}/{count} " * (count > 1), "dim"), *first], *rest]
        return lines
