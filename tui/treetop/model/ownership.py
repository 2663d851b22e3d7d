"""Decides whose a call or tool is, when sources name different agents for it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import inf
from typing import Any, NamedTuple

from treetop.api import Agent, Call, Tool
from treetop.model.merge import FILE_FIRST
from treetop.model.table import Entry, Table


class _Dispute(NamedTuple):
    """The agents that sources name for one call or tool."""

    winner: str
    losers: frozenset[str]


class Ownership:
    """Owns the disputes between agents, and the redirects that follow from them.

    A provisional agent is one source's guess at who made some calls. Once it has lost calls to a
    real agent, all its other calls are redirected there too. Only the reader thread calls this.
    """

    def __init__(self, agents: Table[Agent]) -> None:
        self._agents = agents
        self.disputes: dict[Entry[Any], _Dispute] = {}
        self.redirects: dict[str, str] = {}
        self._entries_by_claimant: dict[str, set[Entry[Any]]] = {}
        # For each agent, how many calls and tools it has lost to each other agent.
        self._losses: dict[str, Counter[str]] = {}
        self._changed_losers: set[str] = set()

    def choose_owner(self, entry: Entry[Any], parts: Sequence[Call | Tool]) -> str | None:
        """Return the agent that the most trusted part names, and record any dispute over it."""
        self._close_dispute(entry)
        claims = [(self._rank(part, part.agent), part.agent) for part in parts if part.agent]
        if not claims:
            return None
        _, winner = min(claims)
        losers = frozenset(agent for _, agent in claims if agent != winner)
        if losers:
            self._open_dispute(entry, _Dispute(winner, losers))
        return winner

    def disputed_by(self, agent: str) -> Iterable[Entry[Any]]:
        """Return the entries that both this agent and another lay claim to."""
        return self._entries_by_claimant.get(agent, ())

    def take_losers(self) -> dict[str, bool]:
        """For each agent whose losses have changed since the last time, return if it has any."""
        losers = {agent: agent in self._losses for agent in sorted(self._changed_losers)}
        self._changed_losers.clear()
        return losers

    def revise_redirect(self, agent: str) -> list[str]:
        """Point a provisional agent at the real one that has won most of its calls.

        If that changes its redirect, return the agents that hold the calls which must move.
        """
        previous = self.redirects.pop(agent, None)
        target = self._redirect_target(agent)
        if target is not None:
            self.redirects[agent] = target
        if target == previous:
            return []
        return [previous or agent]

    def _redirect_target(self, agent: str) -> str | None:
        if agent not in self._losses or not self._is_provisional(agent):
            return None
        losses = self._losses[agent]
        real_winners = [winner for winner in sorted(losses) if not self._is_provisional(winner)]
        return max(real_winners, key=lambda winner: losses[winner], default=None)

    def _open_dispute(self, entry: Entry[Any], dispute: _Dispute) -> None:
        self.disputes[entry] = dispute
        for agent in (dispute.winner, *dispute.losers):
            self._entries_by_claimant.setdefault(agent, set()).add(entry)
        for loser in dispute.losers:
            self._losses.setdefault(loser, Counter())[dispute.winner] += 1
        self._changed_losers |= dispute.losers

    def _close_dispute(self, entry: Entry[Any]) -> None:
        dispute = self.disputes.pop(entry, None)
        if dispute is None:
            return
        for agent in (dispute.winner, *dispute.losers):
            self._entries_by_claimant[agent].discard(entry)
            if not self._entries_by_claimant[agent]:
                del self._entries_by_claimant[agent]
        for loser in dispute.losers:
            self._losses[loser] -= Counter([dispute.winner])
            if not self._losses[loser]:
                del self._losses[loser]
        self._changed_losers |= dispute.losers

    def _rank(self, part: Call | Tool, agent: str) -> tuple[bool, bool, int, float]:
        """How far a source is trusted on whose call or tool this is. Lower is better."""
        provisional, started = dispute_rank(self._agent(agent))
        return not part.claim, provisional, FILE_FIRST[part.origin], started

    def _is_provisional(self, name: str) -> bool:
        agent = self._agent(name)
        return agent is not None and bool(agent.provisional)

    def _agent(self, name: str) -> Agent | None:
        entry = self._agents.get(name)
        return entry.shown if entry is not None else None


def dispute_rank(agent: Agent | None) -> tuple[bool, float]:
    """Return what decides an agent's disputes: whether it is provisional, and when it started."""
    if agent is None:
        return False, inf
    return bool(agent.provisional), inf if agent.started is None else agent.started
