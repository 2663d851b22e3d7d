"""`treetop watch`."""

import signal
import time
from collections.abc import Callable, Iterable, Sequence
from queue import Empty, SimpleQueue

import click

from treetop.api import Alert, Problem
from treetop.cli import options, output, spending
from treetop.cli.sources import SourceOptions, with_sources
from treetop.cli.watch_gate import WatchGate
from treetop.engine.monitor import Monitor
from treetop.engine.runtime import Runtime

# A notifier's failure can clear after half a second, and must not be missed.
_CHECK_EVERY_S = 0.25
_LAST_DELIVERY_S = 5.0
_METRICS_EVERY_S = 15.0


@click.command("watch")
@options.paths_argument
@options.json_option
@options.fail_on_option
@options.notify_option
@click.option(
    "--metrics-port", type=click.IntRange(1, 65535), metavar="N", help="Serve Prometheus metrics."
)
@click.option(
    "--metrics-address", default="127.0.0.1", show_default=True, help="Where to serve them."
)
@click.option(
    "--metrics-allow-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="Also accept this Host or Origin on loopback.",
)
@with_sources
def command(
    sources: SourceOptions,
    paths: tuple[str, ...],
    as_json: bool,
    fail_on: tuple[str, ...],
    metrics_port: int | None,
    metrics_address: str,
    allowed_hosts: tuple[str, ...],
) -> None:
    """Print a line for each alert as it fires, with no screen."""
    runtime = sources.runtime
    gate = WatchGate(options.parse_gate(runtime, fail_on))
    monitor = spending.live_monitor(sources, paths)
    notifiers = runtime.start_notifiers()
    printer = _Printer(runtime, as_json=as_json)
    monitor.listeners += [notifiers.on_alerts, printer.on_alerts]
    update_metrics = None
    if metrics_port:
        update_metrics = _serve_metrics(
            runtime, monitor, metrics_address, metrics_port, allowed_hosts
        )

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    view = monitor.view
    try:
        monitor.start()
        while not gate.is_decided(view, time.monotonic()):
            gate.note_alerts(printer.print_next_alerts(_CHECK_EVERY_S))
            view = monitor.view
            printer.print_new_problems(view.problems)
            if update_metrics is not None:
                update_metrics()
    except KeyboardInterrupt:
        view = monitor.view
        printer.print_new_problems(view.problems)
    finally:
        monitor.stop()
        printer.print_new_problems(notifiers.close(_LAST_DELIVERY_S))
    while alerts := printer.print_next_alerts(0):
        gate.note_alerts(alerts)
    output.exit_if_failed(runtime, gate.verdict(view))


class _Printer:
    """Prints each alert and each problem once.

    The reader thread only queues alerts, through `on_alerts`. The main thread prints them, so that
    a full pipe holds up no notifier.
    """

    def __init__(self, runtime: Runtime, *, as_json: bool) -> None:
        self._runtime = runtime
        self._as_json = as_json
        self._fired: SimpleQueue[tuple[Sequence[Alert], bool]] = SimpleQueue()
        self._printed_problems: set[Problem] = set()

    def on_alerts(self, alerts: Sequence[Alert], history: bool) -> None:
        self._fired.put((alerts, history))

    def print_next_alerts(self, timeout_s: float) -> Sequence[Alert]:
        """Wait for alerts, print them and return them. There are none if the time runs out."""
        try:
            alerts, history = self._fired.get(timeout=timeout_s)
        except Empty:
            return ()
        for alert in alerts:
            output.print_alert(self._runtime, alert, as_json=self._as_json, history=history)
        return alerts

    def print_new_problems(self, problems: Iterable[Problem]) -> None:
        """Print the problems that were not listed the last time. A higher count is no news."""
        current = set()
        for problem in problems:
            # A tally of further problems would be printed again each time that it grows.
            is_tally = problem.count != 1 and not problem.line
            if not is_tally:
                current.add(Problem(problem.message, problem.where, problem.line))
        output.print_problems(self._runtime, sorted(current - self._printed_problems, key=str))
        self._printed_problems = current


def _serve_metrics(
    runtime: Runtime, monitor: Monitor, address: str, port: int, allowed_hosts: Sequence[str]
) -> Callable[[], None]:
    """Start serving metrics. Returns a function that keeps the counters up between scrapes."""
    from treetop.reports.metrics import Metrics

    metrics = Metrics(lambda: monitor.view, [rule.kind for rule in runtime.rules], monitor.since_s)
    monitor.listeners.append(metrics.count)
    metrics.serve(address, port, allowed_hosts)
    updated_at = 0.0

    def update_if_due() -> None:
        nonlocal updated_at
        if time.monotonic() - updated_at > _METRICS_EVERY_S:
            metrics.update()
            updated_at = time.monotonic()

    return update_if_due
