"""Serves Prometheus metrics for `treetop watch`."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from ipaddress import ip_address
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from treetop.api import Alert, UserError, View
from treetop.api.loopback import foreign_header
from treetop.reports.cap_use import cap_use
from treetop.reports.counters import COUNTERS, Counters, Labels, Sums

_STATES = ("running", "waiting", "done", "failed", "silent")


class Metrics(Collector):
    """Answers each scrape from the latest view.

    It owns the counters of usage and of alerts. The server's threads call `collect` while the
    monitor's thread calls `count` and `update`, so a lock guards both.
    """

    def __init__(
        self, view: Callable[[], View], alert_kinds: Sequence[str], since_s: float | None
    ) -> None:
        """`view` gives the latest view, whose trees leave it after `since_s` without activity."""
        self._latest_view = view
        self._lock = threading.Lock()
        self._counters = Counters(since_s)
        self._fired: Counter[tuple[str, str]] = Counter()
        # Prometheus sees the first alert as an increase only if its series began at zero.
        for kind in alert_kinds:
            self._fired[kind, "warning"] = 0
            self._fired[kind, "critical"] = 0

    def serve(self, address: str, port: int, allowed_hosts: Sequence[str] = ()) -> None:
        """Start a server in the background. Raises UserError if it cannot listen there.

        On loopback, it refuses a `Host` or `Origin` that is neither this machine nor allowed.
        """
        registry = CollectorRegistry()
        registry.register(self)
        try:
            server, _ = start_http_server(port, address, registry)
        except OSError as error:
            reason = (error.strerror or "").lower()
            raise UserError(f"Cannot serve metrics on {address}:{port}: {reason}.") from None
        if ip_address(server.socket.getsockname()[0]).is_loopback:
            server.set_app(_guarded(make_wsgi_app(registry), [address, *allowed_hosts]))

    def count(self, alerts: Sequence[Alert], history: bool) -> None:
        """Count alerts that have just fired. This is a listener for the monitor."""
        with self._lock:
            self._fired.update((alert.kind, alert.severity) for alert in alerts)

    def update(self) -> View:
        """Bring the counters up to the latest view, and return that view.

        Call it now and then even without a scrape, so that no tree comes and goes uncounted.
        """
        with self._lock:
            view = self._latest_view()
            self._counters.update(view)
        return view

    def collect(self) -> Iterator[Metric]:
        view = self.update()
        with self._lock:
            usage = dict(self._counters.values)
            fired = self._fired.copy()
        yield from _usage_counters(usage)
        yield _alert_counter(fired)
        yield _agents_gauge(view)
        yield _needing_user_gauge(view)
        yield from _quota_gauges(view)
        yield from _spending_gauges(view)
        yield _hosts_gauge(view)
        yield _cap_gauge(view)
        yield _problems_gauge(view)


def _guarded(app: WSGIApplication, allowed_hosts: Sequence[str]) -> WSGIApplication:
    def guard(request: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        reason = foreign_header(request.get("HTTP_HOST"), request.get("HTTP_ORIGIN"), allowed_hosts)
        if reason is None:
            return app(request, start_response)
        start_response("403 Forbidden", [("Content-Type", "text/plain")])
        return [f"{reason} To allow it, use --metrics-allow-host.\n".encode()]

    return guard


def _usage_counters(usage: Sums) -> list[Metric]:
    families = {
        name: CounterMetricFamily(f"treetop_{name}", description, labels=Labels._fields)
        for name, description in COUNTERS.items()
    }
    for (name, labels), value in sorted(usage.items()):
        families[name].add_metric(labels, value)
    return list(families.values())


def _alert_counter(fired: Counter[tuple[str, str]]) -> Metric:
    family = CounterMetricFamily(
        "treetop_alerts", "Alerts that have fired.", labels=("kind", "severity")
    )
    for labels, count in sorted(fired.items()):
        family.add_metric(labels, count)
    return family


def _agents_gauge(view: View) -> Metric:
    family = GaugeMetricFamily("treetop_agents", "Agents in the window.", labels=("state",))
    agents = Counter(agent.state for agent in view.walk())
    for state in _STATES:
        family.add_metric([state], agents[state])
    return family


def _needing_user_gauge(view: View) -> Metric:
    family = GaugeMetricFamily(
        "treetop_sessions_needing_user",
        "Sessions that wait for a permission or an answer.",
        labels=("waiting_for",),
    )
    sessions: Counter[str | None] = Counter()
    for tree in view.trees:
        if tree.needing_user:
            sessions.update({agent.activity.waiting_for for agent in tree.walk()})
    for waiting_for in ("permission", "question"):
        family.add_metric([waiting_for], sessions[waiting_for])
    return family


def _quota_gauges(view: View) -> list[Metric]:
    """A figure that is unknown, as both are after the reset, has no series."""
    labels = ("host", "provider", "name")
    use = GaugeMetricFamily(
        "treetop_quota_used_ratio", "The share of a plan's limit that is used.", labels=labels
    )
    reset = GaugeMetricFamily(
        "treetop_quota_reset_timestamp_seconds", "When a plan's limit resets.", labels=labels
    )
    for host, quota in view.quotas:
        used = quota.used_at(view.now)
        if used is None:
            continue
        limit = [host or "local", quota.provider, quota.name]
        use.add_metric(limit, used)
        if quota.resets_at is not None:
            reset.add_metric(limit, quota.resets_at)
    return [use, reset]


def _spending_gauges(view: View) -> list[Metric]:
    """A period has no series until its sum is known."""
    usd = GaugeMetricFamily(
        "treetop_spent_usd", "What all trees have cost in the period.", labels=("period",)
    )
    lower_bound = GaugeMetricFamily(
        "treetop_spent_is_lower_bound", "Whether more may have been spent.", labels=("period",)
    )
    for period, spent in (("day", view.spent_today), ("month", view.spent_this_month)):
        if spent is not None:
            usd.add_metric([period], spent.usd)
            lower_bound.add_metric([period], 1 if spent.is_lower_bound else 0)
    return [usd, lower_bound]


def _hosts_gauge(view: View) -> Metric:
    family = GaugeMetricFamily(
        "treetop_host_up", "Whether the link to a host is connected.", labels=("host",)
    )
    for host, status in view.links:
        family.add_metric([host], 1 if status == "connected" else 0)
    return family


def _cap_gauge(view: View) -> Metric:
    uses = [cap_use(tree, view.now, subtree=True) for tree in view.trees if tree.busy]
    largest = max((use.share for use in uses if use is not None), default=0)
    return GaugeMetricFamily(
        "treetop_cap_use_ratio", "The largest response of any busy tree, over its cap.", largest
    )


def _problems_gauge(view: View) -> Metric:
    total = sum(problem.count for problem in view.problems)
    return GaugeMetricFamily(
        "treetop_problems", "Skipped lines, unreadable files and failed plugins.", total
    )
