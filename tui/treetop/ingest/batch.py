"""Checks what a provider gives before the model sees it."""

import os
import zlib
from collections.abc import Sequence
from functools import lru_cache
from sys import intern

import msgspec

from treetop.api import Agent, Call, Event, Tool, printable
from treetop.api._events import SCOPE_SEPARATOR

_MAX_TEXT = 200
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
    restart: bool = False
    """All that the source said before is taken back first."""


def scope_of(source: str) -> str:
    """The prefix that keeps a source's ids apart from all others'. The same on every run."""
    encoded = os.fsencode(source)
    return f"{zlib.crc32(encoded):08x}{zlib.crc32(encoded[::-1]) & 0xFFFF:04x}{SCOPE_SEPARATOR}"


def admit(given: Sequence[object], scope: str, written_at: float) -> tuple[list[Event], list[str]]:
    """Valid, scoped and printable copies of the events; and why each of the others was refused."""
    events, refusals = _validate(given)
    tidy(events, scope, written_at)
    return events, refusals


def tidy(events: Sequence[Event], scope: str, written_at: float) -> None:
    for event in events:
        event.id = scope + event.id
        if isinstance(event, Call):
            _tidy_call(event, scope, written_at)
        elif isinstance(event, Tool):
            event.agent = event.agent and intern(scope + event.agent)
            event.name = event.name and _name(event.name)
        else:
            _tidy_agent(event, scope)


def _validate(given: Sequence[object]) -> tuple[list[Event], list[str]]:
    # Structs are not checked when they are built. A round trip checks every type and bound, at C speed.
    try:
        return _decode(_encode(given)), []
    except (msgspec.MsgspecError, TypeError, ValueError, OverflowError, RecursionError) as error:
        if len(given) == 1:
            return [], [f"gave an invalid event: {str(error).replace('$[0]', '$')}"]
    first, second = _validate(given[: len(given) // 2]), _validate(given[len(given) // 2 :])
    return first[0] + second[0], first[1] + second[1]


@lru_cache(maxsize=4096)
def _name(text: str) -> str:
    """Also makes equal names one object, which saves memory on every call."""
    return printable(text[:_MAX_TEXT])


@lru_cache(maxsize=256)
def _limit(tokens: int) -> int:
    """Equal limits as one object, likewise."""
    return tokens


def _tidy_call(call: Call, scope: str, written_at: float) -> None:
    call.agent = call.agent and intern(scope + call.agent)
    call.model = call.model and _name(call.model)
    call.requested_model = call.requested_model and _name(call.requested_model)
    call.effort = call.effort and _name(call.effort)
    call.service_tier = call.service_tier and _name(call.service_tier)
    call.error = call.error and _name(call.error)
    call.signature_class = call.signature_class and _name(call.signature_class)
    call.cap = call.cap and _limit(call.cap)
    call.default_cap = call.default_cap and _limit(call.default_cap)
    if scope and call.aliases:
        call.aliases = tuple(scope + alias for alias in call.aliases)
    if (
        call.ended is None
        and call.at is None
        and call.stop is None
        and call.usage
        and call.usage.output
    ):
        call.at = written_at


def _tidy_agent(agent: Agent, scope: str) -> None:
    agent.id = intern(agent.id)
    agent.parent = agent.parent and intern(scope + agent.parent)
    agent.label = agent.label and printable(agent.label[:_MAX_TEXT])
    agent.provider = agent.provider and _name(agent.provider)
    agent.host = agent.host and _name(agent.host)
    agent.tags = agent.tags and tuple(map(_name, agent.tags))
