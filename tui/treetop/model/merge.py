"""How the fields of two events for the same thing combine."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from msgspec import UNSET, Struct, structs

from treetop.api import Agent, Call, Event, Tool, Usage

E = TypeVar("E", bound=Event)
S = TypeVar("S", bound=Struct)

_BASIS_RANK = {None: 0, "reported": 0, "estimated": 1, "lower_bound": 2}
_WIRE_FIRST = {"wire": 0, "trace": 1, "file": 2, None: 2}
_FILE_FIRST = {"file": 0, None: 0, "trace": 1, "wire": 2}


def _overlay(under: S, over: S) -> S:
    carried = {
        name: value
        for name, value in zip(over.__struct_fields__, structs.astuple(over), strict=True)
        if value is not UNSET and (value is not None or name == "responses")
    }
    return structs.replace(under, **carried)


def _overlay_usage(under: Call, over: Call) -> Usage | None:
    if under.usage is None or over.usage is None:
        return over.usage or under.usage
    known = under.usage
    if _BASIS_RANK[under.basis] != _BASIS_RANK[over.basis] and over.usage.output is not None:
        known = structs.replace(
            known, reasoning=None
        )  # a guess must not pass for part of a reported count
    try:
        return _overlay(known, over.usage)
    except ValueError:  # the older counts contradict the newer ones
        return over.usage


def revise(old: E, new: E) -> E:
    """`old`, with the fields that `new` carries."""
    revised = _overlay(old, new)
    if isinstance(revised, Call):
        assert isinstance(old, Call)
        assert isinstance(new, Call)
        if new.usage is not None:
            revised.usage, revised.basis = _overlay_usage(old, new), new.basis
        if old.aliases and new.aliases:
            revised.aliases = tuple(dict.fromkeys(old.aliases + new.aliases))
    return revised


def _rank(event: E) -> tuple[float, ...]:
    """Lower is better."""
    if isinstance(event, Call):
        counted = event.usage is not None and event.usage.output is not None
        return event.in_flight, not counted, _BASIS_RANK[event.basis], _WIRE_FIRST[event.origin]
    if isinstance(event, Agent):
        return not event.claim, _FILE_FIRST[event.origin], -(event.at or 0)
    return _FILE_FIRST[event.origin], event.ended is None


def combine(parts: Sequence[E]) -> E:
    """One event from what several sources say. Among equals, the earlier part wins."""
    streaming = _still_streaming(parts)
    *others, best = sorted(parts, key=lambda part: (part is not streaming, _rank(part)))[::-1]
    if not others:
        return structs.replace(best)
    merged = others[0]
    for part in (*others[1:], best):
        merged = revise(merged, part)
    merged.origin = best.origin
    if isinstance(merged, Call):
        assert isinstance(best, Call)
        merged.responses = best.responses
        merged.ended = None if streaming else merged.ended
    return merged


def _still_streaming(parts: Sequence[Event]) -> Call | None:
    """A log that writes each block as it completes makes a response look ended while the wire sees it go on."""
    calls = [part for part in parts if isinstance(part, Call)]
    if any(call.stop for call in calls):
        return None
    return max(
        (c for c in calls if c.origin == "wire" and c.in_flight),
        key=lambda call: call.at or 0,
        default=None,
    )


def owner_rank(event: Call | Tool, agent: Agent | None) -> tuple[float, ...]:
    """How good a source's word is on whose call or tool this is. Lower is better."""
    started = agent.started if agent is not None and agent.started is not None else float("inf")
    return not event.claim, bool(agent and agent.provisional), _FILE_FIRST[event.origin], started


def origins(parts: Iterable[Call]) -> frozenset[str]:
    return frozenset(part.origin or "file" for part in parts)
