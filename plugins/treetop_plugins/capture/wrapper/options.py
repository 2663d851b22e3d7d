"""The command-line options that `treetop capture` and `treetop run` share."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import click

from treetop_plugins.capture.options import check_budget


class WrapperOptions(NamedTuple):
    """The command to run, and the values of the options."""

    command: tuple[str, ...]
    budget_usd: float | None = None
    fail_on: tuple[str, ...] = ()
    notify: tuple[str, ...] = ()


def wrapper_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add the options and the COMMAND argument, and pass them first, as `WrapperOptions`."""

    @click.option(
        "--budget",
        type=float,
        callback=check_budget,
        metavar="USD",
        help="Stop the command's spending at this amount, and exit with status 3.",
    )
    @click.option(
        "--fail-on",
        metavar="KIND,...",
        multiple=True,
        help="Exit with status 3 on these kinds of alert, on any, or on empty (no calls).",
    )
    @click.option(
        "--notify",
        metavar="NAME[=TARGET]",
        multiple=True,
        help="Switch a notifier on: terminal, webhook=URL or command=CMD.",
    )
    @click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
    @functools.wraps(function)
    def with_options(
        command: tuple[str, ...],
        budget: float | None,
        fail_on: tuple[str, ...],
        notify: tuple[str, ...],
        **others: Any,
    ) -> None:
        function(WrapperOptions(command, budget, fail_on, notify), **others)

    return with_options
