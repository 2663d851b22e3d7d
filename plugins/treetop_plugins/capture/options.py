"""What the servers' commands and settings have in common."""

from pathlib import Path
from typing import Annotated

import click
from msgspec import Meta, Struct

log_option = click.option(
    "--log",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write this log, not one in the state folder.",
)
PORT = click.IntRange(0, 65535)


class Retention(Struct, frozen=True, forbid_unknown_fields=True):
    """When a server's own logs in the state folder are deleted."""

    keep_days: Annotated[float, Meta(gt=0)] = 14.0
    keep_mb: Annotated[float, Meta(gt=0)] = 512.0
