"""`treetop report`."""

import dataclasses
import shutil
import sys
from collections.abc import Sequence

import click

from treetop.api import printable
from treetop.cli import options, output
from treetop.cli.periods import with_period
from treetop.cli.progress import reading_progress
from treetop.cli.sources import SourceOptions, with_sources
from treetop.engine.config import parse_duration
from treetop.history.questions import Period
from treetop.reports import cells, markdown
from treetop.reports.group_question import GroupQuestion
from treetop.reports.group_tables import deleted_note
from treetop.reports.group_text import heading, report_lines, report_markdown
from treetop.reports.groupings import KEYS
from treetop.reports.groups import Report
from treetop.reports.lines import local_time, wrapped
from treetop.reports.rewards import Scoring
from treetop.reports.what_if import WhatIf

# An empty report looks this far back for the latest work. Any further could take long to read.
_LONGER_WINDOWS = ("1d", "7d")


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
@click.option("--wide", is_flag=True, help="Add tables of the cost by cause, and of speed.")
@options.json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--markdown", "as_markdown", is_flag=True, help="Print Markdown.")
@with_sources
@with_period
def command(
    sources: SourceOptions,
    paths: tuple[str, ...],
    by: list[str],
    reprice: dict[str, str],
    verbosity: float,
    success_at: float,
    optimal_tools: float | None,
    period: Period,
    wide: bool,
    as_json: bool,
    as_csv: bool,
    as_markdown: bool,
) -> None:
    """Group tokens, cost and speed; or price them on another model.

    \b
    treetop report --by day --from 2026-11 --until 2026-11
    treetop report --by project --since all --markdown
    """
    if [as_json, as_csv, as_markdown].count(True) > 1:
        raise click.UsageError("Choose one of --json, --csv and --markdown.")
    if "week" in by or "month" in by:
        # The usual window of a few hours would give only a sliver of one row.
        sources.since = sources.since or "all"
    runtime = sources.runtime
    what_if = None
    if reprice or verbosity != 1:
        what_if = WhatIf(runtime.catalogue, reprice, verbosity)

    question = GroupQuestion(by, what_if)
    with reading_progress() as progress:
        survey = sources.survey(paths, question, period, progress)
    scope = sources.scope(paths, period)
    report = Report(question, survey.trees, scope, Scoring(success_at, optimal_tools))
    if as_json:
        output.print_json(report.json())
    elif as_csv:
        _print_csv(report)
    elif not report.groups:
        _print_empty(sources, paths, question, report, as_markdown=as_markdown)
    elif as_markdown:
        output.print_utf8(report_markdown(report, wide=wide) + "\n")
    else:
        width = output.terminal_width()
        height = shutil.get_terminal_size().lines if width else None
        output.print_lines(runtime, report_lines(report, width, height, wide=wide))
    output.print_problems(runtime, survey.problems)


def _print_csv(report: Report) -> None:
    from treetop.reports.group_csv import report_csv  # Only CSV needs `csv` and `decimal`.

    output.print_utf8(report_csv(report))
    # A sentence would spoil the table, so what there is to say goes to standard error.
    if not report.groups:
        click.echo(printable(f"{_nothing_found(report)} {report.scope.how_to_widen()}"), err=True)
    elif sys.stderr.isatty():
        click.echo(printable(heading(report)), err=True)
    if report.totals.deleted_trees:
        click.echo(deleted_note(report), err=True)


def _nothing_found(report: Report) -> str:
    return f"No calls found. Period: {report.scope.words()}."


def _print_empty(
    sources: SourceOptions,
    paths: Sequence[str],
    question: GroupQuestion,
    report: Report,
    *,
    as_markdown: bool,
) -> None:
    """Name the period that holds no calls, and say how to find some."""
    sentences = [_nothing_found(report)]
    if latest := _latest_work(sources, paths, question):
        sentences.append(latest)
    sentences.append(report.scope.how_to_widen())
    if as_markdown:
        output.print_utf8(markdown.escape(" ".join(sentences)) + "\n")
        return
    lines = [line for sentence in sentences for line in wrapped(sentence, output.width())]
    output.print_lines(sources.runtime, lines)


def _latest_work(
    sources: SourceOptions, paths: Sequence[str], question: GroupQuestion
) -> str | None:
    """If the user chose nothing to read, say when the latest work was and how to see it."""
    usual_s = parse_duration(sources.window(paths))
    if sources.since or sources.hosts or usual_s is None:
        return None
    for window in _LONGER_WINDOWS:
        if (parse_duration(window) or 0) <= usual_s:
            continue
        with reading_progress() as progress:
            longer = dataclasses.replace(sources, since=window)
            survey = longer.survey(paths, question, progress=progress)
        ends = [tree.last_active for tree in survey.trees if tree.answer.groups]
        if ends:
            when = local_time(max(ends), "%F %H:%M")
            ago = cells.elapsed(survey.now - max(ends))
            return f"The latest work was at {when}, {ago} ago. Add --since {window} to see it."
    return None
