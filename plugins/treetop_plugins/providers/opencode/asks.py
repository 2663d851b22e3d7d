"""Finds the requests for a permission in OpenCode's log, which all its processes share.

Such a line names no session, but every line names its process as a `run`, and each step of a
session begins with a line that names both.
"""

import re
from pathlib import Path
from typing import NamedTuple

from treetop.api import epoch
from treetop_plugins.providers.files import tail

# A step logs about 2 KB, so this reaches back over hundreds of steps of other sessions.
_TAIL_BYTES = 1_000_000
_LINE_START = rb"^timestamp=(?P<time>\S+) level=\w+ run=(?P<run>\w+) "
_STEP = re.compile(_LINE_START + rb"message=process ", re.MULTILINE)
_ASK = re.compile(
    _LINE_START + rb"message=asking id=per_\w+ permission=(?P<name>\S+)", re.MULTILINE
)


class Ask(NamedTuple):
    """A request for a permission, such as `bash` or `edit`. It may have been answered."""

    at: float
    permission: str


def asks_in_latest_step(log: Path, session_id: str) -> list[Ask] | None:
    """Return what a session's process has asked since the session's latest step began.

    Return None if the log does not show that step.
    """
    try:
        return _asks_in(tail(log, _TAIL_BYTES), session_id)
    except (OSError, ValueError):
        return None


def _asks_in(text: bytes, session_id: str) -> list[Ask] | None:
    position = text.rfind(f" message=process session.id={session_id} ".encode())
    if position < 0:
        return None
    step = _STEP.match(text, text.rfind(b"\n", 0, position) + 1)
    if step is None:
        return None
    return [
        Ask(epoch(line["time"].decode()), line["name"].decode())
        for line in _ASK.finditer(text, position)
        if line["run"] == step["run"]
    ]
