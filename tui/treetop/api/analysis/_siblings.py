"""Which workers are alike, so that they can be compared."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from math import inf

from treetop.api._models import canonical_model
from treetop.api._view import AgentView


def workers(children: Iterable[AgentView]) -> list[AgentView]:
    """Return the children that have made calls, without those that only do housekeeping."""
    return [child for child in children if child.calls and not child.event.minor]


def model_asked_for(worker: AgentView) -> str:
    """Return the model that the worker's latest call asked for, or else the one that answered."""
    call = worker.calls[-1].event
    return canonical_model(call.requested_model or call.model or "")


def by_role(siblings: Iterable[AgentView]) -> list[list[AgentView]]:
    """Group the siblings that have the same role and tags."""
    groups: defaultdict[Hashable, list[AgentView]] = defaultdict(list)
    for sibling in siblings:
        groups[_job(sibling)].append(sibling)
    return list(groups.values())


def by_role_and_model(siblings: Iterable[AgentView]) -> list[list[AgentView]]:
    """Group the siblings that have the same role and asked for the same model."""
    groups: defaultdict[Hashable, list[AgentView]] = defaultdict(list)
    for sibling in siblings:
        groups[model_asked_for(sibling), _job(sibling)].append(sibling)
    return list(groups.values())


def _job(agent: AgentView) -> tuple[str | None, tuple[str, ...]]:
    return agent.event.role, agent.event.tags or ()


def ran_beside(worker: AgentView, siblings: Iterable[AgentView]) -> list[AgentView]:
    """Return the other siblings that were at work at some time while this worker was."""
    began = _began(worker)
    ended = _ended(worker)
    return [
        sibling
        for sibling in siblings
        if sibling is not worker and _began(sibling) <= ended and began <= _ended(sibling)
    ]


def _began(worker: AgentView) -> float:
    """Return the time of its first call. A row's `started` can depend on the order of reading."""
    first = worker.calls[0]
    return first.event.started or first.time or worker.last_active


def _ended(worker: AgentView) -> float:
    return inf if worker.busy else worker.last_active
