"""`treetop events`, which is also what runs at the far end of `--host`."""

import json
import os
import select
import sys
import time
from collections.abc import Iterable

import click
import msgspec

from treetop.api import Problem
from treetop.api._event_log import header_line
from treetop.api._gate import is_unread
from treetop.cli import options, output
from treetop.cli.sources import SourceOptions, with_sources
from treetop.engine.monitor import Monitor
from treetop.ingest.remote_stream import VIEWER_GREETING, Sync
from treetop.reports.event_schema import event_schema
from treetop.reports.export import Exporter

# Writing a sync line is also how this process learns that the other end of an ssh link has gone.
_SYNC_EVERY_S = 2.0
# ssh sends standard input one round trip after the command, which has started by then.
_AWAIT_GREETING_S = 1.0
_MAX_SYNCED_PROBLEMS = 20


@click.command("events")
@options.paths_argument
@click.option("--follow", "-f", is_flag=True, help="Keep writing events as they happen.")
@click.option("--schema", is_flag=True, help="Print the JSON Schema of a line instead.")
@with_sources
def command(sources: SourceOptions, paths: tuple[str, ...], follow: bool, schema: bool) -> None:
    """Write any source as an event log, on standard output."""
    if schema:
        click.echo(json.dumps(event_schema(), indent=2))
        return
    monitor = sources.monitor(paths) if follow else sources.monitor_from_history(paths)
    _write(header_line(global_ids=True))
    if not follow:
        view = monitor.read_once()
        _write_records(Exporter().changes(view))
        output.print_problems(sources.runtime, view.problems)
        return
    try:
        has_viewer = _is_greeted_by_viewer()
        if has_viewer:
            monitor.keeps_details = True
        _follow(monitor, Exporter(keeps_presence=has_viewer))
    except KeyboardInterrupt:
        pass
    finally:
        monitor.stop()


def _is_greeted_by_viewer() -> bool:
    """Whether another treetop reads the output, over ssh, and not a file or some other program."""
    if sys.stdin is None or sys.stdin.isatty():
        return False
    try:
        readable, _, _ = select.select([sys.stdin], [], [], _AWAIT_GREETING_S)
        if not readable:
            return False
        return os.read(sys.stdin.fileno(), len(VIEWER_GREETING)) == VIEWER_GREETING
    except OSError:
        return False  # `nohup` leaves standard input open for writing only.


def _follow(monitor: Monitor, exporter: Exporter) -> None:
    """Write events as they happen, with sync lines between them, until interrupted."""
    sync = Sync(time.time(), loaded=False)
    _write_records([sync])
    next_sync_at = time.monotonic() + _SYNC_EVERY_S
    while True:
        has_more = monitor.step()
        view = monitor.view
        loaded = view.loading is None
        # Events from half-read history would only have to be revised.
        if loaded:
            _write_records(exporter.changes(view))
        if loaded != sync.loaded or time.monotonic() >= next_sync_at:
            sync = Sync(time.time(), loaded, _worst_problems(view.problems))
            _write_records([sync])
            next_sync_at = time.monotonic() + _SYNC_EVERY_S
        if not has_more:
            monitor.sleep(next_sync_at - time.monotonic())


def _worst_problems(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    """Choose the problems to send. Skipped lines must not crowd out what fails `--fail-on`."""
    unread_first = sorted(problems, key=is_unread, reverse=True)
    return tuple(unread_first[:_MAX_SYNCED_PROBLEMS])


def _write_records(records: Iterable[msgspec.Struct]) -> None:
    _write(msgspec.json.Encoder().encode_lines(records))


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
