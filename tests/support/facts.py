"""Reads logs with one provider's reader, to test the facts that it reports."""

from typing import NamedTuple

from treetop.api import Agent, Call, Tool


class Facts(NamedTuple):
    agents: dict[str, Agent]
    calls: list[Call]
    tools: list[Tool]


def facts_in(events):
    """The latest version of each event that has not been withdrawn or replaced."""
    latest = {}
    for event in events:
        if isinstance(event, Call):
            for alias in event.aliases or ():
                latest.pop((Call, alias), None)
        latest[type(event), event.id] = event
    standing = [event for event in latest.values() if not event.withdrawn]
    return Facts(
        agents={event.id: event for event in standing if isinstance(event, Agent)},
        calls=[event for event in standing if isinstance(event, Call)],
        tools=[event for event in standing if isinstance(event, Tool)],
    )


def read_facts(reader, *paths):
    """Give the reader each line of the files, with a flush after each, as when they are live."""
    events = []
    for path in paths:
        for line in path.read_bytes().splitlines():
            events += reader.read(path, line)
            events += reader.flush()
    return facts_in(events)
