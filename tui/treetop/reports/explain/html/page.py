"""Chooses what the page shows, and fills its template.

The template escapes every value, so text from logs stays text. Each list has a limit, so the size
of the page does not follow the size of the logs.
"""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from heapq import nlargest
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from treetop.api import (
    AgentView,
    Figures,
    format_count,
    format_percent,
    format_seconds,
    format_usd,
    printable,
)
from treetop.history.days import calls_in, figures_of
from treetop.history.questions import Period
from treetop.reports import cells
from treetop.reports.costs import cache_saved_text
from treetop.reports.explain.findings import Explanation
from treetop.reports.explain.html.charts import cause_bar, causes, day_chart, percent_of
from treetop.reports.explain.html.lanes import PHASE_NAMES, run_chart
from treetop.reports.explain.text import share_of_total
from treetop.reports.lines import local_time, plain
from treetop.reports.scope import Scope

MOST_TIMELINES = 5
"""The page needs the full views of this many of the dearest trees."""

_MOST_FINDINGS = 30
_MOST_TREES = 15
_MOST_AGENTS = 10
_MOST_NOTES = 20
_LONGEST_TEXT = 1000
_LONGEST_LABEL = 100


class AgentCost(NamedTuple):
    """What one agent spent in the period, without its descendants."""

    agent: AgentView
    tree: AgentView
    figures: Figures


def explanation_page(
    explanation: Explanation, trees: Sequence[AgentView], scope: Scope, now: float
) -> str:
    """Return the page. `trees` are the full views of the dearest trees, in any order."""
    views = {tree.id: tree for tree in trees}
    drawn = [cost for cost in explanation.trees[:MOST_TIMELINES] if cost.id in views]
    findings = explanation.findings[:_MOST_FINDINGS]
    agents = _agent_costs([views[cost.id] for cost in drawn], scope.period)
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    template = _environment().get_template("page.html.jinja")
    return template.render(
        style=Markup(style),
        style_hash=b64encode(sha256(style.encode()).digest()).decode(),
        now=now,
        how_to_widen=scope.how_to_widen(),
        explanation=explanation,
        totals=explanation.totals,
        findings=findings,
        causes=causes(explanation.totals),
        days=day_chart(explanation.days),
        trees=explanation.trees[:_MOST_TREES],
        agents=nlargest(_MOST_AGENTS, agents, key=lambda each: each.figures.cost_usd or 0),
        agent_count=len(agents),
        runs=[(cost, run_chart(views[cost.id], findings, now)) for cost in drawn],
        notes=explanation.notes[:_MOST_NOTES],
        phase_names=PHASE_NAMES,
    )


def _agent_costs(trees: Sequence[AgentView], period: Period) -> list[AgentCost]:
    """Return the agents that made a call in the period."""
    costs = []
    for tree in trees:
        for agent in tree.walk():
            calls = calls_in(period, agent)
            if calls:
                costs.append(AgentCost(agent, tree, figures_of(agent, calls)))
    return costs


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        finalize=_tidied,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        cache_saved=cache_saved_text,
        calls=lambda figures: plain(cells.calls(figures)),
        cause_bar=cause_bar,
        cost=lambda figures: plain(cells.dollars(figures)),
        count=lambda number: plain(cells.count(number)),
        format_count=format_count,
        label=lambda text: _cut(text, _LONGEST_LABEL),
        local_time=local_time,
        percent=format_percent,
        percent_of=percent_of,
        seconds=format_seconds,
        share_of_total=share_of_total,
        tokens=lambda figures, measure: plain(cells.tokens(figures, measure)),
        usd=format_usd,
    )
    return environment


def _tidied(value: object) -> object:
    """Limit a text's length, and drop what escaping leaves in, such as direction overrides."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return _cut(printable(value), _LONGEST_TEXT)
    return value


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
