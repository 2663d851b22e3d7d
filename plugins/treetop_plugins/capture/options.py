"""The command-line options and settings that the servers have in common."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import click
from msgspec import Meta, Struct

Command = TypeVar("Command", bound=Callable[..., None])

log_option = click.option(
    "--log",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write this log, not one in the state folder.",
)


def port_option(default: int) -> Callable[[Command], Command]:
    """Return the decorator for a server's `--port` option."""
    return click.option(
        "--port",
        type=click.IntRange(0, 65535),
        default=default,
        show_default=True,
        metavar="N",
        help="0 is any free port.",
    )


def check_budget(_ctx: click.Context, _option: click.Parameter, usd: float | None) -> float | None:
    """Validate the value of `--budget`."""
    if usd is not None and not 0 < usd < math.inf:
        raise click.BadParameter("give an amount of dollars above 0")
    return usd


class ServerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[plugins.NAME]` table of a command that runs a server."""

    keep_days: Annotated[float, Meta(gt=0)] = 14.0
    """The server's own logs in the state folder are deleted at this age."""
    keep_mb: Annotated[float, Meta(gt=0)] = 512.0
    """The oldest of those logs are deleted once they take more room than this."""
    allowed_hosts: tuple[str, ...] = ()
    """Names or globs that a request's `Host` and `Origin` may have, besides this machine's."""
