"""Runs the benchmarks on Linux, and prints their figures as rows of a Markdown table."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.benchmarks import (
    history,
    idle,
    keys,
    live,
    long_session,
    memory,
    node_shim,
    one_shot,
    shim,
    tap,
    week,
)
from tests.benchmarks.bench import Bench

BENCHMARKS = {
    "one-shot": one_shot.run,
    "history-200": history.medium,
    "history-2000": history.large,
    "history-small": history.small_logs,
    "first-frame": keys.first_frame,
    "append": live.append_to_screen,
    "append-peer": live.append_to_peers_screen,
    "long-session": long_session.run,
    "crowd": keys.crowd,
    "keys-crowd": keys.keys_in_a_crowd,
    "keys-long": keys.keys_in_a_long_session,
    "idle": idle.run,
    "busy": live.busy,
    "memory": memory.run,
    "week": week.run,
    "ssh": live.over_ssh,
    "hang-up": live.hang_up,
    "tap": tap.run,
    "shim": shim.run,
    "node-shim": node_shim.run,
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@click.option(
    "--keep",
    type=click.Path(path_type=Path),
    help="A scratch folder that keeps corpora for the next run.",
)
def main(names, keep):
    with ExitStack() as stack:
        bench = Bench(keep.absolute() if keep else Path(stack.enter_context(TemporaryDirectory())))
        for name in names or BENCHMARKS:
            BENCHMARKS[name](bench)


main()
