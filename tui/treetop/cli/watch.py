import signal
import sys
import time
from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue

import click

from treetop.api import Alert, Problem
from treetop.cli import options, output
from treetop.engine.monitor import Monitor
from treetop.engine.notifier_pool import NotifierPool
from treetop.engine.runtime import Runtime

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
@options.with_reading
def command(
    reading: options.SourceOptions,
    paths: tuple[str, ...],
    as_json: bool,
    fail_on: tuple[str, ...],
    metrics_port: int | None,
    metrics_address: str,
) -> None:
    """Print a line for each alert as it fires, with no screen."""
    runtime = reading.runtime
    failing, monitor = options.failing_kinds(runtime, fail_on), reading.monitor(paths)
    notifying = NotifierPool(runtime.plugins.registered("treetop_notifiers"), runtime.report)
    # Printed here and not in the reader thread, so that a full pipe holds up no notifier.
    fired: SimpleQueue[tuple[Sequence[Alert], bool]] = SimpleQueue()
    monitor.listeners += [notifying, lambda alerts, history: fired.put((alerts, history))]
    update_metrics = (
        _serve_metrics(runtime, monitor, metrics_address, metrics_port) if metrics_port else None
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    monitor.start()
    known: set[Problem] = set()
    updated_at = 0.0
    try:
        while True:
            try:
                alerts, history = fired.get(timeout=0.5)
            except Empty:
                alerts, history = (), False
            for alert in alerts:
                output.print_alert(runtime, alert, as_json, history=history)
            problems = {
                Problem(each.message, each.where, each.line)
                for each in monitor.view.problems
                if each.count == 1 or each.line
            }
            output.print_problems(runtime, sorted(problems - known, key=str))
            known = problems
            if any(alert.kind in failing for alert in alerts):
                sys.exit(options.ALERT_STATUS)
            if update_metrics is not None and time.monotonic() - updated_at > _METRICS_EVERY_S:
                update_metrics()
                updated_at = time.monotonic()
    except KeyboardInterrupt:
        pass
    finally:
        monitor.stop()
        notifying.close(_LAST_DELIVERY_S)


def _serve_metrics(
    runtime: Runtime, monitor: Monitor, address: str, port: int
) -> Callable[[], object]:
    from treetop.reports.metrics import Metrics

    metrics = Metrics(lambda: monitor.view, [rule.kind for rule in runtime.rules], monitor.since_s)
    monitor.listeners.append(metrics.count)
    metrics.serve(address, port)
    return metrics.update
