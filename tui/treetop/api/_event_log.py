"""Writes and reads the event log, which is treetop's own format of one JSON event on each line."""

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
TIME_FIELDS = ("at", "started", "first_token", "ended", "running_since", "compacted_at")
_ID_FIELDS = ("id", "agent", "parent")
_EVENT_TYPES: dict[str, type[Event]] = {"agent": Agent, "call": Call, "tool": Tool}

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
# 0.1.0 ignored these fields, so a program's log may use their names for something else.
_LATER_FIELDS = {
    "agent": {
        "waiting_for",
        "error",
        "compacted_at",
        "role",
        "cwd",
        "project",
        "branch",
        "compacted_tokens",
        "context_window",
        "quotas",
        "presence",
    },
    "call": {"failure", "region", "context_tokens"},
    "tool": {
        "waiting_for",
        "may_ask",
        "quick",
        "running_since",
        "polls",
        "result_digest",
        "summary",
    },
}
# JSON has no NaN or infinity, and these are the ways in which libraries write them anyway.
_NON_FINITE_COST = re.compile(rb'("cost_usd"\s*:\s*)(NaN|-?Infinity|-?[\d.]+[eE]\+?\d{3,})')

# Past this many ids, speed matters more than naming the line that lacks its agent.
_MAX_TRACKED_IDS = 50_000
_MAX_WARNINGS = 20
_decode_object = decoder(dict[str, Any])


def header_line(*, global_ids: bool) -> bytes:
    """Return the first line of an event log."""
    header = {"type": "header", "schema": SCHEMA}
    if global_ids:
        header["ids"] = "global"
    return msgspec.json.encode(header) + b"\n"


class EventLog:
    """Appends events to the file at `path`, whose name should end in `.treetop.jsonl`.

    The first write creates the file and its folder, which only the user can read. The file is not
    kept open, and any number of threads and processes may write to it on a local disk.

    Pass `global_ids=True` if your ids are unique everywhere, as UUIDs are. They then join the same
    agents and calls in other sources.
    """

    def __init__(self, path: str | os.PathLike[str], *, global_ids: bool = False) -> None:
        self.path = Path(path).absolute()
        """The absolute path of the file."""
        self._header = header_line(global_ids=global_ids)

    def write(self, *events: Event) -> None:
        """Append the events in one write. Raise OSError if the disk does not take them all."""
        lines = msgspec.json.Encoder().encode_lines(map(_encodable, events))
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # One write to a file opened for appending is never interleaved with another's.
        descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            data = self._prefix(descriptor) + lines
            if os.write(descriptor, data) < len(data):
                raise OSError(f"only part of the events reached {self.path}; is the disk full?")
        finally:
            os.close(descriptor)

    def _prefix(self, descriptor: int) -> bytes:
        """Return what must be written before new lines can follow."""
        size = os.fstat(descriptor).st_size
        if size == 0:
            return self._header
        if os.pread(descriptor, 1, size - 1) != b"\n":
            return b"\n"  # A writer was killed, or the disk was full, in the middle of a line.
        return b""


def _encodable(event: Event) -> object:
    """Spell out a cost of NaN or infinity. Written as null, it would hide the writer's mistake."""
    if not isinstance(event, Call) or not isinstance(event.cost_usd, float):
        return event
    if math.isfinite(event.cost_usd):
        return event
    return msgspec.to_builtins(event) | {"cost_usd": str(event.cost_usd)}


