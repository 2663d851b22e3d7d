"""Reports faults without quoting the traffic, which holds prompts and keys."""

import logging
import sys
import traceback
from contextlib import suppress


def log_fault(
    logger: logging.Logger, message: str, error: BaseException, level: int = logging.DEBUG
) -> None:
    """Log an error's type and traceback, but not its text, which can quote a body or a header."""
    if logger.isEnabledFor(level):
        frames = "".join(traceback.format_tb(error.__traceback__))
        kind = type(error).__name__
        logger.log(level, "%s\nTraceback (most recent call last):\n%s%s", message, frames, kind)


def warn_user(message: str) -> None:
    """Print a line on standard error, unless that is closed or lies on a full disk."""
    with suppress(OSError):
        print(f"treetop: {message}", file=sys.stderr)
