"""What the rules that compare an agent with its siblings have in common."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from math import inf

from treetop.api import AgentView, Alert, canonical_model

# The children of a wide parent are compared in batches, in the order in which they started.
# A change to one child then costs one batch, however many siblings it has.
_BATCH_SIZE = 100
_REMEMBERED_BATCHES = 256

Comparison = Callable[[Sequence[AgentView]], Iterable[Alert]]


class SiblingRule:
    """Runs a comparison on a parent's workers, and remembers the results for a wide parent."""

    def __init__(self, compare: Comparison) -> None:
        self._compare = compare
        self._results: dict[tuple[str, int], tuple[tuple[AgentView, ...], list[Alert]]] = {}

    def check(self, parent: AgentView, now: float) -> Iterator[Alert]:
        if len(parent.children) < 2:
            return
        batches = _batches(parent.children)
        if len(batches) == 1:
            yield from self._compare(workers(parent.children))
            return
        for number, batch in enumerate(batches):
            yield from self._compare_if_changed((parent.id, number), batch)

    def _compare_if_changed(
        self, key: tuple[str, int], batch: tuple[AgentView, ...]
    ) -> list[Alert]:
        compared, alerts = self._results.pop(key, ((), []))
        if compared != batch:
            alerts = list(self._compare(workers(batch)))
        self._results[key] = (batch, alerts)
        if len(self._results) > _REMEMBERED_BATCHES:
            least_recently_used = next(iter(self._results))
            del self._results[least_recently_used]
        return alerts


def _batches(children: tuple[AgentView, ...]) -> list[tuple[AgentView, ...]]:
    """Cut the children into batches. The last takes the remainder, so that none is small."""
    last_start = max(0, len(children) // _BATCH_SIZE - 1) * _BATCH_SIZE
    starts = range(0, last_start, _BATCH_SIZE)
    return [*(children[start : start + _BATCH_SIZE] for start in starts), children[last_start:]]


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
