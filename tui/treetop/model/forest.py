"""Keeps a view of every agent, and rebuilds only those that changed and their ancestors."""

from collections.abc import Collection, Iterable
from math import inf
from typing import NamedTuple

from treetop.api import Agent, AgentView, Call, Event, Problem
from treetop.model import pricing, views
from treetop.model.agent_ids import AgentIds
from treetop.model.catalogue import Catalogue
from treetop.model.changes import Delta
from treetop.model.inheritance import NOTHING, inherit
from treetop.model.ledger import Ledger
from treetop.model.misplaced import Misplaced, misplacement_problems
from treetop.model.nodes import Node, Nodes
from treetop.model.speeds import Speeds
from treetop.model.window import has_left_window


class _Write(NamedTuple):
    """Where and when an agent was last written about."""

    provider: str
    host: str | None
    at: float


class Forest:
    """The model's front door: events go in, and trees of views come out.

    It owns the ledger, which counts each call once, and the nodes, which hold each agent's sums.
    It does no I/O and is given the time. Only the reader thread calls it.
    """

    def __init__(self, catalogue: Catalogue, stall_s: float) -> None:
        self._catalogue = catalogue
        self._stall_s = stall_s
        self._ledger = Ledger()
        self._nodes = Nodes()
        self._ids = AgentIds()
        self._speeds = Speeds(catalogue)
        self._writes: dict[str, _Write] = {}
        self._stale: set[Node] = set()
        # When each agent at work falls silent. None does before `_next_expiry`.
        self._expiry: dict[Node, float] = {}
        self._next_expiry = inf

    def apply(
        self,
        source: str,
        events: list[Event],
        *,
        provider: str,
        written_at: float,
        host: str | None = None,
    ) -> set[str]:
        """Take in events written no later than `written_at`. Returns the agents that they name."""
        self._ledger.apply(source, events)
        named = {event.id if isinstance(event, Agent) else event.agent for event in events}
        agents = {name for name in named if name is not None}
        self._writes.update(dict.fromkeys(agents, _Write(provider, host, written_at)))
        return agents

    def drop_source(self, source: str) -> None:
        """Take back all that a source has said."""
        self._ledger.drop_source(source)

    def knows_apart_from(self, key: str, sources: Collection[str]) -> bool:
        """Whether an agent would be there without these sources, as of the last `trees`."""
        node = self._nodes.by_key.get(key)
        if node is None:
            return False
        if node.calls.views or node.tools.shown or node.children:
            return True
        return any(source not in sources for source in self._ledger.sources_of(key))

    def sources_of(self, agent: AgentView) -> set[str]:
        """Return the sources of the agent itself, and of its latest call and tool."""
        sources = set(self._ledger.sources_of(agent.event.id))
        if agent.calls:
            sources.update(self._ledger.sources_of_work(agent.calls[-1].event))
        if agent.tools:
            sources.update(self._ledger.sources_of_work(agent.tools[-1]))
        return sources

    def note_wake(self, at: float) -> None:
        """This machine has just woken up. The silence of its agents begins again from `at`."""
        for node in self._expiry:
            if node.host is None:
                node.woke_at = at
                self._stale.add(node)

    def forget_before(self, cutoff: float) -> tuple[set[str], set[str]]:
        """Let go of the trees last active before `cutoff`. Returns their agents and sources.

        A tree whose session is alive stays, however old it is.
        """
        old_roots = [root for root in self._nodes.roots if _ended_before(root, cutoff)]
        agents = {node.key for root in old_roots for node in root.walk()}
        if not agents:
            return set(), set()
        for key in agents:
            self._ids.retire(key)
        return agents, self._ledger.forget(agents)

    def problems(self) -> list[Problem]:
        """Return one problem for each reason why agents do not hang where their logs say."""
        return misplacement_problems(self.misplaced())

    def misplaced(self) -> tuple[Misplaced, ...]:
        """Return the agents that do not hang where their logs say."""
        causes = self._nodes.misplaced.items()
        return tuple(Misplaced(key, self._nodes.by_key[key].id, cause) for key, cause in causes)

    def trees(self, now: float) -> tuple[AgentView, ...]:
        """Return all trees as of `now`, oldest first: the same tuple, if nothing has changed."""
        self._catch_up()
        self._expire(now)
        # An id depends on the rebuilt subtree, so an agent whose id changes takes a second round.
        while self._stale:
            self._rebuild_stale(now)
            self._update_ids()
        return self._nodes.root_rows.views()

    def _catch_up(self) -> None:
        """Bring the nodes up to date with the ledger, and mark those that must be rebuilt."""
        changes = self._ledger.settle()
        calls = {self._nodes.get(key): delta for key, delta in changes.calls.items()}
        for key, delta in changes.tools.items():
            node = self._nodes.get(key)
            node.tools.update(delta)
            self._mark_stats_stale([node])
        self._update_agents(changes.agents)
        for key, lost_calls in changes.lost_calls.items():
            node = self._nodes.get(key)
            node.lost_calls = lost_calls
            self._stale.add(node)
        self._note_writes()
        self._update_calls(calls)
        self._hand_down(self._stale)

    def _hand_down(self, changed: Iterable[Node]) -> None:
        """Bring what these nodes inherit up to date, and what their descendants do in turn."""
        pending = sorted(changed, key=lambda node: node.depth, reverse=True)
        while pending:
            node = pending.pop()
            inheritance = inherit(node.agent, node.parent.inheritance if node.parent else NOTHING)
            if inheritance != node.inheritance:
                node.inheritance = inheritance
                self._stale.add(node)
                pending += node.children

    def _update_agents(self, agents: dict[str, Agent | None]) -> None:
        moved = []
        for key, agent in agents.items():
            node = self._nodes.get(key)
            if _is_partial(node.agent) != _is_partial(agent):
                node.stats = None
            wanted_before = node.wanted_parent
            node.agent = agent
            if node.wanted_parent != wanted_before:
                moved.append(node)
            self._stale.add(node)
        self._nodes.relink(moved)

    def _note_writes(self) -> None:
        for key, write in self._writes.items():
            if (node := self._nodes.by_key.get(key)) is not None:
                node.provider = node.provider or write.provider
                node.host = node.host or write.host
                node.last_write_at = max(node.last_write_at, write.at)
                self._stale.add(node)
        self._writes.clear()

    def _update_calls(self, deltas: dict[Node, Delta[Call]]) -> None:
        placed, former_parents = self._nodes.take_moves()
        self._stale |= placed | former_parents
        newcomers = pricing.join_trees(placed, self._catalogue)
        self._mark_stats_stale(pricing.update_calls(deltas, newcomers, former_parents))
        speeds_changed = False
        for delta in deltas.values():
            speeds_changed |= self._speeds.learn(delta.removed.values(), delta.added.values())
        if speeds_changed:
            self._stale.update(node for node in self._expiry if node.calls.in_flight)

    def _mark_stats_stale(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            node.stats = None
            self._stale.add(node)

    def _expire(self, now: float) -> None:
        """Mark the agents that have fallen silent."""
        if now < self._next_expiry:
            return
        self._stale.update(node for node, at in self._expiry.items() if at <= now)
        self._next_expiry = min((at for at in self._expiry.values() if at > now), default=inf)

    def _rebuild_stale(self, now: float) -> None:
        """Rebuild the stale nodes and their ancestors, children first."""
        pending: set[Node] = set()
        for stale in self._stale:
            node: Node | None = stale
            while node is not None and node not in pending:
                pending.add(node)
                node = node.parent
        self._stale = set()
        for each in sorted(pending, key=lambda node: node.depth, reverse=True):
            self._rebuild(each, now)

    def _rebuild(self, node: Node, now: float) -> None:
        self._expiry.pop(node, None)
        if views.should_hide(node):
            self._hide(node)
            return
        row, expires_at = views.build_row(node, self._speeds, now, self._stall_s)
        if row is not node.row:
            self._nodes.set_row(node, row)
        self._ids.claim(node.key, row.first_logged)
        if expires_at < inf:
            self._expiry[node] = expires_at
            self._next_expiry = min(self._next_expiry, expires_at)

    def _hide(self, node: Node) -> None:
        self._nodes.set_row(node, None)
        self._ids.release(node.key)
        if not (node.agent or node.tools.shown or node.children or node.lost_calls):
            self._nodes.remove(node)

    def _update_ids(self) -> None:
        for key, agent_id in self._ids.take_affected().items():
            node = self._nodes.by_key[key]
            if node.id != agent_id:
                node.id = agent_id
                # The children's views name their parent.
                self._stale.update((node, *node.children))


def _is_partial(agent: Agent | None) -> bool:
    return agent is not None and bool(agent.partial)


def _ended_before(root: Node, cutoff: float) -> bool:
    return root.row is not None and has_left_window(root.row.view, cutoff)
