"""The JSON Schema of a line of the event log, generated from the events themselves."""

import msgspec

from treetop.api import Event
from treetop.api._event_log import SCHEMA, TIME_FIELDS
from treetop.reports.snapshot import Json


def event_schema() -> Json:
    events = msgspec.json.schema(Event)
    for definition in events["$defs"].values():
        for name in definition["properties"].keys() & TIME_FIELDS:
            definition["properties"][name]["anyOf"].append(
                {"type": "string", "format": "date-time"}
            )
    header = {
        "type": {"const": "header"},
        "schema": {"const": SCHEMA},
        "ids": {"enum": ["local", "global"]},
    }
    unknown = {
        "type": {"type": "string", "not": {"enum": ["header", *events["discriminator"]["mapping"]]}}
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "One line of a treetop event log",
        "anyOf": [
            *events["anyOf"],
            {"title": "Header", "type": "object", "properties": header, "required": ["type"]},
            {
                "title": "A type that readers skip",
                "type": "object",
                "properties": unknown,
                "required": ["type"],
            },
        ],
        "$defs": events["$defs"],
    }
