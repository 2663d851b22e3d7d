"""`treetop timeline`."""

import click

from treetop.cli import options, output
from treetop.cli.sources import SourceOptions, with_sources
from treetop.reports.snapshot import SCHEMA
from treetop.reports.timeline import Timeline


@click.command("timeline")
@options.paths_argument
@options.json_option
@with_sources
def command(sources: SourceOptions, paths: tuple[str, ...], as_json: bool) -> None:
    """Print each tree's waterfall, critical path and fan-outs."""
    view = sources.read_once(paths)
    timelines = [Timeline(tree, view.now, output.width()) for tree in view.trees]
    if as_json:
        output.print_json({"schema": SCHEMA, "trees": [timeline.json() for timeline in timelines]})
    elif not timelines:
        click.echo(output.NO_AGENTS)
    else:
        output.print_sections(sources.runtime, [timeline.lines() for timeline in timelines])
    output.print_problems(sources.runtime, view.problems)
