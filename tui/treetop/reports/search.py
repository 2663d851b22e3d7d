"""Finds the agents that match a filter."""

from collections.abc import Sequence

from treetop.api import AgentView
from treetop.reports.doing import is_detached


class AgentSearch:
    """Owns the text that each agent was last searched by. Only the drawing thread calls it.

    Putting those texts together is most of the work, so they are kept from one key to the next.
    """

    def __init__(self) -> None:
        self._texts: dict[AgentView, str] = {}

    def ids_to_keep(self, trees: Sequence[AgentView], query: str) -> set[str] | None:
        """Return the ids of the agents that match all the query's words, and of their ancestors.

        A query with no words filters nothing, and gives None.
        """
        words = query.casefold().split()
        known = self._texts
        self._texts = {}
        if not words:
            return None
        kept: set[str] = set()

        def keep_matches(agents: Sequence[AgentView]) -> bool:
            count_before = len(kept)
            for agent in agents:
                text = known.get(agent) or _text_of(agent)
                self._texts[agent] = text
                has_match_below = agent.children and keep_matches(agent.children)
                if has_match_below or all(map(text.__contains__, words)):
                    kept.add(agent.id)
            return len(kept) > count_before

        keep_matches(trees)
        return kept


def _text_of(agent: AgentView) -> str:
    names = [agent.label, agent.id, agent.provider, agent.host, agent.state, agent.activity.doing]
    names += [agent.activity.waiting_for, agent.activity.error]
    names += [agent.workplace.project, agent.workplace.branch]
    if agent.activity.died:
        names.append("died")
    if is_detached(agent):
        names.append("detached")
    names += agent.own.models
    names += agent.event.tags or ()
    return " ".join(filter(None, names)).casefold()
