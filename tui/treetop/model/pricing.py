"""Hands changed calls to their nodes, with the prices and caps that hold in each tree."""

from collections.abc import Collection
from functools import partial

from treetop.api import Call
from treetop.model.agent_calls import TermsOf
from treetop.model.catalogue import Catalogue
from treetop.model.changes import Delta
from treetop.model.nodes import Node
from treetop.model.terms import TermsResolver


def join_trees(placed: Collection[Node], catalogue: Catalogue) -> set[Node]:
    """Give new and moved nodes, with their descendants, the resolver of the tree they are in.

    Returns the nodes whose calls were priced in another tree.
    """
    newcomers = set()
    for node in sorted(placed, key=lambda node: node.depth):
        resolver = _resolver(node.parent) if node.parent else TermsResolver(catalogue)
        if resolver is node.resolver:
            continue
        for member in node.walk():
            if member.calls.views:
                calls = [view.event for view in member.calls.views]
                _resolver(member).unlearn(calls)
                resolver.learn(calls)
                newcomers.add(member)
            member.resolver = resolver
    return newcomers


def update_calls(
    deltas: dict[Node, Delta[Call]], newcomers: set[Node], former_parents: set[Node]
) -> set[Node]:
    """Apply changed calls, and price again those whose cap has changed with them.

    Returns all nodes whose calls may have changed.
    """
    for node, delta in deltas.items():
        _resolver(node).unlearn(delta.removed.values())
        _resolver(node).learn(delta.added.values())
    to_reprice = set(newcomers)
    for root in {node.root for node in (*deltas, *newcomers, *former_parents)}:
        if _resolver(root).revise_caps():
            to_reprice.update(root.walk())
    for node, delta in deltas.items():
        node.calls.update(delta, _terms_of(node))
    for node in to_reprice:
        node.calls.reprice(_terms_of(node))
    return to_reprice.union(deltas)


def _resolver(node: Node) -> TermsResolver:
    assert node.resolver is not None, "join_trees gives every node a resolver"
    return node.resolver


def _terms_of(node: Node) -> TermsOf:
    return partial(_resolver(node).resolve, node.last_write_at)
