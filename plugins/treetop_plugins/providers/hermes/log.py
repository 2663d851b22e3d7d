"""Follows `logs/agent.log`, the only place where Hermes records single calls."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from treetop.api import Usage, epoch
from treetop_plugins.providers.files import Stamp, stamp_of

# Hermes renames a full log to `.1`, and keeps three of those.
_OLDEST_FIRST = ("agent.log.3", "agent.log.2", "agent.log.1", "agent.log")
_LINE = re.compile(
    rb"^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3}) [A-Z]+ \[(\S+)\] "
    rb"agent\.(?:conversation_loop|conversation_compression|turn_context): (.*)",
    re.MULTILINE,
)
_TURN_START = re.compile(r"conversation turn: session=\S+ model=(\S+)")
_RESPONSE = re.compile(
    r"API call #(?P<number>\d+): model=(?P<model>.*?) provider=.*? in=(?P<input>\d{1,12}) "
    r"out=(?P<output>\d{1,12}) total=\d+ latency=(?P<latency>\d+\.\d)s"
    r"(?: cache=(?P<cache>\d{1,12}))?"
)
_FAILED_ATTEMPT = re.compile(r"API call failed \(attempt \S+ error_type=(\w+)")
_HTTP_STATUS = re.compile(r" summary=HTTP (\d{3})")
# Hermes can put a prefix such as `[subagent-0]` before these.
_GAVE_UP = re.compile(r"\s*(?:\[\S+\] )?(?:API call failed after|Non-retryable client error)")
_TURN_END = re.compile(r"Turn ended: reason=(\w+)")


class Entry(Struct):
    """A line of the log. It has no time zone, so `at` reads it as local time."""

    at: float


class TurnStart(Entry):
    """A turn begins, with this model."""

    model: str


class Response(Entry):
    """A call has ended. Its `number` starts again at 1 when the session is resumed."""

    number: int
    model: str
    usage: Usage
    latency_s: float


class FailedAttempt(Entry):
    """A request failed with an HTTP status or a type of error. Hermes may try again."""

    error: str


class GaveUp(Entry):
    """Hermes does not try again after the latest failed attempt."""


class Compression(Entry):
    """The context was compressed."""


class TurnEnd(Entry):
    """A turn is over."""

    reason: str


class AgentLog:
    """Remembers how far each file of the log has been read. Only the poller's thread calls it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._latest_file = folder / _OLDEST_FIRST[-1]
        # A file is known by its first line, because rotation changes names and reuses inodes.
        self._offsets: dict[bytes, int] = {}
        self._stamp: Stamp | None = None

    def has_changed(self) -> bool:
        """Return whether anything was written since the last complete `read`."""
        return stamp_of(self._latest_file) != self._stamp

    def read(self) -> Iterator[tuple[str, Entry]]:
        """Yield each new entry, with the id of its session."""
        stamp = stamp_of(self._latest_file)
        for name in _OLDEST_FIRST:
            for time, session_id, text in _LINE.findall(self._new_lines(self._folder / name)):
                with suppress(ValueError):  # The line is damaged, and the store still has its sums.
                    if entry := _parse(epoch(time.decode()), text.decode(errors="replace")):
                        yield session_id.decode(), entry
        self._stamp = stamp

    def _new_lines(self, path: Path) -> bytes:
        try:
            with path.open("rb") as file:
                first_line = file.readline()
                offset = self._offsets.get(first_line, 0)
                file.seek(offset)
                data = file.read()
        except FileNotFoundError:
            return b""
        whole_lines = data[: data.rfind(b"\n") + 1]
        if whole_lines:
            self._offsets[first_line] = offset + len(whole_lines)
        return whole_lines


def _parse(at: float, text: str) -> Entry | None:
    if line := _RESPONSE.match(text):
        usage = Usage.fitted(
            input=int(line["input"]), cache_read=int(line["cache"] or 0), output=int(line["output"])
        )
        return Response(at, int(line["number"]), line["model"], usage, float(line["latency"]))
    if line := _TURN_START.match(text):
        return TurnStart(at, line[1])
    if line := _TURN_END.match(text):
        return TurnEnd(at, line[1])
    if line := _FAILED_ATTEMPT.match(text):
        status = _HTTP_STATUS.search(text)
        return FailedAttempt(at, status[1] if status else line[1])
    if text.startswith("context compression done"):
        return Compression(at)
    if _GAVE_UP.match(text):
        return GaveUp(at)
    return None
