import os

import click

from treetop.api import UserError, printable
from treetop.cli import options, output
from treetop.reports.compare import Comparison, Side
from treetop.reports.rewards import Scoring


@click.command("compare")
@click.argument("paths", nargs=-1, required=True, metavar="A B...", type=click.Path(readable=False))
@options.success_option
@options.json_option
@options.with_reading
def command(
    reading: options.SourceOptions, paths: tuple[str, ...], success_at: float, as_json: bool
) -> None:
    """Put runs, or folders of repeated runs, side by side."""
    if len(paths) < 2:
        raise click.UsageError("Name at least two runs, or folders of runs.")
    views = [reading.once([path]) for path in paths]
    for path, view in zip(paths, views, strict=True):
        output.print_problems(reading.runtime, view.problems)
        if not view.trees:
            raise UserError(f"{path} holds no runs.")
    sides = [Side(name, view.trees) for name, view in zip(_short_names(paths), views, strict=True)]
    comparison = Comparison(sides, views[-1].now, Scoring(success_at))
    if as_json:
        output.print_json(comparison.json())
    else:
        output.print_lines(reading.runtime, comparison.lines())


def _short_names(paths: tuple[str, ...]) -> list[str]:
    """Only the parts in which the paths differ."""
    parts = [os.path.abspath(path).split(os.sep) for path in paths]
    for end in (0, -1):
        while min(map(len, parts)) > 1 and len({each[end] for each in parts}) == 1:
            for each in parts:
                del each[end]
    return [printable(os.sep.join(each)) for each in parts]
