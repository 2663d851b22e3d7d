"""`treetop status`."""

import logging
import math
import sys
import time
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

import click
import platformdirs

from treetop.api import UserError, View, printable
from treetop.cli import options, output
from treetop.cli.sources import SourceOptions, with_sources
from treetop.engine.config import parse_duration
from treetop.history.days import start_of_day, start_of_month
from treetop.history.locks import taking_turns
from treetop.ingest.entry_points import EntryPoint, entry_points
from treetop.ingest.faults import describe
from treetop.reports.status import status_line

if TYPE_CHECKING:
    from treetop.engine.status import TreeStatus
    from treetop.history.questions import Survey

logger = logging.getLogger(__name__)

# These are no hooks, because loading every plugin would take longer than all the rest.
_STATUS_LINES = "treetop.status_lines"
_MAX_INPUT_BYTES = 2**22
# The window must still reach back to midnight when the reading has ended.
_READING_MARGIN_S = 300


@click.command("status")
@options.paths_argument
@with_sources
def command(sources: SourceOptions, paths: tuple[str, ...]) -> None:
    """Print one line, for tmux or a prompt.

    It tells who needs you, how many agents are busy, what today has cost, and the fullest quota.
    """
    try:
        line = status_line(_read(sources, paths), sources.runtime.config.alerts)
    except (UserError, click.ClickException):
        raise
    except Exception as error:  # A traceback has no room in a prompt.
        logger.exception("The status could not be worked out.")
        raise UserError(f"internal error: {describe(error)}") from error
    output.print_lines(sources.runtime, [output.unstyled(line)])


def _read(sources: SourceOptions, paths: Sequence[str]) -> View:
    """Return a view with the spending, and at least the trees that are busy or need the user."""
    from treetop.engine import status
    from treetop.engine.survey import survey_of_view

    config = sources.runtime.config
    sources.runtime.rules = []  # The line tells of no alert, and loading the rules takes time.
    now = time.time()
    for_states = _reaching_back(sources, paths, start_of_day(now))
    states_s = parse_duration(for_states.window(paths))
    needs_month = config.alerts.budget_usd_per_month is not None
    if sources.hosts or not (config.history or needs_month):
        view = for_states.read_once(paths)
        return status.with_spending(view, survey_of_view(view, status.StatusQuestion()), states_s)

    for_spending = for_states
    if needs_month:
        for_spending = _reaching_back(sources, paths, start_of_month(now))
    view, survey = _survey_and_view(for_spending, paths, sources.since, states_s)
    view = status.with_skipped_trees(view, survey, states_s)
    return status.with_spending(view, survey, parse_duration(for_spending.window(paths)))


def _survey_and_view(
    sources: SourceOptions, paths: Sequence[str], given_since: str | None, states_s: float | None
) -> tuple[View, "Survey[TreeStatus]"]:
    """Survey the sources, and view the trees of the last `states_s` that can have news."""
    from treetop.engine import status
    from treetop.engine.quiet_status import QuietStatus

    runtime = sources.runtime
    since_s = parse_duration(sources.window(paths))
    quiet = None
    if runtime.config.history and not paths:
        quiet = QuietStatus(runtime, given_since)
    if quiet is not None and (recalled := quiet.recall(since_s)):
        return recalled
    monitor = sources.monitor_from_history(paths)
    monitor.sources.allow_rewind()
    with closing(monitor.sources):
        with taking_turns(runtime.state_dir) if runtime.config.history else nullcontext():
            survey = sources.survey(paths, status.StatusQuestion(), open_sources=monitor.sources)
        stores = list(monitor.sources.pollers.stores.values())
        if survey.sources_of is None:  # The history is off, or could not be opened.
            monitor = sources.monitor(paths)
        else:
            monitor.sources.rewind(survey.sources_of(status.trees_with_news(survey)))
        monitor.since_s = states_s
        view = monitor.read_once()
    # A store is read whole, so the view also has its trees that are at rest.
    has_session = any(agent.event.presence is not None for agent in view.walk())
    if quiet is not None and survey.sources_of is not None and not has_session:
        quiet.keep(survey, monitor.sources, stores, since_s)
    return view, survey


def _reaching_back(sources: SourceOptions, paths: Sequence[str], start: float) -> SourceOptions:
    """Lengthen the usual window to begin before `start`. One that the user gave stays as it is."""
    needed_s = time.time() - start + _READING_MARGIN_S
    usual_s = parse_duration(sources.window(paths))
    if sources.since is not None or usual_s is None or usual_s >= needed_s:
        return sources
    return replace(sources, since=f"{math.ceil(needed_s / 60)}m")


def _status_line_option(point: EntryPoint) -> click.Option:
    """Return the flag for one program. Like `--help`, it acts before any setting is read."""

    def serve(ctx: click.Context, parameter: click.Parameter, is_given: bool) -> None:
        if is_given and not ctx.resilient_parsing:
            # The program reads UTF-8, whatever the locale is.
            click.echo(printable(_program_line(point)).encode())
            ctx.exit()

    return click.Option(
        [f"--{point.name}"],
        is_flag=True,
        expose_value=False,
        callback=serve,
        help="Be that program's status line, and learn from its input.",
    )


def _program_line(point: EntryPoint) -> str:
    """Return a line whatever happens, since a status line that fails is just left blank."""
    try:
        has_input = sys.stdin is not None and not sys.stdin.isatty()
        data = sys.stdin.buffer.read(_MAX_INPUT_BYTES) if has_input else b""
        return str(point.load()(data, platformdirs.user_state_path("treetop"), time.time()))
    except Exception as error:
        logger.exception("The status line for %s failed.", point.name)
        return f"treetop: {describe(error)}"


command.params += map(_status_line_option, entry_points(group=_STATUS_LINES))
