"""Printing."""

import json
import shutil
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from treetop.api import Alert, Problem, View
from treetop.engine.runtime import Runtime

if TYPE_CHECKING:
    from treetop.reports.lines import Line

NO_AGENTS = "No agents found. Try --since all, name a PATH, or see where treetop looks with `treetop doctor`."
_WIDTH_OF_A_PIPE = 132


def ascii_only(runtime: Runtime) -> bool:
    from treetop.reports.lines import locale_is_utf8

    return not locale_is_utf8() if runtime.config.ascii is None else runtime.config.ascii


def terminal_width() -> int | None:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def width() -> int:
    return terminal_width() or shutil.get_terminal_size((_WIDTH_OF_A_PIPE, 0)).columns


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def print_lines(runtime: Runtime, lines: Iterable["Line"], *, err: bool = False) -> None:
    from treetop.reports.lines import plain, to_ascii

    if text := "\n".join(map(plain, lines)):
        click.echo(to_ascii(text) if ascii_only(runtime) else text, err=err)


def print_problems(runtime: Runtime, problems: Iterable[Problem]) -> None:
    print_lines(runtime, ([(f"problem: {problem}", "")] for problem in problems), err=True)


def print_snapshot(runtime: Runtime, view: View) -> None:
    from treetop.reports import layout
    from treetop.reports.burn_cache import BurnCache
    from treetop.reports.rows import RenderContext, worst_alerts
    from treetop.reports.summary import snapshot_lines

    columns = layout.all_columns(runtime.plugins.registered("treetop_columns"), runtime.report)
    layout.check_keys(runtime.config.columns, columns)
    if view.trees:
        scene = RenderContext(BurnCache(view.now), runtime.config.alerts, worst_alerts(view.alerts))
        print_lines(runtime, snapshot_lines(view, scene, columns, runtime.config.columns, width()))
    else:
        click.echo(NO_AGENTS)
    print_problems(runtime, view.problems)


def print_alert(runtime: Runtime, alert: Alert, as_json: bool, *, history: bool = False) -> None:
    from treetop.reports.lines import local_time
    from treetop.reports.snapshot import alert_json

    if as_json:
        click.echo(json.dumps({**alert_json(alert), "at": alert.at, "history": history}))
    else:
        when = local_time(alert.at or 0, "%Y-%m-%d %H:%M:%S")
        print_lines(runtime, [[(f"{when} {alert.severity} {alert.kind}: {alert.message}", "")]])
