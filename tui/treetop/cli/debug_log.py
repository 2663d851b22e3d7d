"""Writes what treetop and its plugins log to the file that `--debug` names."""

import importlib.util
import logging
import os
import platform
import re
from collections import deque
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import click

from treetop.api import UserError, printable
from treetop.cli.target_files import holds_something_else
from treetop.ingest.faults import describe
from treetop.ingest.plugins import DISTRIBUTION, installed

logger = logging.getLogger(__name__)

# These are no faults, and the messages of some quote the command line.
_ORDINARY_ENDINGS = (UserError, BrokenPipeError, click.ClickException, click.exceptions.Exit)
_HEADER_START = "treetop debug log"
_LINE_FORMAT = "%(asctime)s %(levelname)s %(name)s [%(threadName)s] %(message)s"
_MAX_HELD_RECORDS = 1000
# Any part of a URL but its host can be a secret: a webhook's path is its password.
_URL = re.compile(r"(?P<scheme>\w{1,20}://)(?:[^\s/]*@)?(?P<host>[^\s/?#'\"]*)[^\s'\"]*")
_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
# A shorter value is a setting, such as a number of tokens, and hiding it would garble the log.
_MIN_SECRET_LENGTH = 8


class DebugLog(logging.Handler):
    """The root logger's handler for one run of treetop. Any thread may log to it.

    Plugins are loaded before their commands' options can be parsed, so it holds records back until
    `open` gives it a file.
    """

    def __init__(self) -> None:
        super().__init__()
        self._descriptor: int | None = None
        self._previous_level = logging.getLogger().level
        self._held: deque[logging.LogRecord] = deque(maxlen=_MAX_HELD_RECORDS)
        self._own_code = _own_code_paths()
        self.setFormatter(_RedactingFormatter())

    def __enter__(self) -> "DebugLog":
        root = logging.getLogger()
        root.setLevel(logging.DEBUG)
        root.addHandler(self)
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, _ORDINARY_ENDINGS):
            logger.error("The command failed.", exc_info=error)
        root = logging.getLogger()
        root.removeHandler(self)
        root.setLevel(self._previous_level)
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def open(self, path: Path) -> None:
        """Start appending to a file. Raises UserError if it cannot or must not be written."""
        header = (
            f"{_HEADER_START}: treetop {version(DISTRIBUTION)}, "
            f"Python {platform.python_version()}, {platform.system()} {platform.release()}\n"
        )
        try:
            _refuse_other_contents(path)
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            os.write(descriptor, header.encode())
        except OSError as error:
            raise UserError(f"The debug log {path} cannot be written: {describe(error)}.") from None
        self._descriptor = descriptor
        while self._held:
            self.handle(self._held.popleft())

    def filter(self, record: logging.LogRecord) -> bool:
        """Leave libraries out: httpx logs URLs, and the vendors' SDKs log prompts."""
        return any(Path(record.pathname).is_relative_to(path) for path in self._own_code)

    def emit(self, record: logging.LogRecord) -> None:
        if self._descriptor is None:
            self._held.append(record)
            return
        # Neither a full disk nor a malformed record may disturb the code that is logging.
        with suppress(Exception):
            # One unbuffered write, so that threads and forked readers cannot mix up their lines.
            os.write(self._descriptor, f"{self.format(record)}\n".encode())


class _RedactingFormatter(logging.Formatter):
    """Hides the secrets that an exception's text may quote, and anything a terminal would obey."""

    def __init__(self) -> None:
        super().__init__(_LINE_FORMAT)
        self._secrets = [
            value
            for name, value in os.environ.items()
            if _SECRET_VARIABLE.search(name) and len(value) >= _MIN_SECRET_LENGTH
        ]

    def format(self, record: logging.LogRecord) -> str:
        text = _URL.sub(r"\g<scheme>\g<host>", super().format(record))
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return "\n".join(printable(line) for line in text.split("\n"))


def _own_code_paths() -> list[str]:
    """The folders and files that hold the code of treetop and of its plugins."""
    package_names = {"treetop"} | {point.module.partition(".")[0] for point in installed()}
    paths: list[str] = []
    for name in package_names:
        spec = importlib.util.find_spec(name)
        if spec is not None:
            paths += spec.submodule_search_locations or [str(spec.origin)]
    return paths


def _refuse_other_contents(path: Path) -> None:
    """Someone who takes `--debug` for a switch may put an agent's log after it."""
    if holds_something_else(path, _HEADER_START.encode()):
        raise UserError(f"{path} is not a debug log, so it is left alone; give --debug a new file.")
