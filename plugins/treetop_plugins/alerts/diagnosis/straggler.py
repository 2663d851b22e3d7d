"""The `straggler` alert: one worker is much slower than its siblings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from treetop.api import AgentView, Alert, AlertSettings, format_seconds
from treetop_plugins.alerts.diagnosis.siblings import model_asked_for

# Below this latency, even several times the usual one holds nobody up.
_LEAST_LATENCY_S = 1.0


class Stragglers:
    """Compares the median latencies of the workers that asked for the same model."""

    def __init__(self, settings: AlertSettings) -> None:
        self._settings = settings

    def compare(self, workers: Sequence[AgentView]) -> Iterator[Alert]:
        by_model: defaultdict[str, dict[AgentView, float]] = defaultdict(dict)
        for worker in workers:
            latency = worker.own.latency_p50_s
            if latency is not None:
                by_model[model_asked_for(worker)][worker] = latency
        for latencies in by_model.values():
            if len(latencies) >= self._settings.straggler_siblings:
                yield from self._compare_alike(latencies)

    def _compare_alike(self, latencies: dict[AgentView, float]) -> Iterator[Alert]:
        factor = self._settings.straggler_factor
        ordered = sorted(latencies.values())
        # Only a worker above the median can straggle, and without any one of those the median is
        # the same as it is without the slowest.
        usual = median(ordered[:-1])
        if usual <= 0:
            return
        for worker, latency in latencies.items():
            if latency < max(_LEAST_LATENCY_S, usual * factor):
                continue
            yield Alert(
                kind="straggler",
                agent=worker.id,
                at=worker.calls[0].time,
                message=f"{worker.label} takes {format_seconds(latency)} a call, "
                f"{latency / usual:.1f}× the {format_seconds(usual)} "
                f"of its {len(latencies) - 1} siblings",
            )
