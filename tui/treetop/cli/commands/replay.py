"""`treetop replay`."""

import time
from collections.abc import Sequence
from pathlib import Path

import click

from treetop.api import Alert, UserError
from treetop.cli import options, output, screen
from treetop.cli.settings import with_runtime
from treetop.engine.monitor import Monitor
from treetop.engine.pacing import TICK_S
from treetop.engine.replay import Replay, read_event_log
from treetop.engine.runtime import Runtime
from treetop.ingest.faults import describe


@options.hidden_options("--no-history")
@click.command("replay")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option(
    "--speed",
    type=options.POSITIVE,
    default=1.0,
    show_default=True,
    help="Times as fast as it happened.",
)
@options.playback_options
@with_runtime
def command(runtime: Runtime, file: Path, speed: float, theme: str | None) -> None:
    """Play an event log back, alerts included.

    `p` pauses, and `+` and `-` change the speed. With no terminal, it prints each alert and then a
    snapshot.
    """
    try:
        events = read_event_log(file)
    except OSError as error:
        raise UserError(f"{file} cannot be read: {describe(error)}.") from None
    replay = Replay(lambda: events, speed=speed)
    replay.load()
    monitor = runtime.replay_monitor(replay)
    if screen.has_terminal():
        screen.show(runtime, monitor, theme, replay=replay, badge="replay")
    else:
        _play_as_text(runtime, monitor, replay)


def _play_as_text(runtime: Runtime, monitor: Monitor, replay: Replay) -> None:
    def print_alerts(alerts: Sequence[Alert], history: bool) -> None:
        for alert in alerts:
            output.print_alert(runtime, alert, as_json=False, history=history)

    monitor.listeners.append(print_alerts)
    while not replay.finished:
        has_more = monitor.step()
        time.sleep(0 if has_more else TICK_S)
    # The last events are still on their way from the poller's thread.
    time.sleep(TICK_S)
    output.print_snapshot(runtime, monitor.read_once())
