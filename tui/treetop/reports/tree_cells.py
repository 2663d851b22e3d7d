"""Draws those cells of an agent's row that show more than one plain figure."""

from itertools import islice

from treetop.api import (
    UNKNOWN,
    AgentView,
    Alert,
    Figures,
    canonical_model,
    format_percent,
    format_tokens,
)
from treetop.reports import cells, chart
from treetop.reports.cap_use import CapUse, cap_use
from treetop.reports.desk import session_name
from treetop.reports.doing import doing_and_when
from treetop.reports.labels import shorten
from treetop.reports.lines import Line, fit, spread, width_of
from treetop.reports.rows import RenderContext, Row

NOW_WIDTH = 13
WIDE_NOW_WIDTH = 18
SPARK_STEPS = 12
CAP_NUMBER_WIDTH = 5
CAP_WIDTH = 7
GAUGE_WIDTH = 15

_MAX_BRANCH_WIDTH = 12
_LABELS_COMPARED = 64
_MAX_SHOWN_CAP_SHARE = 9.99
_FAR_FROM_CAP = 0.2
_MOSTLY_REASONING = 0.85
_COLD_CACHE_HIT = 0.2
# An agent's first calls fill the cache, so a low hit rate means nothing until it has made more.
CACHE_WARM_UP_CALLS = 2


def label(row: Row, context: RenderContext, width: int | None = None) -> Line:
    """Show the agent's place in the tree, its label, and how many agents a folded row hides.

    The label is shortened so that all of this fits `width`.
    """
    style = _label_style(row, context)
    if row.agent.children or not row.branch:
        style += " bold"
    # A very deep row keeps its label, and loses the far end of its branch.
    branch = row.branch[-_MAX_BRANCH_WIDTH:]
    before = [(branch, "faint"), (_fold_marker(row), "accent")]
    after = [(f" +{row.agent.size - 1}", "dim")] if row.folded else []
    after += deletion_mark(row.agent, context)
    text = session_name(row.agent)
    if width is not None:
        others = map(session_name, islice(row.siblings, _LABELS_COMPARED))
        text = shorten(text, width - width_of(before + after), others)
    return [*before, *_with_quiet_project(text, row.agent, style), *after]


def deletion_mark(root: AgentView, context: RenderContext) -> Line:
    """Return what follows the name of a tree whose logs have been deleted."""
    return [(" (deleted)", "dim")] if root.id in context.deleted_trees else []


def _with_quiet_project(name: str, agent: AgentView, style: str) -> Line:
    """Style a row's name. The project before a session's title is dim, since many share it."""
    project, colon, title = name.partition(": ")
    if colon and agent.parent is None and agent.workplace.project:
        return [(project + colon, "dim"), (title, style)]
    return [(name, style)]


def is_on_fold_marker(row: Row, x: int) -> bool:
    """Whether the row's fold marker lies `x` cells from its start."""
    start = min(len(row.branch), _MAX_BRANCH_WIDTH)
    return bool(row.agent.children) and start <= x < start + len(_fold_marker(row))


def _fold_marker(row: Row) -> str:
    if row.folded:
        return "▸ "
    if row.agent.children:
        return "▾ "
    return "" if row.branch else "· "


def _label_style(row: Row, context: RenderContext) -> str:
    agent = row.agent
    alert = _alert_of_row(row, context)
    if alert is not None and agent.activity.died:
        return "critical"
    if alert is not None and alert.kind != cells.NEEDS_YOU:
        return cells.severity_style(alert)
    if agent.needing_user or agent.activity.may_be_prompt:
        return ""
    is_resting = not agent.busy and agent.activity.doing != "waiting"
    return "dim" if is_resting and agent.parent else ""


def _alert_of_row(row: Row, context: RenderContext) -> Alert | None:
    """Return the agent's alert. A folded row also stands for the agents that it hides."""
    if not row.folded or not context.alerts:
        return context.alerts.get(row.agent.id)
    for agent in row.agent.walk():
        if agent.id in context.alerts:
            return context.alerts[agent.id]
    return None


def activity(row: Row, context: RenderContext, width: int = NOW_WIDTH) -> Line:
    """Show the agent's alert, what it is doing and, at the right edge, for how long."""
    prefix = [*_activity_glyph(row.agent, context), (" ", "")]
    room = width - width_of(prefix)
    words, when = doing_and_when(row.agent, context.now, room, with_summary=context.with_summaries)
    return spread([*prefix, *words], when, width)


