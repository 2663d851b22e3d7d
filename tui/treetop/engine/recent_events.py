"""Leaves out the calls and tools that a log holds from before some moment."""

from treetop.api import Agent, Call, Event, Tool


class RecentEvents:
    """Owns the ids of the calls and tools that began too early. Only the reader thread calls it."""

    def __init__(self, cutoff: float) -> None:
        self._cutoff = cutoff
        self._old: set[tuple[type, str]] = set()

    def select(self, events: list[Event]) -> list[Event]:
        """Return the events to apply in place of these."""
        selected: list[Event] = []
        for event in events:
            key = (type(event), event.id)
            if key in self._old:
                continue
            if isinstance(event, Agent) or not self._is_old(event):
                selected.append(event)
            else:
                self._old.add(key)
                # An earlier event with this id may have passed, because it had no time.
                selected.append(type(event)(id=event.id, withdrawn=True))
        return selected

    def _is_old(self, event: Call | Tool) -> bool:
        # The end decides where there is one, since a log may infer a start from an earlier line.
        at = event.ended or event.started
        return at is not None and at < self._cutoff
