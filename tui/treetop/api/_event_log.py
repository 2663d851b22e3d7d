"""Reading and writing the lines of the event log."""

import math
import os
import re
from array import array
from bisect import bisect_left
from pathlib import Path
from typing import Any, get_args

import msgspec

from treetop.api._decoding import decoder, epoch
from treetop.api._events import (
    LATEST_TIME,
    Agent,
    Basis,
    Call,
    Dollars,
    Event,
    Origin,
    State,
    Stop,
    Tool,
)

SCHEMA = 1
TIME_FIELDS = ("at", "started", "first_token", "ended")
_SHAPES: dict[str, type[Event]] = {"agent": Agent, "call": Call, "tool": Tool}
# Past this many ids, speed matters more than naming the line that lacks its agent.
_MAX_TRACKED = 50_000
_MAX_WARNINGS = 20
_decode_object = decoder(dict[str, Any])

# For each type of event: its fields with a closed set of values, and what replaces any other value.
# Without a `stop`, a call could stay in flight or pass for truncated, so an unknown one is an end.
# Without a `basis`, its usage would pass for exact, so an unknown one is an estimate.
_CHOICES = {
    "agent": (("origin", get_args(Origin), None), ("state", get_args(State), None)),
    "call": (
        ("origin", get_args(Origin), None),
        ("stop", get_args(Stop), "end"),
        ("basis", get_args(Basis), "estimated"),
    ),
    "tool": (("origin", get_args(Origin), None),),
}
# JSON has no NaN or infinity, and these are the ways in which libraries write them anyway.
_NON_FINITE_COST = re.compile(rb'("cost_usd"\s*:\s*)(NaN|-?Infinity|-?[\d.]+[eE]\+?\d{3,})')


def header_line(*, global_ids: bool) -> bytes:
    header = {"type": "header", "schema": SCHEMA, **({"ids": "global"} if global_ids else {})}
    return msgspec.json.encode(header) + b"\n"


class EventLog:
    """Appends events to a log that only the user can read. Threads and processes may share it."""

    def __init__(self, path: str | os.PathLike[str], *, global_ids: bool = False) -> None:
        self.path = Path(path).absolute()
        self._header = header_line(global_ids=global_ids)

    def write(self, *events: Event) -> None:
        """Append the events together. Raises OSError if the disk will not take them."""
        lines = msgspec.json.Encoder().encode_lines(map(_encodable, events))
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # One write to a file opened for appending is never interleaved with another's.
        descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            size = os.fstat(descriptor).st_size
            if not size:
                lines = self._header + lines
            elif os.pread(descriptor, 1, size - 1) != b"\n":
                lines = b"\n" + lines  # a writer was killed, or the disk was full, in mid-line
            if os.write(descriptor, lines) < len(lines):
                raise OSError(f"only part of the events reached {self.path}; is the disk full?")
        finally:
            os.close(descriptor)


class EventDecoder:
    """Decodes the lines of one event log, in order."""

    def __init__(self) -> None:
        self.global_ids = False
        """Whether the log's header says so."""
        self.warnings: list[str] = []
        """The values that the last line lost. Each is mentioned once for the whole log."""
        self._warned: set[str] = set()
        self._mentioned = array("q")  # sorted hashes, in an eighth of the room of a set

    def decode(self, line: bytes) -> Event | None:
        """None for the header and for unknown types. Raises ValueError for a broken line."""
        self.warnings = []
        if b'"cost_usd"' in line:
            # In quotes, such a cost reaches `_drop_invalid_cost` and does not turn into null.
            line = _NON_FINITE_COST.sub(rb'\1"\2"', line)
        record = _decode_object(line)
        kind = record.get("type")
        if not isinstance(kind, str):
            raise ValueError("it has no `type`")
        if kind == "header":
            self._read_header(record)
        if kind not in _SHAPES:
            return None
        for name in ("id", "agent", "parent"):
            if type(record.get(name)) is int:
                record[name] = str(record[name])
        for name in TIME_FIELDS:
            if isinstance(record.get(name), str):
                record[name] = _seconds(name, record[name])
            if isinstance(record.get(name), int | float) and record[name] > LATEST_TIME:
                raise ValueError(f"`{name}` is too large for epoch seconds; is it in milliseconds?")
        if record.get("parent") == "":
            del record["parent"]
        self._replace_unknown_choices(kind, record)
        if kind == "call":
            self._drop_invalid_cost(record)
        event: Event = msgspec.convert(record, _SHAPES[kind], strict=False)
        if not isinstance(event, Agent):
            self._check_owner(kind, event)
        return event

    def _replace_unknown_choices(self, kind: str, record: dict[str, Any]) -> None:
        """Keep an event that has a value from a later release, or one with a typing mistake."""
        for name, choices, replacement in _CHOICES[kind]:
            value = record.get(name)
            if value and isinstance(value, str) and value not in choices:
                record[name] = replacement
                outcome = "ignored" if replacement is None else f"read as {replacement!r}"
                self._warn(
                    f"`{name}` is {value[:40]!r}, which is not one of {', '.join(choices)}; "
                    f"it is {outcome}, and the rest of the line counts"
                )

    def _drop_invalid_cost(self, record: dict[str, Any]) -> None:
        """Keep the tokens of a call whose cost is not an amount of dollars."""
        cost = record.get("cost_usd")
        if cost is None:
            return
        try:
            msgspec.convert(cost, Dollars, strict=False)
        except msgspec.ValidationError:
            del record["cost_usd"]
            self._warn(
                f"`cost_usd` is {str(cost)[:40]!r}, which is not an amount of dollars; "
                "the call's tokens count, and are priced from the catalogue"
            )

    def _warn(self, message: str) -> None:
        if message not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned.add(message)
            self.warnings.append(message)

    def _read_header(self, record: dict[str, Any]) -> None:
        self.global_ids = self.global_ids or record.get("ids") == "global"
        if isinstance(schema := record.get("schema"), int | float) and schema > SCHEMA:
            raise ValueError(
                f"the log has schema {schema} and this treetop knows {SCHEMA}; upgrade treetop"
            )

    def _check_owner(self, kind: str, event: Call | Tool) -> None:
        if self.global_ids or event.withdrawn or len(self._mentioned) > _MAX_TRACKED:
            return
        key = hash((kind, event.id))
        index = bisect_left(self._mentioned, key)
        if key not in self._mentioned[index : index + 1]:
            if event.agent is None:
                raise ValueError(f"the first mention of {kind} {event.id!r} must name its `agent`")
            self._mentioned.insert(index, key)


def _encodable(event: Event) -> object:
    """Spell out a cost of NaN or infinity. Written as null, it would hide the writer's mistake."""
    if (
        isinstance(event, Call)
        and isinstance(event.cost_usd, float)
        and not math.isfinite(event.cost_usd)
    ):
        return msgspec.to_builtins(event) | {"cost_usd": str(event.cost_usd)}
    return event


def _seconds(name: str, text: str) -> float:
    try:
        return float(text) if text.replace(".", "", 1).isdecimal() else epoch(text.strip().upper())
    except (ValueError, OverflowError):
        raise ValueError(
            f"`{name}` is {text[:40]!r}, which is neither epoch seconds nor RFC 3339"
        ) from None
