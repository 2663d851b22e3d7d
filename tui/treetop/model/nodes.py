"""The shape of the forest: who hangs under whom."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf

from treetop.api import Agent, AgentView, Call, Tool
from treetop.api._events import SCOPE_SEPARATOR
from treetop.model.own import Own
from treetop.model.terms import Evidence, TreeTerms

MAX_DEPTH = 100
_SCOPES = re.compile(f"^([0-9a-f]{{12}}{SCOPE_SEPARATOR})+")


@dataclass(slots=True, eq=False)
class Node:
    key: str
    name: str
    agent: Agent | None = None
    provider: str | None = None
    host: str | None = None
    heard_at: float = 0.0
    started: float = inf
    ceded: bool = False
    calls: dict[str, Call] = field(default_factory=dict)
    tools: dict[str, Tool] = field(default_factory=dict)
    parent: "Node | None" = None
    children: "list[Node]" = field(default_factory=list)
    depth: int = 0
    terms: TreeTerms | None = None
    """Set on roots only."""
    evidence: tuple[Evidence, ...] = ()
    own: Own | None = None
    view: AgentView | None = None

    @property
    def wanted_parent(self) -> str | None:
        return self.agent.parent if self.agent is not None else None

    @property
    def root(self) -> "Node":
        node = self
        while node.parent is not None:
            node = node.parent
        return node

    def walk(self) -> Iterator["Node"]:
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += node.children


class Nodes:
    """All nodes, linked into trees. A parent that has not been heard of yet gets a node too."""

    def __init__(self) -> None:
        self.by_key: dict[str, Node] = {}
        self.roots: dict[Node, None] = {}
        self.misplaced: dict[str, str] = {}
        """Why each of these agents does not hang where its log says."""
        self._names: set[str] = set()

    def get(self, key: str) -> Node:
        if (node := self.by_key.get(key)) is None:
            bare = _SCOPES.sub("", key)
            node = self.by_key[key] = Node(key, key if bare in self._names else bare)
            while node.name in self._names:
                node.name += "'"
            self._names.add(node.name)
            self.roots[node] = None
        return node

    def remove(self, node: Node) -> None:
        """For a node with no children."""
        self._hang(node, None)
        del self.by_key[node.key], self.roots[node]
        self._names.discard(node.name)
        self.misplaced.pop(node.key, None)

    def relink(self, moved: list[Node]) -> set[Node]:
        """Hang these nodes under the parents that they now name. Returns all whose place or children changed."""
        touched: set[Node] = set()
        for node in moved:
            parent = self.get(node.wanted_parent) if node.wanted_parent else None
            # Nearly always a new leaf, which can close no cycle and push nobody deeper.
            if (
                node.children
                or self.misplaced
                or parent is node
                or (parent and parent.depth >= MAX_DEPTH)
            ):
                return touched | self._relink_all()
            touched |= self._hang(node, parent)
            node.depth = parent.depth + 1 if parent else 0
        return touched

    def _hang(self, node: Node, parent: Node | None) -> set[Node]:
        before = node.parent
        if before is parent:
            return set()
        if before is None:
            del self.roots[node]
        else:
            before.children.remove(node)
        if parent is None:
            self.roots[node] = None
        else:
            parent.children.append(node)
        node.parent, node.terms = parent, None
        return {each for each in (node, before, parent) if each is not None}

    def _relink_all(self) -> set[Node]:
        wanted = {
            node: self.get(key)
            for node in list(self.by_key.values())
            if (key := node.wanted_parent)
        }
        self.misplaced.clear()
        for cycle in _cycles(wanted):
            first = min(cycle, key=lambda node: node.key)
            del wanted[first]
            self.misplaced[first.key] = "is its own ancestor; it is shown as a root"
        touched: set[Node] = set()
        placed: set[Node] = set()
        for start in self.by_key.values():
            chain = [start]
            while chain[-1] not in placed and chain[-1] in wanted:
                chain.append(wanted[chain[-1]])
            for node in reversed(chain):
                if node not in placed:
                    placed.add(node)
                    touched |= self._place(node, wanted.get(node))
        return touched

    def _place(self, node: Node, parent: Node | None) -> set[Node]:
        if parent is not None and parent.depth >= MAX_DEPTH:
            parent = parent.parent
            self.misplaced[node.key] = (
                f"lies more than {MAX_DEPTH} levels deep; it is shown at that depth"
            )
        node.depth = parent.depth + 1 if parent else 0
        return self._hang(node, parent)


def _cycles(parents: dict[Node, Node]) -> list[list[Node]]:
    found = []
    walked_from: dict[Node, Node] = {}
    for start in parents:
        node, path = start, []
        while node in parents and node not in walked_from:
            walked_from[node] = start
            path.append(node)
            node = parents[node]
        if path and walked_from.get(node) is start:
            found.append(path[path.index(node) :])
    return found