def _activity_glyph(agent: AgentView, context: RenderContext) -> Line:
    """A prompt and a death are marked even if their alerts are acknowledged or muted."""
    if agent.needing_user:
        return [("!", cells.NEEDS_YOU_STYLE)]
    if agent.activity.died:
        return [("✖", "critical")]
    alert = context.alerts.get(agent.id)
    return cells.alert_glyph(alert) if alert else [(" ", "")]


def cap(row: Row, context: RenderContext) -> Line:
    """Show the largest response's share of the cap, after a gauge of one cell."""
    use = _cap_use_of_row(row, context)
    if use is None:
        return fit(cells.figure(UNKNOWN), CAP_WIDTH, right=True)
    style = cells.cap_style(use.share, context.settings)
    gauge_style = f"{style} fade45" if use.share < _FAR_FROM_CAP else style
    # Even a share of zero gets the lowest block, which tells it from an unknown one.
    gauge = chart.block(max(use.share, 0.01))
    return [(f" {gauge}", gauge_style), *cap_number(use, style, CAP_NUMBER_WIDTH)]


def plain_cap(row: Row, context: RenderContext) -> Line:
    """Show the same share as `cap` does, with no gauge."""
    use = _cap_use_of_row(row, context)
    if use is None:
        return cells.figure(UNKNOWN)
    return cap_number(use, cells.cap_style(use.share, context.settings), CAP_NUMBER_WIDTH)


def cap_gauge(row: Row, context: RenderContext) -> Line:
    """Show the same share as `cap` does, after a bar."""
    use = _cap_use_of_row(row, context)
    if use is None:
        return fit(cells.figure(UNKNOWN), GAUGE_WIDTH, right=True)
    style = cells.cap_style(use.share, context.settings)
    gauge = chart.bar(use.share, GAUGE_WIDTH - CAP_NUMBER_WIDTH, style)
    return [*gauge, *cap_number(use, style, CAP_NUMBER_WIDTH)]


def cap_number(use: CapUse, style: str, width: int) -> Line:
    """Show a share of the cap in percent. It stands out unless its `cap_style` is `good`."""
    text = cells.quiet(use.mark + format_percent(min(use.share, _MAX_SHOWN_CAP_SHARE)))
    return fit([(text, "" if style == "good" else f"{style} bold")], width, right=True)


def _cap_use_of_row(row: Row, context: RenderContext) -> CapUse | None:
    # An unfolded parent shows its own responses, since its children's rows show theirs.
    stands_for_subtree = row.folded or not row.agent.calls
    return cap_use(row.agent, context.now, subtree=stands_for_subtree and not context.own)


def recent_tokens(row: Row, context: RenderContext) -> Line:
    history = context.burns.history(row.agent, SPARK_STEPS, own=context.own)
    return chart.sparkline(history, "accent fade30")


def tokens_per_min(row: Row, context: RenderContext) -> Line:
    figures = context.figures(row.agent)
    if figures.input is None and figures.output is None:
        return cells.figure(UNKNOWN)
    burn = context.burns.burn(row.agent, own=context.own)
    return cells.figure(format_tokens(burn.tokens_per_min))


def usd_per_hour(row: Row, context: RenderContext) -> Line:
    figures = context.figures(row.agent)
    if figures.cost_usd is None:
        return cells.figure(UNKNOWN)
    burn = context.burns.burn(row.agent, own=context.own)
    return cells.derived_dollars(burn.usd_per_hour, figures)


def reasoning_share(figures: Figures) -> float | None:
    """Return reasoning's share of the output tokens."""
    if figures.reasoning is None or not figures.output:
        return None
    return figures.reasoning / figures.output


def reasoning_cost(figures: Figures) -> Line:
    """Show what reasoning cost, in bold if it was most of the output."""
    is_most = (reasoning_share(figures) or 0) >= _MOSTLY_REASONING
    return cells.dollars(figures, "reasoning_cost_usd", "think bold" if is_most else "think")


def cache_hit(figures: Figures) -> Line:
    """Show the cache's hit rate, as a warning if it stays low."""
    hit = figures.cache_hit
    is_low = hit is not None and hit < _COLD_CACHE_HIT
    has_warmed_up = (figures.calls or 0) > CACHE_WARM_UP_CALLS
    return cells.percent(hit, "warning" if is_low and has_warmed_up else "cache")


def model_of(agent: AgentView) -> str | None:
    """Return the model of the agent's latest call that names one."""
    for call in reversed(agent.calls):
        if call.terms.model:
            return canonical_model(call.terms.model)
    return None
