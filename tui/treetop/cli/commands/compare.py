"""`treetop compare`."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from treetop.api import UserError, printable
from treetop.cli import options, output
from treetop.cli.sources import SourceOptions, with_sources
from treetop.reports.compare import Comparison, Side
from treetop.reports.rewards import Scoring


@click.command("compare")
@click.argument("paths", nargs=-1, required=True, metavar="A B...", type=click.Path(readable=False))
@options.success_option
@options.json_option
@with_sources
def command(
    sources: SourceOptions, paths: tuple[str, ...], success_at: float, as_json: bool
) -> None:
    """Put runs, or folders of repeated runs, side by side."""
    if len(paths) < 2:
        raise click.UsageError("Name at least two runs, or folders of runs.")
    views = [sources.read_once([path]) for path in paths]
    for path, view in zip(paths, views, strict=True):
        output.print_problems(sources.runtime, view.problems)
        if not view.trees:
            raise UserError(f"{path} holds no runs.")

    names = _short_names(paths, sources.runtime.cwd or Path())
    sides = [Side(name, view.trees) for name, view in zip(names, views, strict=True)]
    comparison = Comparison(sides, views[-1].now, Scoring(success_at))
    if as_json:
        output.print_json(comparison.json())
    else:
        output.print_lines(sources.runtime, comparison.lines())


def _short_names(paths: Sequence[str], cwd: Path) -> list[str]:
    """Name each path by what is left once the start and the end that all share are removed."""
    split_paths = [os.path.normpath(cwd / path).split(os.sep) for path in paths]
    while _can_drop_part(split_paths, 0):
        split_paths = [parts[1:] for parts in split_paths]
    while _can_drop_part(split_paths, -1):
        split_paths = [parts[:-1] for parts in split_paths]
    return [printable(os.sep.join(parts)) for parts in split_paths]


def _can_drop_part(split_paths: list[list[str]], index: int) -> bool:
    """Whether all paths have the same part at this index, and each has another part besides."""
    shared = split_paths[0][index]
    return all(len(parts) > 1 and parts[index] == shared for parts in split_paths)
