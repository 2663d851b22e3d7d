"""`treetop status`."""

import logging
import math
import sys
import time

import click
import platformdirs

from treetop.api import UserError, printable
from treetop.cli import options, output
from treetop.cli.sources import SourceOptions, with_sources
from treetop.engine.config import parse_duration
from treetop.ingest.entry_points import EntryPoint, entry_points
from treetop.ingest.plugins import describe
from treetop.reports.status import start_of_day, status_line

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
        if sources.since is None and not paths:
            sources.since = _window_with_today(sources.runtime.config.since)
        view = sources.read_once(paths)
        line = status_line(view, parse_duration(sources.window(paths)))
    except (UserError, click.ClickException):
        raise
    except Exception as error:  # A traceback has no room in a prompt.
        logger.exception("The status could not be worked out.")
        raise UserError(f"internal error: {describe(error)}") from error
    output.print_lines(sources.runtime, [output.unstyled(line)])


def _window_with_today(usual: str) -> str:
    """Return the usual window, or a longer one that begins before midnight."""
    now = time.time()
    today_s = now - start_of_day(now) + _READING_MARGIN_S
    usual_s = parse_duration(usual)
    if usual_s is None or usual_s >= today_s:
        return usual
    return f"{math.ceil(today_s / 60)}m"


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
