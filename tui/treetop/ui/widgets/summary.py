"""The lines at the top of every screen: the totals, and the state of each host's link."""

from collections.abc import Sequence

from treetop.api import UNKNOWN, Alert, format_percent, format_seconds, format_usd
from treetop.reports import cells, chart
from treetop.reports.lines import Line, joined, restyle, spread, width_of
from treetop.reports.quota_text import QuotaNow, quota_line, quotas_now
from treetop.reports.summary import TotalsParts, cost_period, totals_parts
from treetop.ui.state import UiState
from treetop.ui.widgets.alert_text import alert_text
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
    line = spread([(f" {glyph} {alert_text(first)}", "")], [(more, "")], width)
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
    gap = "   " if is_wide else "  "
    quotas = [quota for quota in quotas_now(view, state.now) if quota.used is not None]
    today = _spent_today(state)
    if not view.trees:
        has_spent = view.spent_today is not None and view.spent_today.usd > 0
        return _with_quotas(today if has_spent else [], quotas, gap, room)
    parts = totals_parts(view, state.totals, state.context.burns.total_burn(view.trees))
    period = cost_period(view, state.now, state.monitor.since_s)
    period_line = [(f" {period}", "dim")] if period else []
    if state.is_desk:
        choices = _desk_choices(parts, period_line, today)
        # On a desk, the most used quota matters more than the details of the cost.
        kept_free = width_of(quota_line(quotas[0])) + len(gap) if quotas else 0
    else:
        choices = _fan_out_choices(parts, period_line, today, _window(state))
        kept_free = 0
    lines = [joined(choice, gap) for choice in choices]
    totals = next((line for line in lines if width_of(line) <= room - kept_free), lines[-1])
    return _with_quotas(totals, quotas, gap, room)


def _spent_today(state: UiState) -> Line:
    """It is empty until the sum is known, and if only some paths or hosts are watched."""
    spent = state.view.spent_today
    tracker = state.monitor.spending
    if spent is None or tracker is None or not tracker.covers_all_trees:
        return []
    is_unknown = spent.is_lower_bound and not spent.usd
    amount = UNKNOWN if is_unknown else spent.mark + format_usd(spent.usd)
    return [*cells.figure(amount, "cost bold"), (" today", "dim")]


def _desk_choices(parts: TotalsParts, period: Line, today: Line) -> list[list[Line]]:
    """Return the ways to sum up a desk, the longest first."""
    counts = joined([parts.needing_user, parts.busy], " · ")
    if today:
        return [[counts, parts.token_rate, parts.cost_rate, today], [counts, today], [counts]]
    return [
        [counts, parts.token_rate, parts.cost_rate, parts.cost + period],
        [counts, parts.cost + period],
        [counts, parts.cost],
        [counts],
    ]


def _fan_out_choices(
    parts: TotalsParts, period: Line, today: Line, window: Line
) -> list[list[Line]]:
    """Return the ways to sum up a fan-out, the longest first."""
    counts = joined([parts.needing_user, parts.agents], " · ")
    cost = parts.cost + period
    with_reasoning = parts.cost + parts.reasoning_cost + period
    return [
        [counts, parts.token_rate, parts.cost_rate, with_reasoning, today, window],
        [counts, parts.token_rate, parts.cost_rate, with_reasoning, today],
        [counts, parts.token_rate, with_reasoning, today],
        [counts, parts.token_rate, cost, today],
        [counts, cost, today],
        [counts, cost],
        [parts.needing_user, cost],
    ]


def _with_quotas(line: Line, quotas: Sequence[QuotaNow], gap: str, room: int) -> Line:
    """Add as many quotas as fit. The last of them may have to do without its reset."""
    for quota in quotas:
        longer = joined([line, quota_line(quota)], gap)
        if width_of(longer) > room:
            shorter = joined([line, quota_line(quota, with_reset=False)], gap)
            return shorter if width_of(shorter) <= room else line
        line = longer
    return line


def _window(state: UiState) -> Line:
    window_s = state.monitor.since_s
    if window_s is None:
        return []
    return [(f"trees active in the last {format_seconds(window_s)}", "dim")]


def _problem_count(state: UiState) -> Line:
    count = sum(problem.count for problem in state.view.problems)
    return [(f"[!{count}]", "warning")] if count else []


def _alert_count(state: UiState) -> Line:
    """Those who need the user have a count of their own."""
    alerts = [alert for alert in state.open_alerts if alert.kind != cells.NEEDS_YOU]
    if not alerts:
        return []
    is_critical = any(alert.severity == "critical" for alert in alerts)
    return [(f"▲{len(alerts)}", "critical bold" if is_critical else "warning bold")]


def _link(host: str, status: str) -> Line:
    light = ("● ", "good") if status == "connected" else ("○ ", "warning")
    return [light, (host, ""), (f" {status}", "dim")]
