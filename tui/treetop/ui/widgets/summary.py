"""The lines at the top of every screen: the totals, and the state of each host's link."""

from collections.abc import Sequence

from treetop.api import Alert, format_percent, format_seconds
from treetop.reports import cells, chart
from treetop.reports.lines import Line, joined, restyle, spread, width_of
from treetop.reports.summary import cost_period, totals_parts
from treetop.ui.state import UiState
from treetop.ui.widgets.pane import Pane

_WIDE_GAPS_FROM_WIDTH = 100
_PROGRESS_BAR_WIDTH = 20


class Summary(Pane):
    """Shows the totals, and how many alerts and problems there are."""

    def show_state(self, state: UiState, announced: Sequence[Alert] = ()) -> None:
        """The `announced` alerts, if any, take the place of the totals."""
        width = self.size.width
        first_line = _announcement(announced, width) if announced else _totals_line(state, width)
        lines = [first_line]
        if state.view.links:
            links = (_link(host, status) for host, status in state.view.links)
            lines.append([(" ", ""), *joined(links, "   ")])
        self.show(lines)


def _announcement(alerts: Sequence[Alert], width: int) -> Line:
    first = alerts[0]
    glyph, _ = cells.alert_glyph(first)[0]
    more = f" +{len(alerts) - 1} more " if len(alerts) > 1 else ""
    line = spread([(f" {glyph} {first.message}", "")], [(more, "")], width)
    return restyle(line, f"ink bold on_{cells.severity_style(first)}")


def _totals_line(state: UiState, width: int) -> Line:
    badges = _badges(state)
    counts = [*joined([_problem_count(state), _alert_count(state)], " "), (" ", "")]
    room = width - width_of(badges)
    figures = _figures(state, room - width_of(counts) - 2, is_wide=width >= _WIDE_GAPS_FROM_WIDTH)
    return badges + restyle(spread([(" ", ""), *figures], counts, room), "on_surface")


def _badges(state: UiState) -> Line:
    line = [(" treetop ", "ink bold on_accent")]
    replay = state.replay
    if state.badge:
        line.append((f" {state.badge} ", "ink bold on_think"))
    if replay is not None and state.badge != "demo":
        line.append((" ended " if replay.finished else f" {replay.speed:g}× ", "think on_surface"))
    if state.paused or (replay is not None and replay.paused):
        line.append((" paused ", "ink bold on_warning"))
    return line


def _figures(state: UiState, room: int, *, is_wide: bool) -> Line:
    view = state.view
    if view.loading is not None:
        bar = chart.bar(view.loading, _PROGRESS_BAR_WIDTH, "accent")
        return [("reading history ", "dim"), *bar, (f" {format_percent(view.loading)}", "dim")]
    if not view.trees:
        return []
    burn = state.context.burns.total_burn(view.trees)
    parts = totals_parts(view, state.totals, burn)
    period = cost_period(view, state.now, state.monitor.since_s)
    period_line = [(f" {period}", "dim")] if period else []
    cost = parts.cost + period_line
    with_reasoning = parts.cost + parts.reasoning_cost + period_line
    longest_first = (
        [parts.agents, parts.token_rate, parts.cost_rate, with_reasoning, _window(state)],
        [parts.agents, parts.token_rate, parts.cost_rate, with_reasoning],
        [parts.agents, parts.token_rate, with_reasoning],
        [parts.agents, parts.token_rate, cost],
        [parts.agents, cost],
    )
    for choice in longest_first:
        line = joined(choice, "   " if is_wide else "  ")
        if width_of(line) <= room:
            return line
    return cost


def _window(state: UiState) -> Line:
    window_s = state.monitor.since_s
    if window_s is None:
        return []
    return [(f"trees active in the last {format_seconds(window_s)}", "dim")]


def _problem_count(state: UiState) -> Line:
    count = sum(problem.count for problem in state.view.problems)
    return [(f"[!{count}]", "warning")] if count else []


def _alert_count(state: UiState) -> Line:
    if not state.open_alerts:
        return []
    is_critical = any(alert.severity == "critical" for alert in state.open_alerts)
    return [(f"▲{len(state.open_alerts)}", "critical bold" if is_critical else "warning bold")]


def _link(host: str, status: str) -> Line:
    light = ("● ", "good") if status == "connected" else ("○ ", "warning")
    return [light, (host, ""), (f" {status}", "dim")]
