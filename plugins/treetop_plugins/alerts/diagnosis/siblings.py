"""What the rules that compare an agent with its siblings have in common."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from treetop.api import AgentView, Alert
from treetop.api.analysis import workers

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
