"""How the fields of several events about the same agent, call or tool combine."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec import UNSET, Struct, structs

from treetop.api import Agent, Call, Event, Usage

E = TypeVar("E", bound=Event)
S = TypeVar("S", bound=Struct)

# In each of these tables, the lower rank is trusted more.
_BASIS_RANK = {None: 0, "reported": 0, "estimated": 1, "lower_bound": 2}
# The wire knows best what a call used, and a program's own files know best who did what.
_WIRE_FIRST = {"wire": 0, "trace": 1, "file": 2, None: 2}
FILE_FIRST = {"file": 0, None: 0, "trace": 1, "wire": 2}


def revise(old: E, new: E) -> E:
    """Return a copy of `old` with the fields that `new` carries."""
    revised = _overlay(old, new)
    if isinstance(revised, Call):
        assert isinstance(old, Call)
        assert isinstance(new, Call)
        if new.usage is not None:
            revised.usage = _revised_usage(old, new)
            revised.basis = new.basis
        if old.aliases and new.aliases:
            revised.aliases = tuple(dict.fromkeys(old.aliases + new.aliases))
    elif isinstance(revised, Agent):
        assert isinstance(new, Agent)
        if new.state is not None:  # These two explain a state, and go with it.
            revised.waiting_for = new.waiting_for
            revised.error = new.error
    return revised


def combine(parts: Sequence[E]) -> E:
    """Return one new event from what several sources say.

    Each field comes from the most trusted part that has it. Among equals, the earlier part wins.
    """
    streaming = _still_streaming(parts)
    ranked = sorted(parts, key=lambda part: (part is not streaming, _rank(part)))
    best = ranked[0]
    merged = structs.replace(ranked[-1])
    for part in reversed(ranked[:-1]):
        merged = revise(merged, part)
    merged.origin = best.origin
    if isinstance(merged, Call):
        assert isinstance(best, Call)
        merged.responses = best.responses
        if streaming is not None:
            merged.ended = None
    return merged


def _overlay(old: S, new: S) -> S:
    # None means "not said" in every field but `responses`, where it means "unknown".
    carried = {
        name: value
        for name, value in zip(new.__struct_fields__, structs.astuple(new), strict=True)
        if value is not UNSET and (value is not None or name == "responses")
    }
    return structs.replace(old, **carried)


def _revised_usage(old: Call, new: Call) -> Usage | None:
    if old.usage is None or new.usage is None:
        return new.usage or old.usage
    kept = old.usage
    if _BASIS_RANK[old.basis] != _BASIS_RANK[new.basis] and new.usage.output is not None:
        # A guess at the reasoning must not pass for a part of a reported output.
        kept = structs.replace(kept, reasoning=None)
    try:
        return _overlay(kept, new.usage)
    except ValueError:  # The older counts contradict the newer ones.
        return new.usage


def _rank(event: Event) -> tuple[float, ...]:
    """How far one source's event is trusted. Lower is better."""
    if isinstance(event, Call):
        lacks_output = event.usage is None or event.usage.output is None
        return event.in_flight, lacks_output, _BASIS_RANK[event.basis], _WIRE_FIRST[event.origin]
    if isinstance(event, Agent):
        return not event.claim, FILE_FIRST[event.origin], -(event.at or 0)
    return FILE_FIRST[event.origin], event.ended is None


def _still_streaming(parts: Sequence[Event]) -> Call | None:
    """Return the wire's part, if it sees the response go on and no source has a stop reason.

    A log that writes each block as it completes makes such a response look ended.
    """
    calls = [part for part in parts if isinstance(part, Call)]
    if any(call.stop for call in calls):
        return None
    streaming = [call for call in calls if call.origin == "wire" and call.in_flight]
    return max(streaming, key=lambda call: call.at or 0, default=None)
