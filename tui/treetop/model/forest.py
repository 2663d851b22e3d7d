"""Keeps a view of every agent, rebuilding only those that changed and their ancestors."""

from collections.abc import Iterable
from math import inf

from treetop.api import Agent, AgentView, Call, Event, Figures, Problem, printable
from treetop.model import activity
from treetop.model.catalogue import Catalogue
from treetop.model.ledger import Ledger
from treetop.model.nodes import Node, Nodes
from treetop.model.own import assess
from treetop.model.terms import Speeds, TreeTerms, gather_evidence


class Forest:
    def __init__(self, catalogue: Catalogue, stall_s: float) -> None:
        self._catalogue, self._stall_s = catalogue, stall_s
        self._ledger, self._nodes, self._speeds = Ledger(), Nodes(), Speeds(catalogue)
        self._heard: dict[str, tuple[str, str | None, float]] = {}
        self._stale: set[Node] = set()
        self._expiry: dict[Node, float] = {}
        self._trees: tuple[AgentView, ...] = ()

    def apply(
        self,
        source: str,
        events: list[Event],
        *,
        provider: str,
        written_at: float,
        host: str | None = None,
    ) -> set[str]:
        """Take in events that were written no later than `written_at`. Returns the agents that they name."""
        self._ledger.apply(source, events)
        named = {event.id if isinstance(event, Agent) else event.agent for event in events}
        agents = {name for name in named if name is not None}
        self._heard.update(dict.fromkeys(agents, (provider, host, written_at)))
        return agents

    def drop_source(self, source: str) -> None:
        self._ledger.drop_source(source)

    def forget_before(self, cutoff: float) -> tuple[set[str], set[str]]:
        """Let go of the trees last active before `cutoff`. Returns their agents and their sources."""
        roots = [root for root in self._nodes.roots if root.view and _is_over(root.view, cutoff)]
        agents = {node.key for root in roots for node in root.walk()}
        return agents, self._ledger.forget(agents) if agents else set()

    def problems(self) -> list[Problem]:
        by_cause: dict[str, list[str]] = {}
        for key, cause in sorted(self._nodes.misplaced.items()):
            by_cause.setdefault(cause, []).append(self._nodes.by_key[key].name)
        return [
            Problem(f"agent {names[0]} {cause}", count=len(names))
            for cause, names in by_cause.items()
        ]

    def trees(self, now: float) -> tuple[AgentView, ...]:
        """All trees as of `now`, oldest first. The same tuple, if nothing has changed."""
        self._catch_up()
        self._stale.update(node for node, expires_at in self._expiry.items() if expires_at <= now)
        if not self._stale:
            return self._trees
        pending: set[Node] = set()
        for changed in self._stale:
            node: Node | None = changed
            while node is not None and node not in pending:
                pending.add(node)
                node = node.parent
        self._stale = set()
        for each in sorted(pending, key=lambda node: -node.depth):
            self._rebuild(each, now)
        self._trees = _in_order(root.view for root in self._nodes.roots)
        return self._trees

    def _catch_up(self) -> None:
        changes, get = self._ledger.settle(), self._nodes.get
        spent: set[Node] = set()
        for moves, held in ((changes.calls, "calls"), (changes.tools, "tools")):
            for before, after in moves:
                if before is not None:
                    node = get(before.agent or "")
                    if getattr(node, held).get(before.id) is before:
                        del getattr(node, held)[before.id]
                    spent.add(node)
                if after is not None:
                    node = get(after.agent or "")
                    getattr(node, held)[after.id] = after
                    spent.add(node)
        moved = self._revise_agents(changes.agents, spent)
        for key, ceded in changes.ceded.items():
            get(key).ceded = ceded
            self._stale.add(get(key))
        heard, self._heard = self._heard, {}
        for key, (provider, host, written_at) in heard.items():
            if (known := self._nodes.by_key.get(key)) is not None:
                known.provider, known.host = known.provider or provider, known.host or host
                known.heard_at = max(known.heard_at, written_at)
                self._stale.add(known)
        self._reassess(spent, self._nodes.relink(moved))

    def _revise_agents(self, agents: dict[str, Agent | None], spent: set[Node]) -> list[Node]:
        """Returns the nodes that name a new parent."""
        moved = []
        for key, agent in agents.items():
            node = self._nodes.get(key)
            before, wanted, node.agent = node.agent, node.wanted_parent, agent
            if node.wanted_parent != wanted:
                moved.append(node)
            if bool(before and before.partial) != bool(agent and agent.partial):
                spent.add(node)
            self._stale.add(node)
        return moved

    def _reassess(self, spent: set[Node], relinked: set[Node]) -> None:
        """Mark the nodes whose figures are out of date, also through what their tree has learned of caps."""
        learning = {node.root for node in relinked}
        speeds_changed = False
        for node in spent:
            evidence = gather_evidence(node.calls.values())
            if evidence != node.evidence:
                speeds_changed |= self._speeds.revise(node.evidence, evidence)
                node.evidence = evidence
                learning.add(node.root)
        for node in relinked:
            if node.view is not None and node.view.parent != (node.parent and node.parent.name):
                spent.update(node.walk())  # it has joined another tree
        for root in learning:
            if self._terms(root).learn(each for node in root.walk() for each in node.evidence):
                spent.update(root.walk())
        for node in spent:
            node.own = None
        self._stale |= spent | relinked
        if speeds_changed:
            self._stale.update(self._expiry)

    def _terms(self, root: Node) -> TreeTerms:
        if root.terms is None:
            root.terms = TreeTerms(self._catalogue)
        return root.terms

    def _rebuild(self, node: Node, now: float) -> None:
        self._expiry.pop(node, None)
        children = _in_order(child.view for child in node.children)
        was_a_guess = node.ceded or (
            node.agent is not None and node.agent.provisional and not node.tools
        )
        if not (node.calls or children) and (was_a_guess or not (node.agent or node.tools)):
            node.view = None
            if not (node.agent or node.tools or node.children or node.ceded):
                self._nodes.remove(node)
            return
        agent = node.agent or Agent(id=node.key)
        # A parent that only its children name was last heard of with them.
        heard_at = node.heard_at or max((child.last_active for child in children), default=now)
        if node.own is None:
            calls: Iterable[Call] = node.calls.values()
            terms = self._terms(node.root)
            node.own = assess(
                list(calls), node.tools.values(), terms, heard_at, bool(agent.partial)
            )
        own = node.own
        last_active = activity.believed(
            max(own.last_active, agent.at or 0, agent.started or 0), heard_at, now
        )
        last_active = max([last_active, *(child.last_active for child in children)])
        doing, flights, expires_at = activity.judge(
            agent,
            activity.flights(own.flying, heard_at, now, self._speeds, self._stall_s)
            if own.flying
            else (),
            own.open_tool,
            children,
            last_call_started=own.last_call_started,
            last_active=last_active,
            now=now,
            stall_s=self._stall_s,
        )
        if expires_at < inf:
            self._expiry[node] = expires_at
        # Rows keep their place, so a start can only move back.
        node.started = min(node.started, own.first_active, agent.started or agent.at or inf)
        if node.started == inf and (own.calls or own.tools or agent.state):  # a log with no times
            node.started = heard_at
        node.view = AgentView(
            id=node.name,
            parent=node.parent.name if node.parent else None,
            label=printable(agent.label or node.name),
            provider=agent.provider
            or node.provider
            or (children[0].provider if children else None),
            host=node.host or agent.host or (children[0].host if children else None),
            event=agent,
            activity=doing,
            calls=own.calls,
            flights=flights,
            tools=own.tools,
            children=children,
            own=own.figures,
            total=Figures.sum([own.figures, *(child.total for child in children)])
            if children
            else own.figures,
            size=1 + sum(child.size for child in children),
            busy=doing.busy + sum(child.busy for child in children),
            started=min([node.started, last_active, *(child.started for child in children[:1])]),
            last_active=last_active,
        )


def _in_order(views: Iterable[AgentView | None]) -> tuple[AgentView, ...]:
    """By start; agents that started together stay in the order of their log."""
    return tuple(sorted(filter(None, views), key=lambda view: view.started))


def _is_over(tree: AgentView, cutoff: float) -> bool:
    return tree.last_active < cutoff and not tree.busy
