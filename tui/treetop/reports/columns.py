"""The columns of the tree. Drawing, sorting, the help and the config file all use this table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from treetop.api import AgentView, Figures
from treetop.reports import cells, context_cells, tree_cells
from treetop.reports.cap_use import cap_use
from treetop.reports.desk import session_name
from treetop.reports.lines import Line
from treetop.reports.rows import RenderContext, Row

_LEAST_TO_MOST_ACTIVE = ("done", "idle", "failed", "silent", "waiting", "running", "tool", "model")


@dataclass(frozen=True, kw_only=True)
class TreeColumn:
    """A column: its names, and how to sort by it and draw it."""

    key: str
    title: str
    width: int
    description: str
    value: Callable[[AgentView, RenderContext], Any]
    """Gives the value that rows are sorted by, or None if that is unknown."""
    cell: Callable[[Row, RenderContext], Line]
    left_aligned: bool = False
    optional: bool = False
    """An optional column is shown only if some agent has a value in it."""


def _text_column(
    key: str, width: int, description: str, text: Callable[[AgentView], str | None]
) -> TreeColumn:
    """Make an optional column that shows one of an agent's names."""
    return TreeColumn(
        key=key,
        title=key.upper(),
        width=width,
        description=description,
        value=lambda agent, context: text(agent),
        cell=lambda row, context: [(text(row.agent) or "", "dim")],
        left_aligned=True,
        optional=True,
    )


def _figures_column(
    *,
    key: str,
    title: str,
    width: int,
    description: str,
    value: Callable[[Figures], float | None],
    cell: Callable[[Figures], Line],
) -> TreeColumn:
    """Make a column that depends on nothing but the row's figures."""
    return TreeColumn(
        key=key,
        title=title,
        width=width,
        description=description,
        value=lambda agent, context: value(context.figures(agent)),
        cell=lambda row, context: cell(context.figures(row.agent)),
    )


def _activity_rank(agent: AgentView, context: RenderContext) -> tuple[int, float]:
    """Rank agents by how active they are, and then for how long. Needing the user is highest."""
    activity = agent.activity
    rank = _LEAST_TO_MOST_ACTIVE.index(activity.doing)
    if agent.needing_user:
        rank = len(_LEAST_TO_MOST_ACTIVE)
    return rank, -(activity.since or 0)


def _project(agent: AgentView) -> str | None:
    return agent.workplace.project


def _context_fullness(agent: AgentView, context: RenderContext) -> tuple[float, int] | None:
    """Rank contexts by their share of the window, and those with no known window by their size."""
    if agent.context.tokens is None:
        return None
    return context_cells.known_share(agent.context) or 0.0, agent.context.tokens


def _tokens_per_min(agent: AgentView, context: RenderContext) -> float:
    return context.burns.burn(agent, own=context.own).tokens_per_min


def _usd_per_hour(agent: AgentView, context: RenderContext) -> float:
    return context.burns.burn(agent, own=context.own).usd_per_hour


def _cap_share(agent: AgentView, context: RenderContext) -> float | None:
    use = cap_use(agent, context.now, subtree=not context.own)
    return None if use is None else use.share


IDENTITY_COLUMNS = (
    TreeColumn(
        key="agent",
        title="AGENT",
        width=16,
        description="its label; for a session, its project and title",
        value=lambda agent, context: session_name(agent).casefold(),
        cell=tree_cells.label,
        left_aligned=True,
    ),
    _text_column("project", 14, "the repository or folder that it works in", _project),
    _text_column("branch", 14, "its git branch", lambda agent: agent.workplace.branch),
    _text_column("host", 10, "the host that it runs on", lambda agent: agent.host),
    _text_column("provider", 11, "the program that logs it", lambda agent: agent.provider),
    _text_column("model", 21, "the model of its latest call", tree_cells.model_of),
    TreeColumn(
        key="now",
        title="  NOW",
        width=tree_cells.NOW_WIDTH,
        description="what it is doing, and for how long",
        value=_activity_rank,
        cell=tree_cells.activity,
        left_aligned=True,
    ),
)
"""The columns on the left, which say who an agent is and what it is doing."""

