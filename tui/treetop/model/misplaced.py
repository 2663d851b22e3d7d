"""Describes the agents that could not be put where their logs say."""

from collections.abc import Iterable
from typing import NamedTuple

from treetop.api import Problem


class Misplaced(NamedTuple):
    """An agent that does not hang where its log says."""

    key: str
    id: str
    cause: str


def misplacement_problems(misplaced: Iterable[Misplaced]) -> list[Problem]:
    """Return one problem for each cause, which names the first agent that it concerns."""
    ids_by_cause: dict[str, list[str]] = {}
    for agent in sorted(misplaced):
        ids_by_cause.setdefault(agent.cause, []).append(agent.id)
    return [
        Problem(f"agent {ids[0]} {cause}", count=len(ids)) for cause, ids in ids_by_cause.items()
    ]
