"""Checks and cleans the events of a provider before the model sees them."""

import os
import zlib
from collections.abc import Sequence
from functools import cache, lru_cache
from sys import intern

import msgspec

from treetop.api import Agent, Call, Event, Presence, Quota, Tool, printable
from treetop.api._event_log import TIME_FIELDS
from treetop.api._events import LATEST_TIME, SCOPE_SEPARATOR

_MAX_TEXT = 200
_MAX_PATH = 4096
_MAX_QUOTAS = 16
# Most of these counts are small, so each value occurs in many calls.
_SMALL_COUNTS = ("output", "reasoning", "cache_write", "cache_write_1h")
_SHARED_COUNTS_BELOW = 8192
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[Event], strict=False).decode


class Batch(msgspec.Struct, kw_only=True):
    """Events from one source, in order."""

    source: str
    provider: str
    written_at: float
    events: list[Event] = []
    host: str | None = None
    scope: str = ""
    """The prefix for the events' ids, which `tidy` adds."""
    restart: bool = False
    """Whether all earlier events of the source are to be withdrawn first."""
    path: bytes = b""
    size: int = 0
    """The log file that the events came from, and how many of its bytes they took."""


def scope_of(source: str) -> str:
    """Returns the prefix that keeps a source's ids apart. It is the same on every run."""
    encoded = os.fsencode(source)
    # With 32 bits alone, two of 10,000 sources would share a prefix in one case out of 100.
    forwards = zlib.crc32(encoded)
    backwards = zlib.crc32(encoded[::-1]) & 0xFFFF
    return f"{forwards:08x}{backwards:04x}{SCOPE_SEPARATOR}"


def admit(
    unchecked: Sequence[object], scope: str, written_at: float, *, with_presence: bool = True
) -> tuple[list[Event], list[str]]:
    """Returns tidied copies of the valid events, and what is wrong with each other one."""
    events, refusals = _validate(unchecked)
    tidy(events, scope, written_at, with_presence=with_presence)
    share_small_counts(events)
    return events, refusals


def tidy(events: Sequence[Event], scope: str, written_at: float, *, with_presence: bool) -> None:
    """Scopes the ids of valid events and makes their text printable, in place.

    Only probes and other hosts are trusted `with_presence`, since a presence allows a signal.
    """
    for event in events:
        event.id = scope + event.id
        # A failing `isinstance` takes five times as long, and valid events have these very types.
        if type(event) is Call:
            _tidy_call(event, scope, written_at)
        elif type(event) is Tool:
            event.agent = event.agent and intern(scope + event.agent)
            event.name = event.name and _name(event.name)
            event.waiting_for = event.waiting_for and _name(event.waiting_for)
            event.summary = event.summary and printable(event.summary[:_MAX_TEXT])
        elif type(event) is Agent:
            _tidy_agent(event, scope)
            if event.presence is not None:
                event.presence = _tidied_presence(event.presence) if with_presence else None


def share_small_counts(events: Sequence[Event]) -> None:
    """Makes equal token counts one object, in place, to save memory while the events are kept."""
    for event in events:
        if type(event) is Call and event.usage is not None:
            for name in _SMALL_COUNTS:
                count = getattr(event.usage, name)
                if count and count < _SHARED_COUNTS_BELOW:
                    msgspec.structs.force_setattr(event.usage, name, _small_numbers()[count])


@cache
def _small_numbers() -> tuple[int, ...]:
    return tuple(range(_SHARED_COUNTS_BELOW))


def _validate(unchecked: Sequence[object]) -> tuple[list[Event], list[str]]:
    # Structs are not checked when they are built. A round trip checks every type and bound, at C
    # speed. If it fails, halving the list finds the invalid events.
    try:
        return _decode(_encode(unchecked)), []
    except (msgspec.MsgspecError, TypeError, ValueError, OverflowError, RecursionError) as error:
        if len(unchecked) == 1:
            refusal = f"gave an invalid event: {str(error).replace('$[0]', '$')}"
            return _without_impossible_times(unchecked[0]), [refusal]
    middle = len(unchecked) // 2
    first_events, first_refusals = _validate(unchecked[:middle])
    last_events, last_refusals = _validate(unchecked[middle:])
    return first_events + last_events, first_refusals + last_refusals