FIGURE_COLUMNS = (
    _figures_column(
        key="calls",
        title="CALLS",
        width=5,
        description="finished responses",
        value=lambda figures: figures.counted_calls or figures.calls,
        cell=cells.calls,
    ),
    _figures_column(
        key="tools",
        title="TOOLS",
        width=5,
        description="tool calls",
        value=lambda figures: figures.tool_calls,
        cell=lambda figures: cells.count(figures.tool_calls),
    ),
    _figures_column(
        key="first_token",
        title="TTFT",
        width=5,
        description="median time to the first token",
        value=lambda figures: figures.first_token_p50_s,
        cell=lambda figures: cells.seconds(figures.first_token_p50_s),
    ),
    _figures_column(
        key="p50",
        title="P50",
        width=5,
        description="median latency of a call, without tool time",
        value=lambda figures: figures.latency_p50_s,
        cell=lambda figures: cells.seconds(figures.latency_p50_s),
    ),
    _figures_column(
        key="p95",
        title="P95",
        width=5,
        description="95th percentile of a call's latency",
        value=lambda figures: figures.latency_p95_s,
        cell=lambda figures: cells.seconds(figures.latency_p95_s),
    ),
    _figures_column(
        key="speed",
        title="TOK/S",
        width=5,
        description="output tokens per second of model time",
        value=lambda figures: figures.tokens_per_s,
        cell=lambda figures: cells.count(figures.tokens_per_s),
    ),
    _figures_column(
        key="input",
        title="IN",
        width=5,
        description="input tokens, cache included",
        value=lambda figures: figures.input,
        cell=lambda figures: cells.tokens(figures, "input"),
    ),
    _figures_column(
        key="output",
        title="OUT",
        width=5,
        description="output tokens, reasoning included",
        value=lambda figures: figures.output,
        cell=lambda figures: cells.tokens(figures, "output"),
    ),
    TreeColumn(
        key="spark",
        title="LAST MINUTE",
        width=tree_cells.SPARK_STEPS,
        description="tokens in each five seconds",
        value=_tokens_per_min,
        cell=tree_cells.recent_tokens,
        left_aligned=True,
    ),
    TreeColumn(
        key="burn",
        title="TOK/MIN",
        width=7,
        description="tokens in and out over the last minute",
        value=_tokens_per_min,
        cell=tree_cells.tokens_per_min,
    ),
    TreeColumn(
        key="rate",
        title="$/H",
        width=7,
        description="dollars an hour, at the last minute's rate",
        value=_usd_per_hour,
        cell=tree_cells.usd_per_hour,
    ),
    TreeColumn(
        key="context",
        title="CTX",
        width=context_cells.NUMBER_WIDTH,
        description="how full its context is; tokens, if the window is unknown",
        value=_context_fullness,
        cell=lambda row, context: context_cells.small_gauge(row.agent.context, context.settings),
        optional=True,
    ),
    TreeColumn(
        key="context_gauge",
        title="CTX",
        width=context_cells.GAUGE_WIDTH,
        description="the same, with a wider gauge",
        value=_context_fullness,
        cell=lambda row, context: context_cells.wide_gauge(row.agent.context, context.settings),
        optional=True,
    ),
    _figures_column(
        key="cost",
        title="COST",
        width=8,
        description="dollars so far",
        value=lambda figures: figures.cost_usd,
        cell=cells.dollars,
    ),
    _figures_column(
        key="think",
        title="THINK",
        width=8,
        description="the part of the cost that reasoning caused",
        value=lambda figures: figures.reasoning_cost_usd,
        cell=tree_cells.reasoning_cost,
    ),
    _figures_column(
        key="think_share",
        title="THINK%",
        width=6,
        description="reasoning's share of output tokens",
        value=tree_cells.reasoning_share,
        cell=lambda figures: cells.percent(tree_cells.reasoning_share(figures), "think"),
    ),
    _figures_column(
        key="hit",
        title="HIT",
        width=4,
        description="the share of input read from the cache",
        value=lambda figures: figures.cache_hit,
        cell=tree_cells.cache_hit,
    ),
    TreeColumn(
        key="cap",
        title="CAP",
        width=tree_cells.CAP_WIDTH,
        description="its largest response, as a share of the output cap",
        value=_cap_share,
        cell=tree_cells.cap,
    ),
    TreeColumn(
        key="gauge",
        title="CAP",
        width=tree_cells.GAUGE_WIDTH,
        description="the same, with a wider gauge",
        value=_cap_share,
        cell=tree_cells.cap_gauge,
        left_aligned=True,
    ),
)
"""The columns on the right. Those of plugins go before them, so that the cap stays at the edge."""

COLUMNS = (*IDENTITY_COLUMNS, *FIGURE_COLUMNS)

WIDE_FORMS = {"gauge": "cap", "context_gauge": "context"}
"""The columns that show another's figure with a wider gauge, each with the key of that other."""
