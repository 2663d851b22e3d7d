"""`treetop demo`."""

import time

import click

from treetop.cli import options, output, screen
from treetop.cli.settings import with_runtime
from treetop.engine.demo import simulate
from treetop.engine.demo_desk import simulate_desk
from treetop.engine.replay import Replay
from treetop.engine.runtime import Runtime


@options.hidden_options("--no-history")
@click.command("demo")
@click.option(
    "--seed", type=int, default=1, show_default=True, help="Another seed gives other figures."
)
@click.option(
    "--desk", is_flag=True, help="Show several interactive sessions, some of which need you."
)
@options.playback_options
@with_runtime
def command(runtime: Runtime, seed: int, desk: bool, theme: str | None) -> None:
    """Watch a simulated fan-out, or a desk of sessions. No model is called."""
    now = time.time()
    simulation = simulate_desk if desk else simulate
    replay = Replay(lambda: simulation(now, seed), start=now)
    monitor = runtime.replay_monitor(replay)
    if screen.has_terminal():
        screen.show(runtime, monitor, theme, replay=replay, badge="demo")
    else:
        click.echo("demo: these figures are simulated")
        output.print_snapshot(runtime, monitor.read_once())
