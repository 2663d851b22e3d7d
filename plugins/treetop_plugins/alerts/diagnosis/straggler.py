"""The `straggler` alert: a worker is much slower than alike siblings, for the work that it does."""

from collections.abc import Iterator, Sequence
from statistics import median

from treetop.api import AgentView, Alert, AlertSettings, format_seconds
from treetop.api.analysis import by_role_and_model, ran_beside

# Below this latency, even several times the usual one holds nobody up.
_LEAST_LATENCY_S = 1.0
# One slow call is chance, unless it held the others up for this long.
_LEAST_SINGLE_DELAY_S = 30.0
# Models read about this many tokens of an uncached prompt in the time that they write one.
_READ_PER_WRITTEN = 100


class Stragglers:
    """Finds the workers whose calls take long, and also get little done in each second.

    A long answer at the usual speed meets only the first condition. A short answer meets only the
    second.
    """

    def __init__(self, settings: AlertSettings) -> None:
        self._factor = settings.straggler_factor
        self._least_siblings = settings.straggler_siblings

    def compare(self, workers: Sequence[AgentView]) -> Iterator[Alert]:
        for alike in by_role_and_model(filter(_is_timed, workers)):
            if len(alike) < self._least_siblings:
                continue
            # This cheap test spares most workers the search for those that ran beside them.
            latencies = sorted(map(_latency_s, alike))
            suspicious_s = max(_LEAST_LATENCY_S, self._factor * latencies[len(alike) // 4])
            for worker in alike:
                if _latency_s(worker) >= suspicious_s:
                    yield from self._check(worker, ran_beside(worker, alike))

    def _check(self, worker: AgentView, siblings: list[AgentView]) -> Iterator[Alert]:
        if len(siblings) + 1 < self._least_siblings:
            return
        latency_s = _latency_s(worker)
        usual_s = median(map(_latency_s, siblings))
        if latency_s < self._factor * usual_s:
            return
        if len(worker.own.latencies_s) == 1 and latency_s - usual_s < _LEAST_SINGLE_DELAY_S:
            return
        if round(median(map(_work_per_s, siblings)) / _work_per_s(worker), 6) < self._factor:
            return
        yield Alert(
            kind="straggler",
            agent=worker.id,
            at=worker.calls[0].time,
            message=f"{worker.label} takes {format_seconds(latency_s)} a call, "
            f"{latency_s / usual_s:.1f}× the {format_seconds(usual_s)} of its {len(siblings)} "
            "siblings, and longer answers do not explain it. "
            "Check its route for queues or retries.",
        )


def _is_timed(worker: AgentView) -> bool:
    """Without final counts of its output, nothing says how much work it did."""
    return bool(worker.own.latency_p50_s and worker.own.tokens_per_s)


def _latency_s(worker: AgentView) -> float:
    return worker.own.latency_p50_s or 0.0


def _work_per_s(worker: AgentView) -> float:
    """Return its output tokens in a second, with an allowance for the prompts that it read."""
    figures = worker.own
    uncached_input = (figures.input or 0) - (figures.cache_read or 0)
    read_per_s = uncached_input / max(figures.model_s, figures.timed_s)
    return (figures.tokens_per_s or 0.0) + read_per_s / _READ_PER_WRITTEN
