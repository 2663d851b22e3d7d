"""`treetop explain`."""

from dataclasses import replace

import click

from treetop.cli import options, output
from treetop.cli.periods import with_period
from treetop.cli.progress import reading_progress
from treetop.cli.sources import SourceOptions, with_sources
from treetop.history.questions import ALL_TIME, Period, Survey
from treetop.reports.explain.as_json import explanation_json
from treetop.reports.explain.as_markdown import explanation_markdown
from treetop.reports.explain.change import DatedRun, RunsQuestion, dated_runs
from treetop.reports.explain.explanation import explain_survey
from treetop.reports.explain.question import CasesQuestion, TreeCases
from treetop.reports.explain.text import explanation_lines
from treetop.reports.lines import wrapped
from treetop.reports.markdown import escape


def _known_runs(
    sources: SourceOptions, paths: tuple[str, ...], period: Period, survey: Survey[TreeCases]
) -> list[DatedRun] | None:
    """Read the runs of all time to compare with, or return None if the survey is enough."""
    has_read_all = sources.window(paths) == "all" and period == ALL_TIME
    if has_read_all or not any(tree.answer.run for tree in survey.trees):
        return None
    with reading_progress() as progress:
        all_time = replace(sources, since="all").survey(paths, RunsQuestion(), ALL_TIME, progress)
    return dated_runs(all_time.trees)


@click.command("explain")
@options.paths_argument
@options.json_option
@click.option("--markdown", "as_markdown", is_flag=True, help="Print Markdown.")
@click.option(
    "--html", "page_file", metavar="FILE", help="Write one web page; - is standard output."
)
@with_sources
@with_period
def command(
    sources: SourceOptions,
    period: Period,
    paths: tuple[str, ...],
    as_json: bool,
    as_markdown: bool,
    page_file: str | None,
) -> None:
    """Rank what the money went on, with a next step for each finding."""
    if [as_json, as_markdown, page_file is not None].count(True) > 1:
        raise click.UsageError("Choose only one of --json, --markdown and --html.")
    runtime = sources.runtime
    scope = sources.scope(paths, period)
    with reading_progress() as progress:
        survey = sources.survey(paths, CasesQuestion(runtime.config.alerts), period, progress)
    explanation = explain_survey(survey, scope.words(), _known_runs(sources, paths, period, survey))

    nothing_found = f"No calls found ({scope.words()}). {scope.how_to_widen()}"
    width = output.prose_width()
    if page_file is not None:
        from treetop.cli.explain_page import write_page

        write_page(page_file, explanation, survey, scope)
    elif as_json:
        output.print_json(explanation_json(explanation, scope))
    elif as_markdown:
        text = explanation_markdown(explanation) if explanation.trees else escape(nothing_found)
        output.print_utf8(text + "\n")
    elif explanation.trees:
        output.print_lines(runtime, explanation_lines(explanation, width))
    else:
        output.print_lines(runtime, wrapped(nothing_found, width))
    output.print_problems(runtime, survey.problems)
