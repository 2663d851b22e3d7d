"""`treetop demo`."""

import time

import click

from treetop.cli import options, output, screen
from treetop.cli.settings import with_runtime
from treetop.engine.demo import simulate
from treetop.engine.replay import Replay
from treetop.engine.runtime import Runtime


@click.command("demo")
@click.option(
    "--seed", type=int, default=1, show_default=True, help="Another seed gives other figures."
)
@options.screen_options
@with_runtime
def command(runtime: Runtime, seed: int, theme: str | None) -> None:
    """Watch a simulated fan-out. No model is called."""
    now = time.time()
    replay = Replay(lambda: simulate(now, seed), start=now)
    monitor = runtime.replay_monitor(replay)
    if screen.has_terminal():
        screen.show(runtime, monitor, theme, replay=replay, badge="demo")
    else:
        click.echo("demo: these figures are simulated")
        output.print_snapshot(runtime, monitor.read_once())
