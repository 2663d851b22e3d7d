"""The columns of the tree. Each is one entry here; help, sorting and the config file go by this table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from treetop.api import (
    AgentView,
    Figures,
    canonical_model,
    format_percent,
    format_tokens,
    format_usd,
)
from treetop.api._text import UNKNOWN
from treetop.reports import cells
from treetop.reports.lines import Line, fit, spread
from treetop.reports.rows import RenderContext, Row

SPARK_STEPS = 12
_NOW_WIDTH = 13
_MOSTLY_THINKING = 0.85
_DOING_ORDER = ("done", "idle", "failed", "silent", "waiting", "running", "tool", "model")


@dataclass(frozen=True)
class TreeColumn:
    key: str
    title: str
    width: int
    description: str
    value: Callable[[AgentView, RenderContext], Any]
    """What rows are sorted by; None if unknown."""
    cell: Callable[[Row, RenderContext], Line]
    left: bool = False
    optional: bool = False
    """Shown only if some agent has a value."""


def _label(row: Row, scene: RenderContext) -> Line:
    agent, alert = row.agent, scene.alerts.get(row.agent.id)
    if row.folded and alert is None and scene.alerts:
        alert = next(
            (scene.alerts[each.id] for each in agent.walk() if each.id in scene.alerts), None
        )
    resting = not agent.busy and agent.activity.doing != "waiting"
    style = cells.severity_style(alert) if alert else "dim" if resting and agent.parent else ""
    marker = "▸ " if row.folded else "▾ " if agent.children else "" if row.branch else "· "
    name = [(agent.label, f"{style} bold" if agent.children or not row.branch else style)]
    # A very deep row keeps its label and loses the far end of its branch.
    return [(row.branch[-12:], "faint"), (marker, "accent"), *name]


def doing(agent: AgentView, now: float) -> Line:
    activity = agent.activity
    since = "" if activity.since is None else " " + cells.elapsed(now - activity.since)
    if activity.doing == "model":
        return [("model", "model"), (since, "")]
    if activity.doing == "tool":
        return [((activity.tool or "tool").lower().rpartition("__")[2], "tool"), (since, "")]
    if (
        not agent.busy
        and agent.calls
        and agent.calls[-1].truncated
        and agent.calls[-1].event.is_single
    ):
        return [("cut off", "critical")]
    styles = {"running": "model", "done": "good", "failed": "critical", "silent": "warning"}
    # Minutes, so that a screen of stalled agents is not repainted every second.
    age = (
        f" {cells.elapsed(max(600, now - activity.since))}"
        if activity.since and now - activity.since >= 600
        else ""
    )
    return [
        (activity.doing, styles.get(activity.doing, "dim")),
        (age * (activity.doing == "silent"), "dim"),
    ]


def _now(row: Row, scene: RenderContext) -> Line:
    alert = scene.alerts.get(row.agent.id)
    glyph, what = cells.alert_glyph(alert) if alert else [(" ", "")], doing(row.agent, scene.now)
    return spread([*glyph, (" ", ""), *what[:1]], what[1:], _NOW_WIDTH)


def cap_use(agent: AgentView, now: float, *, deep: bool = False) -> tuple[float, str] | None:
    """The largest share of a cap, finished or in flight, and its mark."""
    figures = agent.total if deep else agent.own
    uses = (
        [] if figures.peak_share is None else [(figures.peak_share, "≥" * bool(figures.unsettled))]
    )
    for each in agent.walk() if deep and agent.busy else [agent]:
        for flight in each.flights:
            progress, cap = flight.progress(now // 1), flight.call.terms.cap
            if progress is not None and cap is not None:
                share = progress.tokens / cap.tokens
                uses.append(
                    (share, "") if progress.basis == "reported" else (min(share, 0.99), "~")
                )
    return max(uses, default=None)


def _cap(row: Row, scene: RenderContext, gauge: int = 2) -> Line:
    """An open parent shows its own responses, since its children's rows show theirs."""
    use = cap_use(row.agent, scene.now, deep=not scene.own and (row.folded or not row.agent.calls))
    if use is None:
        return fit(cells.figure(UNKNOWN), gauge + 5, right=True)
    share, mark, style = min(use[0], 9.99), use[1], cells.cap_style(use[0], scene.settings)
    number = [(mark + format_percent(share), "" if style == "good" else f"{style} bold")]
    faint = " fade45" * (share < 0.2)
    meter = (
        [(" " + cells.level(max(share, 0.01)), style + faint)]
        if gauge == 2
        else cells.bar(share, gauge, style)
    )
    return [*meter, *fit(number, 5, right=True)]


def _burn(row: Row, scene: RenderContext) -> Line:
    figures, burn = scene.figures(row.agent), scene.meter.burn(row.agent, own=scene.own)
    if figures.input is None and figures.output is None:
        return cells.figure(UNKNOWN)
    return cells.figure(format_tokens(burn.tokens_per_min))


def _rate(row: Row, scene: RenderContext) -> Line:
    figures, usd = scene.figures(row.agent), scene.meter.burn(row.agent, own=scene.own).usd_per_hour
    return cells.figure(
        UNKNOWN
        if figures.cost_usd is None
        else figures.mark("cost_usd") * bool(usd) + format_usd(usd)
    )


def think_share(figures: Figures) -> float | None:
    return (
        figures.reasoning / figures.output
        if figures.reasoning is not None and figures.output
        else None
    )


