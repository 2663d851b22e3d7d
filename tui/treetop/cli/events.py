import json
import sys
import time

import click
import msgspec

from treetop.api._event_log import header_line
from treetop.cli import options, output
from treetop.engine.monitor import TICK_S, Monitor
from treetop.ingest.remote_stream import Sync
from treetop.reports.event_schema import event_schema
from treetop.reports.export import Exporter

# Also how this process learns that the other end of an ssh link has gone.
_SYNC_EVERY_S = 2.0
_SYNCED_PROBLEMS = 20


@click.command("events")
@options.paths_argument
@click.option("--follow", "-f", is_flag=True, help="Keep writing events as they happen.")
@click.option("--schema", is_flag=True, help="Print the JSON Schema of a line instead.")
@options.with_reading
def command(
    reading: options.SourceOptions, paths: tuple[str, ...], follow: bool, schema: bool
) -> None:
    """Write any source as an event log, on standard output."""
    if schema:
        click.echo(json.dumps(event_schema(), indent=2))
        return
    monitor = reading.monitor(paths)
    _write(header_line(global_ids=True))
    if follow:
        _follow(monitor)
    else:
        view = monitor.read_once()
        _write(msgspec.json.Encoder().encode_lines(Exporter().changes(view)))
        output.print_problems(reading.runtime, view.problems)


def _follow(monitor: Monitor) -> None:
    exporter, encoder = Exporter(), msgspec.json.Encoder()
    _write(encoder.encode_lines([Sync(time.time(), loaded=False)]))
    synced_at, was_loaded = time.monotonic(), False
    try:
        while True:
            more, view = monitor.step(), monitor.view
            # Half-read history would only have to be revised.
            loaded = view.loading is None
            lines: list[object] = list(exporter.changes(view)) if loaded else []
            if loaded != was_loaded or time.monotonic() - synced_at > _SYNC_EVERY_S:
                lines.append(Sync(time.time(), loaded, view.problems[:_SYNCED_PROBLEMS]))
                synced_at, was_loaded = time.monotonic(), loaded
            _write(encoder.encode_lines(lines))
            time.sleep(0 if more else TICK_S)
    except KeyboardInterrupt:
        pass
    finally:
        monitor.stop()


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
