"""`treetop report`."""

import sys

import click

from treetop.cli import options, output
from treetop.cli.sources import SourceOptions, with_sources
from treetop.reports.group_tables import report_csv, report_lines
from treetop.reports.groups import KEYS, Report
from treetop.reports.rewards import Scoring
from treetop.reports.what_if import WhatIf


def _parse_group_keys(
    ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> list[str]:
    """The keys that `--by` names, in order and without repeats."""
    keys = [key.lower() for key in options.split_commas(values)]
    for key in keys:
        if key not in KEYS:
            raise click.BadParameter(f"cannot group by {key!r}; choose from {', '.join(KEYS)}")
    return list(dict.fromkeys(keys))


def _parse_model_swaps(
    ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> dict[str, str]:
    """Map each model that `--reprice` names to the model to price it as."""
    swaps = {}
    for value in values:
        source, _, target = value.partition("=")
        if not source.strip() or not target.strip():
            raise click.BadParameter(
                "write it as FROM=TO, such as gemini-3.5-flash-lite=muse-spark-1.2"
            )
        swaps[source.strip()] = target.strip()
    return swaps


@click.command("report")
@options.paths_argument
@click.option(
    "--by",
    default=["model"],
    multiple=True,
    callback=_parse_group_keys,
    metavar="KEY,...",
    help=f"{', '.join(KEYS)} [model].",
)
@click.option(
    "--reprice",
    multiple=True,
    callback=_parse_model_swaps,
    metavar="FROM=TO",
    help="Price a model's calls on another.",
)
@click.option(
    "--verbosity",
    type=click.FloatRange(0, 1000, min_open=True),
    default=1.0,
    metavar="X",
    help="Scale their output.",
)
@options.success_option
@click.option(
    "--optimal-tools",
    type=options.POSITIVE,
    metavar="N",
    help="The tool calls that a rollout needs.",
)
@options.json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@with_sources
def command(
    sources: SourceOptions,
    paths: tuple[str, ...],
    by: list[str],
    reprice: dict[str, str],
    verbosity: float,
    success_at: float,
    optimal_tools: float | None,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Group tokens, cost and speed; or price them on another model."""
    if as_json and as_csv:
        raise click.UsageError("Choose either --json or --csv.")
    runtime = sources.runtime
    what_if = None
    if reprice or verbosity != 1:
        what_if = WhatIf(runtime.catalogue, reprice, verbosity)

    view = sources.read_once(paths)
    report = Report(view, by, what_if, Scoring(success_at, optimal_tools))
    if as_json:
        output.print_json(report.json())
    elif as_csv:
        # As bytes, so that the file is UTF-8 whatever the locale.
        sys.stdout.buffer.write(report_csv(report).encode())
    else:
        output.print_lines(runtime, report_lines(report, output.terminal_width()))
    output.print_problems(runtime, view.problems)