def _think(figures: Figures) -> Line:
    return cells.dollars(
        figures,
        "reasoning_cost_usd",
        "think" + " bold" * ((think_share(figures) or 0) >= _MOSTLY_THINKING),
    )


def _hit(figures: Figures) -> Line:
    cold = figures.cache_hit is not None and figures.cache_hit < 0.2 and (figures.calls or 0) > 2
    return cells.percent(figures.cache_hit, "warning" if cold else "cache")


def model_of(agent: AgentView) -> str | None:
    return next(
        (canonical_model(call.terms.model) for call in reversed(agent.calls) if call.terms.model),
        None,
    )


def _of_figures(
    key: str,
    title: str,
    width: int,
    description: str,
    value: Callable[[Figures], Any],
    cell: Callable[[Figures], Line],
) -> TreeColumn:
    return TreeColumn(
        key,
        title,
        width,
        description,
        lambda agent, scene: value(scene.figures(agent)),
        lambda row, scene: cell(scene.figures(row.agent)),
    )


def _plain(
    key: str, title: str, width: int, description: str, name: str, cell: Callable[[Any], Line]
) -> TreeColumn:
    return _of_figures(
        key, title, width, description, lambda f: getattr(f, name), lambda f: cell(getattr(f, name))
    )


def _of_text(
    key: str, width: int, description: str, value: Callable[[AgentView], str | None]
) -> TreeColumn:
    def cell(row: Row, scene: RenderContext) -> Line:
        return [(value(row.agent) or "", "dim")]

    return TreeColumn(
        key,
        key.upper(),
        width,
        description,
        lambda agent, _: value(agent),
        cell,
        left=True,
        optional=True,
    )


def _burn_of(agent: AgentView, scene: RenderContext) -> float:
    return scene.meter.burn(agent, own=scene.own).tokens_per_min


def _cap_of(agent: AgentView, scene: RenderContext) -> float | None:
    use = cap_use(agent, scene.now, deep=not scene.own)
    return use and use[0]


COLUMNS = (
    TreeColumn(
        "agent",
        "AGENT",
        16,
        "its label",
        lambda agent, _: agent.label.casefold(),
        _label,
        left=True,
    ),
    _of_text("host", 10, "the host that it runs on", lambda agent: agent.host),
    _of_text("provider", 11, "the program that logs it", lambda agent: agent.provider),
    _of_text("model", 21, "the model of its latest call", model_of),
    TreeColumn(
        "now",
        "  NOW",
        _NOW_WIDTH,
        "what it is doing, and for how long",
        lambda agent, scene: (
            _DOING_ORDER.index(agent.activity.doing),
            -(agent.activity.since or 0),
        ),
        _now,
        left=True,
    ),
    _plain("calls", "CALLS", 5, "finished responses", "calls", cells.count),
    _plain("tools", "TOOLS", 5, "tool calls", "tool_calls", cells.count),
    _plain(
        "first_token",
        "TTFT",
        5,
        "median time to the first token",
        "first_token_p50_s",
        cells.seconds,
    ),
    _plain(
        "p50",
        "P50",
        5,
        "median latency of a call, without tool time",
        "latency_p50_s",
        cells.seconds,
    ),
    _plain("p95", "P95", 5, "95th percentile of that latency", "latency_p95_s", cells.seconds),
    _plain(
        "speed", "TOK/S", 5, "output tokens per second of model time", "tokens_per_s", cells.count
    ),
    _of_figures(
        "input",
        "IN",
        5,
        "input tokens, cache included",
        lambda f: f.input,
        lambda f: cells.tokens(f, "input"),
    ),
    _of_figures(
        "output",
        "OUT",
        5,
        "output tokens, reasoning included",
        lambda f: f.output,
        lambda f: cells.tokens(f, "output"),
    ),
    TreeColumn(
        "spark",
        "LAST MINUTE",
        SPARK_STEPS,
        "tokens in each five seconds",
        _burn_of,
        lambda row, scene: cells.sparkline(
            scene.meter.history(row.agent, SPARK_STEPS, own=scene.own), "accent fade30"
        ),
        left=True,
    ),
    TreeColumn("burn", "TOK/MIN", 7, "tokens in and out over the last minute", _burn_of, _burn),
    TreeColumn(
        "rate",
        "$/H",
        7,
        "dollars an hour, at the last minute's rate",
        lambda agent, scene: scene.meter.burn(agent, own=scene.own).usd_per_hour,
        _rate,
    ),
    _of_figures("cost", "COST", 8, "dollars so far", lambda f: f.cost_usd, cells.dollars),
    _of_figures(
        "think",
        "THINK",
        8,
        "the part of the cost that reasoning caused",
        lambda f: f.reasoning_cost_usd,
        _think,
    ),
    _of_figures(
        "think_share",
        "THINK%",
        6,
        "reasoning's share of output tokens",
        think_share,
        lambda f: cells.percent(think_share(f), "think"),
    ),
    _of_figures(
        "hit", "HIT", 4, "the share of input read from the cache", lambda f: f.cache_hit, _hit
    ),
    TreeColumn(
        "cap", "CAP", 7, "its largest response, as a share of the output cap", _cap_of, _cap
    ),
    TreeColumn(
        "gauge",
        "CAP",
        15,
        "the same, with a wider gauge",
        _cap_of,
        lambda row, scene: _cap(row, scene, 10),
        left=True,
    ),
)
