"""Reports faults without quoting the traffic, which holds prompts and keys."""

import logging
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


def log_fault(
    logger: logging.Logger, message: str, error: BaseException, level: int = logging.DEBUG
) -> None:
    """Log an error's type and traceback, but not its text, which can quote a body or a header."""
    if logger.isEnabledFor(level):
        frames = "".join(traceback.format_tb(error.__traceback__))
        kind = type(error).__name__
        logger.log(level, "%s\nTraceback (most recent call last):\n%s%s", message, frames, kind)


def _print_warning(message: str) -> None:
    with suppress(OSError):  # Standard error may be closed, or lie on a full disk.
        print(f"treetop: {message}", file=sys.stderr)


_show_warning: Callable[[str], None] = _print_warning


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
        _show_warning = _print_warning