def _without_impossible_times(event: object) -> list[Event]:
    """Returns the rest of an event whose only fault is a time, such as one in the year 1.

    A call's start often comes from the line before it, which must not cost the call its tokens.
    """
    if not isinstance(event, Event):
        return []
    impossible = [name for name in TIME_FIELDS if _is_impossible_time(getattr(event, name, None))]
    if not impossible:
        return []
    if "ended" in impossible:
        impossible.append("started")  # With a start alone, it would pass for still running.
    rest = msgspec.structs.replace(event, **dict.fromkeys(impossible))
    events, _ = _validate([rest])
    return events


def _is_impossible_time(value: object) -> bool:
    return isinstance(value, int | float) and not 0 <= value <= LATEST_TIME


@lru_cache(maxsize=4096)
def _name(text: str) -> str:
    """Returns a short, printable name. The cache makes equal names one object, to save memory."""
    return printable(text[:_MAX_TEXT])


@lru_cache(maxsize=256)
def _limit(tokens: int) -> int:
    """Returns its argument. The cache makes equal limits one object, to save memory."""
    return tokens


def _tidy_call(call: Call, scope: str, written_at: float) -> None:
    call.agent = call.agent and intern(scope + call.agent)
    if scope and call.aliases:
        call.aliases = tuple(scope + alias for alias in call.aliases)
    if call.ended is None and is_undated_progress(call):
        call.at = written_at
    _share_repeated_values(call)


def _share_repeated_values(call: Call) -> None:
    # This runs for every call, so it is written out. `x and f(x)` leaves an unset field as it is.
    call.model = call.model and _name(call.model)
    call.requested_model = call.requested_model and _name(call.requested_model)
    call.signature_class = call.signature_class and _name(call.signature_class)
    call.cap = call.cap and _limit(call.cap)
    call.default_cap = call.default_cap and _limit(call.default_cap)
    if call.effort or call.service_tier or call.region or call.error or call.failure:
        call.effort = call.effort and _name(call.effort)
        call.service_tier = call.service_tier and _name(call.service_tier)
        call.region = call.region and _name(call.region)
        call.error = call.error and _name(call.error)
        call.failure = call.failure and _name(call.failure)


def is_undated_progress(call: Call) -> bool:
    """Whether the event counts the output so far of a call in flight, without saying as of when."""
    return call.at is None and call.stop is None and bool(call.usage and call.usage.output)


def _tidy_agent(agent: Agent, scope: str) -> None:
    agent.id = intern(agent.id)
    agent.parent = agent.parent and intern(scope + agent.parent)
    agent.label = agent.label and printable(agent.label[:_MAX_TEXT])
    agent.provider = agent.provider and _name(agent.provider)
    agent.host = agent.host and _name(agent.host)
    agent.tags = agent.tags and tuple(map(_name, agent.tags))
    agent.waiting_for = agent.waiting_for and _name(agent.waiting_for)
    agent.error = agent.error and _name(agent.error)
    agent.role = agent.role and _name(agent.role)
    agent.cwd = agent.cwd and intern(printable(agent.cwd[:_MAX_PATH]))
    agent.project = agent.project and _name(agent.project)
    agent.branch = agent.branch and _name(agent.branch)
    agent.quotas = agent.quotas and tuple(map(_tidied_quota, agent.quotas[:_MAX_QUOTAS]))


def _tidied_quota(quota: Quota) -> Quota:
    return msgspec.structs.replace(quota, provider=_name(quota.provider), name=_name(quota.name))


def _tidied_presence(presence: Presence) -> Presence:
    return msgspec.structs.replace(presence, status=presence.status and _name(presence.status))