class EventDecoder:
    """Decodes the lines of one event log.

    It remembers the header and the ids that it has seen, so give it every line in order, from one
    thread, and use a new decoder for each log.

    It ignores an agent's `presence`, which is out of date as soon as it is stored. Pass
    `is_live=True` only for lines that a running treetop is writing at this moment.

    Attributes:
        global_ids: Whether the log's header says that its ids are unique everywhere.
        warnings: A sentence for each value that the last line lost. A value that comes again is
            mentioned only the first time.
    """

    def __init__(self, *, is_live: bool = False) -> None:
        self._is_live = is_live
        self.global_ids = False
        self.warnings: list[str] = []
        self._warned: set[str] = set()
        # Sorted hashes take an eighth of the room of a set.
        self._seen_ids = array("q")

    def decode(self, line: bytes) -> Event | None:
        """Return the event on a line, or None for the header and for a type that is not known.

        An unknown `state`, `stop`, `basis` or `origin` and an invalid `cost_usd` cost the event
        only that field, and are named in `warnings`. Any other fault raises ValueError.
        """
        self.warnings = []
        if b'"cost_usd"' in line:
            # In quotes, such a cost reaches `_drop_invalid_cost` and does not turn into null.
            line = _NON_FINITE_COST.sub(rb'\1"\2"', line)
        record = _decode_object(line)
        kind = record.get("type")
        if not isinstance(kind, str):
            raise ValueError("it has no `type`")
        kind = _normalise_word(kind)
        if kind in _EVENT_TYPES:
            return self._read_event(kind, record)
        if kind == "header":
            self._read_header(record)
        elif "usage" in record:
            # Other types are left to later releases, but tokens must not vanish without a word.
            self._warn(f"`type` is {kind[:40]!r} and not 'call', so its `usage` is not counted")
        return None

    def _read_header(self, record: dict[str, Any]) -> None:
        if record.get("ids") == "global":
            self.global_ids = True
        schema = record.get("schema")
        if isinstance(schema, int | float) and schema > SCHEMA:
            raise ValueError(
                f"the log has schema {schema} and this treetop knows {SCHEMA}; upgrade treetop"
            )

    def _read_event(self, kind: str, record: dict[str, Any]) -> Event:
        record["type"] = kind
        if not self._is_live:
            record.pop("presence", None)
        _normalise_ids(record)
        self._drop_invalid_later_fields(kind, record)
        _normalise_times(record)
        self._replace_unknown_choices(kind, record)
        if kind == "call":
            self._drop_invalid_cost(record)
        event: Event = msgspec.convert(record, _EVENT_TYPES[kind], strict=False)
        if not isinstance(event, Agent):
            self._require_agent_on_first_mention(kind, event)
        return event

    def _drop_invalid_later_fields(self, kind: str, record: dict[str, Any]) -> None:
        for name in _LATER_FIELDS[kind].intersection(record):
            if name == "error" and type(record[name]) is int:
                record[name] = str(record[name])
            alone = {"id": "-", name: record[name]}
            try:
                _normalise_times(alone)
                msgspec.convert(alone, _EVENT_TYPES[kind], strict=False)
            except ValueError:
                del record[name]
                self._warn(f"`{name}` has a value of the wrong type; the rest of the line counts")

    def _replace_unknown_choices(self, kind: str, record: dict[str, Any]) -> None:
        """Keep an event that has a value from a later release, or one with a typing mistake."""
        for name, choices, replacement in _CHOICES[kind]:
            value = record.get(name)
            if not value or not isinstance(value, str) or value in choices:
                continue
            record[name] = _normalise_word(value)
            if record[name] not in choices:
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

    def _require_agent_on_first_mention(self, kind: str, event: Call | Tool) -> None:
        # With global ids, another source may say whose it is.
        if self.global_ids or event.withdrawn or len(self._seen_ids) > _MAX_TRACKED_IDS:
            return
        key = hash((kind, event.id))
        index = bisect_left(self._seen_ids, key)
        if index < len(self._seen_ids) and self._seen_ids[index] == key:
            return
        if event.agent is None:
            raise ValueError(f"the first mention of {kind} {event.id!r} must name its `agent`")
        self._seen_ids.insert(index, key)


def _normalise_word(word: str) -> str:
    """Accept `Call` or `LENGTH`, as the enums of many languages are written."""
    return word.strip().lower()


def _normalise_ids(record: dict[str, Any]) -> None:
    """Accept a number as an id, and an empty `parent` as none."""
    for name in _ID_FIELDS:
        if type(record.get(name)) is int:  # `isinstance` would also let true and false through.
            record[name] = str(record[name])
    if record.get("parent") == "":
        del record["parent"]


def _normalise_times(record: dict[str, Any]) -> None:
    """Turn times that are written as text into epoch seconds, and refuse milliseconds."""
    for name in TIME_FIELDS:
        value = record.get(name)
        if isinstance(value, str):
            value = _parse_time(name, value)
            record[name] = value
        if isinstance(value, int | float) and value > LATEST_TIME:
            raise ValueError(f"`{name}` is too large for epoch seconds; is it in milliseconds?")


def _parse_time(name: str, text: str) -> float:
    is_number = text.replace(".", "", 1).isdecimal()
    try:
        return float(text) if is_number else epoch(text.strip().upper())
    except (ValueError, OverflowError):
        raise ValueError(
            f"`{name}` is {text[:40]!r}, which is neither epoch seconds nor RFC 3339"
        ) from None
