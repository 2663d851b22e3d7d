"""`treetop top`."""

import click

from treetop.cli import options, output, screen, spending
from treetop.cli.sources import SourceOptions, with_sources


@click.command("top")
@options.paths_argument
@options.screen_options
@with_sources
def command(sources: SourceOptions, paths: tuple[str, ...], theme: str | None) -> None:
    """Watch agents live. This is what plain `treetop` does.

    PATH is a log file, or any folder that holds logs. With no terminal on standard output, it
    prints a snapshot.
    """
    if screen.has_terminal():
        screen.show(sources.runtime, spending.live_monitor(sources, paths), theme)
    else:
        output.print_snapshot(sources.runtime, spending.read_with_budgets(sources, paths))
