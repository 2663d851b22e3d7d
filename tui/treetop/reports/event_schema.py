"""The JSON Schema of one line of the event log, generated from the event classes."""

from collections.abc import Iterable

import msgspec

from treetop.api import Agent, Call, Event, Tool
from treetop.api._event_log import SCHEMA, TIME_FIELDS
from treetop.reports.figures_json import Json


def event_schema() -> Json:
    """Return a schema that accepts an event, the header, or a type that readers skip."""
    events = msgspec.json.schema(Event)
    for event in (Agent, Call, Tool):
        _allow_times_as_text(events["$defs"][event.__name__]["properties"])
    event_types = events["discriminator"]["mapping"]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "One line of a treetop event log",
        "anyOf": [*events["anyOf"], _header_schema(), _unknown_type_schema(event_types)],
        "$defs": events["$defs"],
    }


def _allow_times_as_text(properties: Json) -> None:
    """Let each time be RFC 3339 text, which a log may hold in place of epoch seconds."""
    for name in TIME_FIELDS:
        if name in properties:
            properties[name]["anyOf"].append({"type": "string", "format": "date-time"})


def _header_schema() -> Json:
    return {
        "title": "Header",
        "type": "object",
        "properties": {
            "type": {"const": "header"},
            "schema": {"const": SCHEMA},
            "ids": {"enum": ["local", "global"]},
        },
        "required": ["type"],
    }


def _unknown_type_schema(event_types: Iterable[str]) -> Json:
    return {
        "title": "A type that readers skip",
        "type": "object",
        "properties": {"type": {"type": "string", "not": {"enum": ["header", *event_types]}}},
        "required": ["type"],
    }
