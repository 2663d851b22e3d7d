"""Logs faults without quoting the traffic, which holds prompts and keys, and warns the user."""

import logging
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import click

from treetop.api import printable


def log_fault(
    logger: logging.Logger, message: str, error: BaseException, level: int = logging.DEBUG
) -> None:
    """Log an error's type and traceback, but not its text, which can quote a body or a header."""
    if logger.isEnabledFor(level):
        frames = "".join(traceback.format_tb(error.__traceback__))
        kind = type(error).__name__
        logger.log(level, "%s\nTraceback (most recent call last):\n%s%s", message, frames, kind)


def say(line: str) -> None:
    """Print a line on standard error at once."""
    # The stream may be closed or lie on a full disk, and the command's exit status still matters.
    with suppress(OSError):
        click.echo(f"treetop: {printable(line)}", err=True)


_show_warning: Callable[[str], None] = say


def warn_user(message: str) -> None:
    """Tell the user something, by default in a line on standard error."""
    _show_warning(message)


@contextmanager
def warnings_sent_to(show: Callable[[str], None]) -> Iterator[None]:
    """Have `show` take this process's warnings, as while another program owns the terminal."""
    global _show_warning
    _show_warning = show
    try:
        yield
    finally:
        _show_warning = say
