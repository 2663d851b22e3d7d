"""Turns trees of agents into a list of rows, folded, filtered and sorted."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from treetop.api import AgentView, Alert, AlertSettings, Figures
from treetop.model.alert_list import SEVERITY_RANK
from treetop.reports.burn_cache import BurnCache

SortKey = Callable[[AgentView], Any]
"""Gives the value that an agent is sorted by, or None if that is unknown."""


@dataclass
class RenderContext:
    """What a cell needs to know besides its agent. It belongs to the thread that draws."""

    burns: BurnCache
    settings: AlertSettings
    alerts: Mapping[str, Alert] = field(default_factory=dict)
    """The worst alert of each agent, by the agent's id."""
    own: bool = False
    """Whether a parent's row shows only its own share, without its descendants'."""
    with_summaries: bool = False
    """Whether a row shows the command or file of its tool, which is private."""
    deleted_trees: frozenset[str] = frozenset()
    """The ids of the roots that have lost a log since they were read."""

    @property
    def now(self) -> float:
        return self.burns.now

    def figures(self, agent: AgentView) -> Figures:
        """Return the figures that the agent's row shows."""
        return agent.own if self.own else agent.total


class Row(NamedTuple):
    """An agent at its place in the list."""

    agent: AgentView
    branch: str
    """The lines of the tree to the left of its label. A root has none."""
    folded: bool
    """Whether it has children that are hidden."""
    siblings: Sequence[AgentView] = ()
    """All children of its parent, itself included, whatever the filter. For a root, all roots."""


def worst_alerts(alerts: Iterable[Alert]) -> dict[str, Alert]:
    """Return each agent's most severe alert. Among equals, a truncation wins."""

    def badness(alert: Alert) -> tuple[int, bool]:
        return SEVERITY_RANK.get(alert.severity, 1), alert.kind == "truncated"

    return {alert.agent: alert for alert in sorted(alerts, key=badness)}


def flatten(
    trees: Sequence[AgentView],
    *,
    is_folded: Callable[[AgentView], bool] = lambda agent: False,
    kept_ids: Container[str] | None = None,
    sort_key: SortKey | None = None,
    descending: bool = True,
) -> list[Row]:
    """List the agents, each parent before its children, with siblings sorted by `sort_key`.

    With `kept_ids`, only those agents are listed, and none of them is folded.
    """
    rows: list[Row] = []

    def visible(agents: Sequence[AgentView]) -> Sequence[AgentView]:
        if kept_ids is not None:
            agents = [agent for agent in agents if agent.id in kept_ids]
        return _sorted(agents, sort_key, descending)

    # A recursive inner function would be a cycle, which keeps old rows until a full collection.
    pending = [(tree, trees, "", "") for tree in reversed(visible(trees))]
    while pending:
        agent, siblings, branch, indent = pending.pop()
        folded = bool(agent.children) and kept_ids is None and is_folded(agent)
        rows.append(Row(agent, branch, folded, siblings))
        if folded or not agent.children:
            continue
        child_branch = indent + "└ "
        child_indent = indent + "  "
        middle_branch = indent + "├ "
        middle_indent = indent + "│ "
        for child in reversed(visible(agent.children)):
            pending.append((child, agent.children, child_branch, child_indent))
            child_branch = middle_branch
            child_indent = middle_indent
    return rows


def _sorted(
    agents: Sequence[AgentView], sort_key: SortKey | None, descending: bool
) -> Sequence[AgentView]:
    """Sort the agents. Those whose value is unknown come last in either direction."""
    if sort_key is None:
        return agents
    values = {agent: sort_key(agent) for agent in agents}
    known = [agent for agent in agents if values[agent] is not None]
    unknown = [agent for agent in agents if values[agent] is None]
    return sorted(known, key=values.__getitem__, reverse=descending) + unknown
