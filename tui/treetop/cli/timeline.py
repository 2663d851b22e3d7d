import click

from treetop.cli import options, output
from treetop.reports.snapshot import SCHEMA
from treetop.reports.timeline import Timeline


@click.command("timeline")
@options.paths_argument
@options.json_option
@options.with_reading
def command(reading: options.SourceOptions, paths: tuple[str, ...], as_json: bool) -> None:
    """Print each tree's waterfall, critical path and fan-outs."""
    view = reading.once(paths)
    timelines = [Timeline(tree, view.now, output.width()) for tree in view.trees]
    if as_json:
        output.print_json({"schema": SCHEMA, "trees": [timeline.json() for timeline in timelines]})
    elif not timelines:
        click.echo(output.NO_AGENTS)
    else:
        output.print_lines(
            reading.runtime,
            [line for timeline in timelines for line in ([], *timeline.lines())][1:],
        )
    output.print_problems(reading.runtime, view.problems)
