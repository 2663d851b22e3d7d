"""Prometheus metrics for `treetop watch`. No label holds an agent's name, so the series stay few."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from treetop.api import AgentView, Alert, UserError, View, canonical_model
from treetop.reports.columns import cap_use

_MAX_LABEL_SETS = 100
_MAX_RETIRED_TREES = 10_000
_LABELS = ("host", "provider", "model")
_COUNTERS = {
    "calls": "Finished responses.",
    "input_tokens": "Input tokens, cache included.",
    "cache_read_tokens": "Input tokens read from the cache.",
    "output_tokens": "Output tokens, reasoning included.",
    "reasoning_tokens": "Reasoning tokens, where they are reported.",
    "cost_usd": "Cost of the calls that have a price.",
    "reasoning_cost_usd": "The part of that cost which reasoning caused.",
    "unpriced_calls": "Calls that have no price.",
    "truncated_responses": "Responses that were cut off at the cap.",
    "model_seconds": "Time spent in model calls.",
}

Labels = tuple[str, str, str]
Sums = dict[tuple[str, Labels], float]


class Metrics(Collector):
    """Counters are high-water marks: figures can be revised down, and trees leave the window."""

    def __init__(
        self, view: Callable[[], View], alert_kinds: Sequence[str], since_s: float | None
    ) -> None:
        self._view, self._since_s = view, since_s
        self._lock = threading.Lock()
        self._label_sets: set[Labels] = set()
        self._agents: dict[str, tuple[object, Sums]] = {}
        self._trees: dict[str, tuple[AgentView, Sums]] = {}
        self._retired: dict[str, Sums] = {}
        self._retired_total: Sums = {}
        self._counters: Sums = {}
        self._fired = Counter(
            {(kind, severity): 0 for kind in alert_kinds for severity in ("warning", "critical")}
        )

    def serve(self, address: str, port: int) -> None:
        registry = CollectorRegistry()
        registry.register(self)
        try:
            start_http_server(port, address, registry)
        except OSError as error:
            raise UserError(
                f"Cannot serve metrics on {address}:{port}: {(error.strerror or '').lower()}."
            ) from None

    def count(self, alerts: Sequence[Alert], history: bool) -> None:
        with self._lock:
            self._fired.update((alert.kind, alert.severity) for alert in alerts)

    def update(self) -> View:
        """Call it now and then even without a scrape, so that no tree comes and goes uncounted."""
        with self._lock:
            view = self._view()
            before, self._trees = (
                self._trees,
                {tree.id: self._tree_sums(tree) for tree in view.trees},
            )
            for name in self._trees.keys() & self._retired.keys():
                _add(self._retired_total, self._retired.pop(name), -1)
            for name, (tree, sums) in before.items():
                if (
                    name not in self._trees
                    and self._since_s is not None
                    and tree.last_active < view.now - self._since_s
                ):
                    _add(self._retired_total, self._retired.setdefault(name, sums))
            self._retired = dict(list(self._retired.items())[-_MAX_RETIRED_TREES:])
            if len(self._agents) > sum(tree.size for tree in view.trees):
                self._agents = {agent.id: self._agents[agent.id] for agent in view.walk()}
            total = dict(self._retired_total)
            for _, sums in self._trees.values():
                _add(total, sums)
            self._counters |= {
                key: max(value, self._counters.get(key, 0)) for key, value in total.items()
            }
            return view

    def collect(self) -> Iterator[Metric]:
        view = self.update()
        with self._lock:
            counters, fired = sorted(self._counters.items()), sorted(self._fired.items())
        for name, description in _COUNTERS.items():
            family = CounterMetricFamily(f"treetop_{name}", description, labels=_LABELS)
            for (_, labels), value in (item for item in counters if item[0][0] == name):
                family.add_metric(labels, value)
            yield family
        alerts = CounterMetricFamily(
            "treetop_alerts", "Alerts that have fired.", labels=("kind", "severity")
        )
        for key, count in fired:
            alerts.add_metric(key, count)
        yield alerts
        yield from _gauges(view)

    def _tree_sums(self, tree: AgentView) -> tuple[AgentView, Sums]:
        if (known := self._trees.get(tree.id)) is not None and known[0] is tree:
            return known
        sums: Sums = {}
        for agent in tree.walk():
            if agent.id not in self._agents or self._agents[agent.id][0] is not agent.calls:
                self._agents[agent.id] = agent.calls, self._agent_sums(agent)
            _add(sums, self._agents[agent.id][1])
        return tree, sums

    def _agent_sums(self, agent: AgentView) -> Sums:
        sums: Sums = {}
        for call in agent.calls:
            usage, cost = call.event.usage, call.cost
            if usage is None or call.event.in_flight:
                continue
            labels = self._bounded(
                (
                    agent.host or "local",
                    agent.provider or "",
                    canonical_model(call.terms.model or "unknown"),
                )
            )
            responses = call.event.responses if isinstance(call.event.responses, int) else 1
            values = (
                *(
                    responses * (call.event.stop not in ("error", "cancelled")),
                    usage.input,
                    usage.cache_read,
                ),
                *(
                    usage.output,
                    usage.reasoning,
                    cost.total if cost else 0,
                    cost.reasoning if cost else 0,
                ),
                *(cost is None, call.truncated, call.latency_s),
            )
            _add(
                sums,
                {(name, labels): value or 0 for name, value in zip(_COUNTERS, values, strict=True)},
            )
        return sums

    def _bounded(self, labels: Labels) -> Labels:
        if len(self._label_sets) < _MAX_LABEL_SETS:
            self._label_sets.add(labels)
        return labels if labels in self._label_sets else ("other", "other", "other")


def _add(total: Sums, sums: Sums, sign: int = 1) -> None:
    for key, value in sums.items():
        total[key] = total.get(key, 0) + sign * value


def _gauges(view: View) -> Iterator[Metric]:
    states = Counter(agent.state for agent in view.walk())
    agents = GaugeMetricFamily("treetop_agents", "Agents in the window.", labels=("state",))
    for state in ("running", "waiting", "done", "failed", "silent"):
        agents.add_metric((state,), states[state])
    yield agents
    links = GaugeMetricFamily(
        "treetop_host_up", "Whether the link to a host is connected.", labels=("host",)
    )
    for host, status in view.links:
        links.add_metric((host,), status == "connected")
    yield links
    uses = (cap_use(tree, view.now, deep=True) for tree in view.trees if tree.busy)
    nearest = max((use[0] for use in uses if use), default=0)
    yield GaugeMetricFamily(
        "treetop_cap_use_ratio", "The largest response of any busy tree, over its cap.", nearest
    )
    yield GaugeMetricFamily(
        "treetop_problems",
        "Skipped lines, unreadable files and failed plugins.",
        sum(p.count for p in view.problems),
    )
