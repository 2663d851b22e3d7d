"""Prints the commands' results. `reports` is imported late, since `--json` needs little of it."""

import json
import shutil
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from treetop.api import Alert, Problem, View
from treetop.api._gate import Verdict
from treetop.engine.runtime import Runtime

if TYPE_CHECKING:
    from treetop.reports.lines import Line

NO_AGENTS = (
    "No agents found. Try --since all, name a PATH, "
    "or see where treetop looks with `treetop doctor`."
)
_TABLE_WIDTH_IN_A_PIPE = 132
_PROSE_WIDTH_IN_A_PIPE = 80


def ascii_only(runtime: Runtime) -> bool:
    """Whether to keep to ASCII: as the user has set it, or else as the locale needs."""
    from treetop.reports.lines import locale_is_utf8

    if runtime.config.ascii is not None:
        return runtime.config.ascii
    return not locale_is_utf8()


def terminal_width() -> int | None:
    """The terminal's width, or None if standard output is not a terminal."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def width() -> int:
    """The width to lay a table out in. For a pipe, the `COLUMNS` variable can set it."""
    return terminal_width() or shutil.get_terminal_size((_TABLE_WIDTH_IN_A_PIPE, 0)).columns


def prose_width() -> int:
    """The width to wrap sentences at."""
    return terminal_width() or _PROSE_WIDTH_IN_A_PIPE


def unstyled(text: str) -> "Line":
    """A line of text with no style."""
    return [(text, "")]


def print_utf8(text: str) -> None:
    """Print text that is meant for a file or a program, as UTF-8 whatever the locale."""
    click.echo(text.encode(), nl=False)


def print_json(value: object) -> None:
    """Print JSON, indented for a terminal and on one line for a program."""
    click.echo(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def print_lines(runtime: Runtime, lines: Iterable["Line"], *, err: bool = False) -> None:
    """Print lines without their styles, on standard output or with `err` on standard error."""
    from treetop.reports.lines import plain, to_ascii

    text = "\n".join(plain(line) for line in lines)
    if text:
        click.echo(to_ascii(text) if ascii_only(runtime) else text, err=err)


def print_sections(runtime: Runtime, sections: Iterable[Iterable["Line"]]) -> None:
    """Print groups of lines, with a blank line between them."""
    lines: list[Line] = []
    for section in sections:
        if lines:
            lines.append(unstyled(""))
        lines += section
    print_lines(runtime, lines)


def print_problems(runtime: Runtime, problems: Iterable[Problem]) -> None:
    """Print a line for each problem, on standard error."""
    print_lines(runtime, [unstyled(f"problem: {problem}") for problem in problems], err=True)


def print_snapshot(runtime: Runtime, view: View) -> None:
    """Print the trees as a table, followed by their alerts and the problems."""
    from treetop.reports import layout
    from treetop.reports.burn_cache import BurnCache
    from treetop.reports.rows import RenderContext, worst_alerts
    from treetop.reports.summary import snapshot_lines

    config = runtime.config
    columns = layout.all_columns(runtime.plugins.registered("treetop_columns"), runtime.report)
    layout.check_keys(config.columns, columns)
    if view.trees:
        context = RenderContext(BurnCache(view.now), config.alerts, worst_alerts(view.alerts))
        context.with_summaries = config.details
        is_terminal = terminal_width() is not None
        lines = snapshot_lines(
            view, context, columns, config.columns, width(), wraps_notes=is_terminal
        )
        print_lines(runtime, lines)
    else:
        click.echo(NO_AGENTS)
    print_problems(runtime, view.problems)


def print_alert(runtime: Runtime, alert: Alert, *, as_json: bool, history: bool) -> None:
    """Print an alert on one line. `history` says that it arose before treetop started."""
    from treetop.reports.lines import local_time
    from treetop.reports.snapshot import alert_json, fired_at

    if as_json:
        fields = alert_json(alert, history=history)
        click.echo(json.dumps({**fields, "at": alert.at, "history": history}))
    else:
        when = local_time(fired_at(alert, history=history) or 0, "%Y-%m-%d %H:%M:%S")
        text = f"{when} {alert.severity} {alert.kind}: {alert.full_message}"
        print_lines(runtime, [unstyled(text)])


def exit_if_failed(runtime: Runtime, verdict: Verdict) -> None:
    """If `--fail-on` has failed, give the reasons on standard error and exit with its status."""
    if verdict.status:
        lines = [unstyled(f"treetop: {reason}") for reason in verdict.reasons]
        print_lines(runtime, lines, err=True)
        sys.exit(verdict.status)
