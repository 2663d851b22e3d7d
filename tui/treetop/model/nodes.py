"""The shape of the forest: who hangs under whom."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import count
from math import inf

from treetop.api import Agent
from treetop.model.agent_calls import AgentCalls
from treetop.model.agent_ids import without_scope
from treetop.model.agent_stats import AgentStats
from treetop.model.agent_tools import AgentTools
from treetop.model.inheritance import NOTHING, Inheritance
from treetop.model.siblings import Row, Siblings
from treetop.model.terms import TermsResolver

MAX_DEPTH = 100


@dataclass(slots=True, eq=False)
class Node:
    """All that the model holds for one agent. Only the reader thread touches it."""

    key: str
    id: str
    """What the user sees; see `agent_ids`."""
    sequence: int
    """Orders siblings that started together."""

    agent: Agent | None = None
    provider: str | None = None
    host: str | None = None
    last_write_at: float = 0.0
    woke_at: float = 0.0
    started: float = inf
    lost_calls: bool = False
    calls: AgentCalls = field(default_factory=AgentCalls)
    tools: AgentTools = field(default_factory=AgentTools)

    parent: "Node | None" = None
    children: "Collection[Node]" = ()
    """Most agents never have a child, so the dict that keeps them in order comes with the first."""
    depth: int = 0
    inheritance: Inheritance = NOTHING

    resolver: TermsResolver | None = None
    """Shared by all nodes of a tree."""
    stats: AgentStats | None = None
    """None when they must be computed again."""
    row: Row | None = None
    """None while the agent is hidden."""
    child_rows: Siblings | None = None

    @property
    def wanted_parent(self) -> str | None:
        """The key of the parent that the agent's log names."""
        return self.agent.parent if self.agent is not None else None

    @property
    def root(self) -> "Node":
        """The top of its tree."""
        node = self
        while node.parent is not None:
            node = node.parent
        return node

    def walk(self) -> Iterator["Node"]:
        """Yield the node and all its descendants, parents first."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack.extend(node.children)


class Nodes:
    """Owns all nodes, and links them into trees. Only the reader thread calls it.

    A parent that has not been heard of yet gets a node too.
    """

    def __init__(self) -> None:
        self.by_key: dict[str, Node] = {}
        self.roots: dict[Node, None] = {}
        self.root_rows = Siblings()
        # Why each of these agents does not hang where its log says, by key.
        self.misplaced: dict[str, str] = {}
        self._sequence = count()
        self._placed: set[Node] = set()
        self._former_parents: set[Node] = set()

    def get(self, key: str) -> Node:
        """Return the node with this key. A new one starts as a root."""
        node = self.by_key.get(key)
        if node is None:
            node = Node(key, without_scope(key), next(self._sequence))
            self.by_key[key] = node
            self.roots[node] = None
            self._placed.add(node)
        return node

    def remove(self, node: Node) -> None:
        """Remove a hidden node that has no children."""
        del self._peers(node)[node]
        del self.by_key[node.key]
        self.misplaced.pop(node.key, None)

    def set_row(self, node: Node, row: Row | None) -> None:
        """List a node among its siblings with a new row, or hide it."""
        siblings = self._sibling_rows(node)
        if node.row is not None:
            siblings.remove(node.row)
        if row is not None:
            siblings.add(row)
        node.row = row

    def relink(self, moved: list[Node]) -> None:
        """Hang these nodes under the parents that they now name."""
        for node in moved:
            parent = self.get(node.wanted_parent) if node.wanted_parent else None
            if not self._can_move_alone(node, parent):
                self._relink_all()
                return
            self._hang(node, parent)
            for member in node.walk():
                member.depth = _depth_under(member.parent)

    def take_moves(self) -> tuple[set[Node], set[Node]]:
        """Return the nodes that are new or have a new parent, and the parents that lost a child."""
        moves = self._placed, self._former_parents
        self._placed = set()
        self._former_parents = set()
        return moves

    def _peers(self, node: Node) -> dict[Node, None]:
        if node.parent is None:
            return self.roots
        if not isinstance(node.parent.children, dict):
            node.parent.children = {}
        return node.parent.children

    def _sibling_rows(self, node: Node) -> Siblings:
        if node.parent is None:
            return self.root_rows
        if node.parent.child_rows is None:
            node.parent.child_rows = Siblings()
        return node.parent.child_rows

    def _can_move_alone(self, node: Node, parent: Node | None) -> bool:
        """Whether the move can neither make nor mend a cycle or a tree that is too deep."""
        is_loose_leaf = node.parent is None and not node.children
        if self.misplaced and (node.key in self.misplaced or not is_loose_leaf):
            return False
        if not node.children:
            return parent is not node and _depth_under(parent) <= MAX_DEPTH
        subtree = list(node.walk())
        if parent in subtree:
            return False
        height = max(member.depth for member in subtree) - node.depth
        return _depth_under(parent) + height <= MAX_DEPTH

    def _hang(self, node: Node, parent: Node | None) -> None:
        if node.parent is parent:
            return
        if node.parent is not None:
            self._former_parents.add(node.parent)
        self.set_row(node, None)
        del self._peers(node)[node]
        node.parent = parent
        node.sequence = next(self._sequence)
        self._peers(node)[node] = None
        self._placed.add(node)

    def _relink_all(self) -> None:
        parents = {}
        for node in list(self.by_key.values()):
            if node.wanted_parent:
                parents[node] = self.get(node.wanted_parent)
        self.misplaced.clear()
        for cycle in _cycles(parents):
            first = min(cycle, key=lambda node: node.key)
            del parents[first]
            self.misplaced[first.key] = "is its own ancestor; it is shown as a root"
        for node in _parents_first(list(self.by_key.values()), parents):
            self._place(node, parents.get(node))

    def _place(self, node: Node, parent: Node | None) -> None:
        if parent is not None and parent.depth >= MAX_DEPTH:
            parent = parent.parent
            cause = f"lies more than {MAX_DEPTH} levels deep; it is shown at that depth"
            self.misplaced[node.key] = cause
        node.depth = _depth_under(parent)
        self._hang(node, parent)


def _depth_under(parent: Node | None) -> int:
    return 0 if parent is None else parent.depth + 1


def _cycles(parents: dict[Node, Node]) -> list[list[Node]]:
    cycles = []
    visited: set[Node] = set()
    for start in parents:
        path = []
        node = start
        while node in parents and node not in visited:
            visited.add(node)
            path.append(node)
            node = parents[node]
        if node in path:
            cycles.append(path[path.index(node) :])
    return cycles


def _parents_first(nodes: list[Node], parents: dict[Node, Node]) -> list[Node]:
    """Order the nodes so that each comes after its parent. `parents` must have no cycle."""
    ordered: dict[Node, None] = {}
    for node in nodes:
        chain = [node]
        while chain[-1] not in ordered and chain[-1] in parents:
            chain.append(parents[chain[-1]])
        ordered.update(dict.fromkeys(reversed(chain)))
    return list(ordered)
