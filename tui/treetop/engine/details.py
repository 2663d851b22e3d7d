"""Removes tools' commands and files, which leave the screen only if the user passes `--details`."""

from collections.abc import Iterable

from msgspec import structs

from treetop.api import Alert, Event, Tool


def events_without_details(events: Iterable[Event]) -> list[Event]:
    """Return the events, with a copy in place of each tool that has a `summary`."""
    return [
        structs.replace(event, summary=None) if type(event) is Tool and event.summary else event
        for event in events
    ]


def alerts_without_details(alerts: Iterable[Alert]) -> tuple[Alert, ...]:
    """Return the alerts, with a copy in place of each that has a `detail`."""
    return tuple(structs.replace(alert, detail=None) if alert.detail else alert for alert in alerts)
