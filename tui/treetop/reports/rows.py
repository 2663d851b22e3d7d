"""The tree as a list of rows: folded, filtered and sorted."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from treetop.api import AgentView, Alert, AlertSettings, Figures
from treetop.model.alert_evaluator import SEVERITY_RANK
from treetop.reports.burn_cache import BurnCache


@dataclass
class RenderContext:
    """What a cell needs to know besides its agent."""

    meter: BurnCache
    settings: AlertSettings
    alerts: Mapping[str, Alert] = field(default_factory=dict)
    """The worst alert of each agent."""
    own: bool = False
    """Whether a parent's row shows only its own share."""

    @property
    def now(self) -> float:
        return self.meter.now

    def figures(self, agent: AgentView) -> Figures:
        return agent.own if self.own else agent.total


class Row(NamedTuple):
    agent: AgentView
    branch: str
    """The lines of the tree, to the left of its label."""
    folded: bool


def worst_alerts(alerts: Iterable[Alert]) -> dict[str, Alert]:
    ranked = sorted(
        alerts, key=lambda alert: (SEVERITY_RANK.get(alert.severity, 1), alert.kind == "truncated")
    )
    return {alert.agent: alert for alert in ranked}


def matches(agent: AgentView, words: Sequence[str]) -> bool:
    known = (agent.label, agent.id, agent.provider, agent.host, agent.state, agent.activity.doing)
    text = " ".join(filter(None, (*known, *agent.own.models, *(agent.event.tags or ())))).casefold()
    return all(word in text for word in words)


def flatten(
    trees: Sequence[AgentView],
    *,
    is_folded: Callable[[AgentView], bool] = lambda agent: False,
    query: str = "",
    sort_key: Callable[[AgentView], Any] | None = None,
    descending: bool = True,
) -> list[Row]:
    """A filter shows what matches with its ancestors, folded or not. Unknown values sort last."""
    kept = _matching(trees, query.casefold().split()) if query.strip() else None
    rows: list[Row] = []

    def add(agents: Sequence[AgentView], indent: str | None) -> None:
        shown = list(agents) if kept is None else [agent for agent in agents if agent.id in kept]
        if sort_key is not None:
            keys = {agent: sort_key(agent) for agent in shown}
            known = sorted(
                (agent for agent in shown if keys[agent] is not None),
                key=keys.__getitem__,
                reverse=descending,
            )
            shown = known + [agent for agent in shown if keys[agent] is None]
        branches = ("", "") if indent is None else (indent + "├ ", indent + "└ ")
        for agent in shown:
            last = agent is shown[-1]
            folded = bool(agent.children) and kept is None and is_folded(agent)
            rows.append(Row(agent, branches[last], folded))
            if agent.children and not folded:
                add(agent.children, "" if indent is None else indent + ("  " if last else "│ "))

    add(trees, None)
    return rows


def _matching(agents: Sequence[AgentView], words: Sequence[str]) -> set[str]:
    kept: set[str] = set()
    for agent in agents:
        below = _matching(agent.children, words)
        if below or matches(agent, words):
            kept |= below | {agent.id}
    return kept
