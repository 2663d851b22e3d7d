"""The flags `--from` and `--until`, which cut a command's figures to some days."""

import functools
from typing import Any

import click

from treetop.cli.options import CommandFunction, option_group
from treetop.cli.sources import SourceOptions
from treetop.engine.dates import Days, parse_days
from treetop.history.questions import Period


def _parse_date(ctx: click.Context, parameter: click.Parameter, value: str | None) -> Days | None:
    if value is None:
        return None
    try:
        days = parse_days(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if days is None:
        raise click.BadParameter(
            f"{value!r} is no date; write it like 2026-11-30, 2026-11, today or yesterday"
        )
    return days


_period_options = option_group(
    click.option(
        "--from",
        "first",
        callback=_parse_date,
        metavar="DATE",
        help="Count calls from this local day on: 2026-11-30, 2026-11, today or yesterday.",
    ),
    click.option(
        "--until",
        "last",
        callback=_parse_date,
        metavar="DATE",
        help="Count calls up to and including this day or month.",
    ),
)


def with_period(function: CommandFunction) -> CommandFunction:
    """Add `--from` and `--until` to a command, and pass it a `Period` as `period`.

    Put it directly below `with_sources`. Either flag implies `--since all`, unless that is given.
    """

    @_period_options
    @functools.wraps(function)
    def command(
        sources: SourceOptions, *, first: Days | None, last: Days | None, **options: Any
    ) -> Any:
        if first and last and first.first > last.last:
            raise click.UsageError(
                f"--from {first.first} is after --until {last.last}; swap the two dates."
            )
        if first or last:
            sources.since = sources.since or "all"
        period = Period(first.start if first else None, last.end if last else None)
        return function(sources, period=period, **options)

    return command
