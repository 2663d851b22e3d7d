"""Lets a plugin's command take the options by which treetop's own commands choose what to read."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from treetop.api._hooks import Context
from treetop.api._view import View

F = TypeVar("F", bound=Callable[..., Any])
_MARK = "_treetop_with_reading"


class Reading(Protocol):
    """What the user has told a command to read. A function marked `@with_reading` gets one."""

    @property
    def context(self) -> Context:
        """The plugin's context, with the settings that `--config` and the other options give.

        Use it in place of the hook's context, which was made before the options were parsed.
        """

    @property
    def paths(self) -> Sequence[str]:
        """The paths as the user gave them. If there are none, the usual places are read."""

    @property
    def since(self) -> str:
        """How far back it reads, in the form that `--since` takes, such as `6h` or `all`."""

    def read(self) -> View:
        """Read once, as `treetop snapshot` would with the same options, and return the view.

        It raises UserError for a missing path. A host that cannot be read is in `view.problems`.
        """


def with_reading(function: F) -> F:
    """Give a plugin's command the reading options, and pass it a `Reading` as its first argument.

    The options are those of `treetop snapshot`: `[PATH]...` after the command's own arguments,
    `--since`, `--host`, `--local`, `--ssh-config`, `--remote-command`, `--cap`, `--budget`,
    `--ascii`, `--config` and `--disable`. treetop adds them when it runs the command, which must
    not be a group or have options of these names. Put the decorator directly above the function:

        @click.command()
        @click.option("--busy", is_flag=True)
        @with_reading
        def count(reading: Reading, busy: bool) -> None:
            view = reading.read()
    """
    setattr(function, _MARK, True)
    return function


def wants_reading(function: Callable[..., Any]) -> bool:
    """Return whether a command's function is marked with `with_reading`."""
    return getattr(function, _MARK, False)
