"""The panes that a large terminal has room for, above and below the tree."""

from heapq import nlargest

from treetop.api import AgentView, Alert, format_tokens
from treetop.reports import agent_facts, call_list, cells, chart, costs
from treetop.reports.burn_cache import STEP_S, STEPS
from treetop.reports.cap_use import cap_use
from treetop.reports.doing import doing
from treetop.reports.lines import Line, fit, joined, local_time, wrapped
from treetop.reports.tree_cells import cap_number, model_of
from treetop.ui.frame import box, side_by_side
from treetop.ui.session import Session

_METERS_HEIGHT = 7
_SMOOTHING_STEPS = 3


class Meters:
    """Burn over time, cost by cause, and who is nearest the cap."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._boxes: tuple[list[Line], list[Line]] = [], []
        self._drawn_for: object = None

    def lines(self, width: int) -> list[Line]:
        session, side = self._session, width * 3 // 10
        # While agents are busy the view changes with every frame, and two boxes visit every agent.
        busy = any(tree.busy for tree in session.view.trees)
        key = (
            width,
            int(session.now),
            session.view.loading,
            session.view.alerts,
            None if busy else session.view.trees,
        )
        if key != self._drawn_for:
            self._boxes, self._drawn_for = (self._burn(width - 2 * side), self._caps(side)), key
        return side_by_side(self._boxes[0], self._cost(side), self._boxes[1])

    def _burn(self, width: int) -> list[Line]:
        meter = self._session.chart_meter
        steps = meter.total_history(self._session.view.trees)
        smooth = [
            sum(steps[max(0, end - _SMOOTHING_STEPS) : end]) / _SMOOTHING_STEPS
            for end in range(1, STEPS + 1)
        ]
        values, span_s = chart.stretched(smooth, width - 4), STEP_S * min(STEPS, width - 4)
        until = (
            ""
            if meter.now >= self._session.now - STEP_S
            else f" to {local_time(meter.now, '%H:%M')}"
        )
        peak = format_tokens(max(values) * 60 / STEP_S)
        note = [(f"{span_s / 60:.0f} min{until} · peak {peak} tok/min", "dim")]
        return box(
            [("burn", "accent bold")],
            chart.area(values, _METERS_HEIGHT - 2, "accent"),
            width,
            _METERS_HEIGHT,
            note,
        )

    def _cost(self, width: int) -> list[Line]:
        totals = self._session.totals
        saved: Line = []
        if (costs.cache_saved_usd(totals) or 0) > 0:
            saved = [(f"the cache saved {costs.cache_saved_text(totals)}", "dim")]
        lines = costs.cost_lines(totals, width - 4)
        return box(
            [("cost ", "cost bold"), *cells.dollars(totals, style="bold")],
            lines,
            width,
            _METERS_HEIGHT,
            saved,
        )

    def _caps(self, width: int) -> list[Line]:
        session, rows = self._session, _METERS_HEIGHT - 2
        trees = [tree for tree in session.view.trees if tree.busy] or nlargest(
            rows, session.view.trees, lambda tree: tree.total.peak_share or 0
        )
        uses = (
            (use, agent)
            for tree in trees
            for agent in tree.walk()
            if (use := cap_use(agent, session.now))
        )
        lines, label_width = [], min(18, (width - 10) // 2)
        for use, agent in nlargest(rows, uses, lambda pair: pair[0]):
            style = cells.cap_style(use.share, session.scene.settings)
            number = cap_number(use, style, 6)
            lines.append(
                [
                    *fit([(agent.label, "")], label_width - 1),
                    (" ", ""),
                    *chart.bar(use.share, width - 10 - label_width, style),
                    *number,
                ]
            )
        return box([("nearest the cap", "warning bold")], lines, width, _METERS_HEIGHT)


def details(session: Session, agent: AgentView | None, width: int, height: int) -> list[Line]:
    left = width * 11 // 20
    return side_by_side(
        _agent(session, agent, left, height), _alerts(session, width - left, height)
    )


def agent_title(agent: AgentView, now: float) -> Line:
    about = (model_of(agent), agent.provider, agent.host, *(agent.event.tags or ()))
    return joined(
        [[(agent.label, "bold")], doing(agent, now), *([(word, "dim")] for word in about if word)],
        " · ",
    )


def _agent(session: Session, agent: AgentView | None, width: int, height: int) -> list[Line]:
    if agent is None:
        return box([], [], width, height)
    lines = agent_facts.fact_lines(agent, session.scene.figures(agent))
    if (room := height - 4 - len(lines)) > 0 and agent.calls:
        lines += [
            [],
            call_list.call_titles(),
            *(
                call_list.call_line(call, agent, session.now, session.scene.settings)
                for call in agent.calls[: -room - 1 : -1]
            ),
        ]
    return box(agent_title(agent, session.now), lines, width, height)


def alert_lines(alert: Alert, width: int, style: str = "") -> list[Line]:
    lead = [*cells.alert_glyph(alert), (f" {local_time(alert.at or 0)} ", "dim")]
    return [
        (lead if not index else [(" " * 11, "")]) + line
        for index, line in enumerate(wrapped(alert.message, width - 11, style))
    ]


def _alerts(session: Session, width: int, height: int) -> list[Line]:
    alerts = session.open_alerts
    lines = [line for alert in alerts[:height] for line in alert_lines(alert, width - 4)]
    quiet = [[("✓ ", "good"), ("Nothing needs a look.", "dim")]]
    note = [(f"{len(alerts)} open", "dim")] * bool(alerts)
    return box(
        [("alerts", "critical bold" if alerts else "dim bold")], lines or quiet, width, height, note
    )
