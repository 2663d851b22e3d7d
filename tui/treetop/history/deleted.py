"""Joins the stored events of a tree's deleted logs with a new reading of its other logs."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import structs

from treetop.api import Agent, Call, Event, Tool
from treetop.history.events import EventKey, final_calls, final_events, key_of
from treetop.history.records import FileRecord, Reading, StoredBatch
from treetop.history.source_files import begins_with


def with_deleted_files(
    old: list[StoredBatch],
    new: list[StoredBatch],
    before: Reading,
    now: Reading,
    deleted: Collection[bytes],
) -> list[StoredBatch]:
    """Join a tree's stored batches with those from a new reading of the files that are left.

    A reader that misses a file makes do with what the others say about it, such as a total in the
    parent's log. So the stored reading is the better one, and the new one only adds what is new.
    """
    if any(file.stamp for file in before.files if file.path in deleted):
        # This reading was the last to see those files, so all of it has to stay from now on.
        old = [structs.replace(batch, is_earlier=True) for batch in old]
    if before.is_final and _stamps(now.files).items() <= _stamps(before.files).items():
        paths = {*deleted, *_stamps(now.files)}
        return [batch for batch in old if batch.path in paths]
    kept = _batches_to_keep(old, before, now, deleted)
    superseded = _superseded(kept, new, deleted)
    additions = []
    for batch in new:
        events = [event for event in batch.events if key_of(event) not in superseded]
        additions.append(structs.replace(batch, events=events))
    _clear_fallbacks(kept, additions, deleted)
    return kept + additions


def _stamps(files: Iterable[FileRecord]) -> dict[bytes, object]:
    return {file.path: file.stamp for file in files}


def _batches_to_keep(
    batches: list[StoredBatch], before: Reading, now: Reading, deleted: Collection[bytes]
) -> list[StoredBatch]:
    """Return the stored batches that must lie under a new reading.

    Those are the deleted files' own. What the other files said stays too, unless they were
    rewritten, since a reader may have needed a deleted file to understand them.
    """
    left = {file.path for file in now.files}
    earlier_files = (file for file in before.files if file.path in left)
    continued = {file.path for file in earlier_files if begins_with(file.path, file)}
    guesses = {key for key, event in final_events(batches).items() if not _is_fact(event)}
    kept = []
    for batch in batches:
        if batch.path in deleted:
            kept.append(batch)
        elif batch.path in continued and batch.is_earlier:
            events = [event for event in batch.events if key_of(event) not in guesses]
            kept.append(structs.replace(batch, events=events))
    return kept


def _superseded(
    kept: Sequence[StoredBatch], new: Sequence[StoredBatch], deleted: Collection[bytes]
) -> set[EventKey]:
    """Return the agents, calls and tools of the new reading that the kept batches know better."""
    remembered = final_events(kept)
    given = final_events(new)
    from_deleted = final_events(batch for batch in kept if batch.path in deleted)
    superseded = {
        key
        for key, event in from_deleted.items()
        if not isinstance(event, Agent) and _is_fact(event)
    }
    # For each agent, the time of the last call that only the history knows in full.
    known_until: dict[str | None, float] = {}
    for key, event in remembered.items():
        if isinstance(event, Call) and (key in from_deleted or key not in given):
            at = event.ended or event.started or 0
            known_until[event.agent] = max(at, known_until.get(event.agent, 0))
    for key, event in given.items():
        if _adds_nothing(event, remembered.get(key), known_until):
            superseded.add(key)
    return superseded


def _adds_nothing(
    event: Event, earlier: Event | None, known_until: Mapping[str | None, float]
) -> bool:
    """Whether an event only says again, and perhaps less well, what the history knows."""
    if isinstance(event, Call) and isinstance(earlier, Call):
        is_same_use = event.usage == earlier.usage and event.ended == earlier.ended
        return is_same_use and event.agent == earlier.agent and _is_fact(earlier)
    if isinstance(event, Call):
        return event.agent in known_until and _earliest_time(event) <= known_until[event.agent]
    if isinstance(event, Agent) and isinstance(earlier, Agent):
        if event.id in known_until:
            return (event.at or 0) <= (earlier.at or 0)
        return (event.at, event.state) == (earlier.at, earlier.state)
    return False


def _earliest_time(call: Call) -> float:
    """Return when a call can have begun. A total with no start may cover any of the past."""
    if call.is_single:
        return call.started or call.ended or 0
    return call.started or 0


def _clear_fallbacks(
    kept: Sequence[StoredBatch], additions: Sequence[StoredBatch], deleted: Collection[bytes]
) -> None:
    """Undo what a reader says of the new agents only because it misses a log."""
    owners = {call.agent for call in final_calls(each for each in kept if each.path in deleted)}
    agents = (event for event in final_events(kept).values() if isinstance(event, Agent))
    labels = {agent.id: agent.label for agent in agents if agent.label and agent.parent in owners}
    for event in (event for batch in additions for event in batch.events):
        if isinstance(event, Agent) and event.id in owners:
            event.partial = None
        if isinstance(event, Agent) and event.id in labels:
            event.label = labels[event.id]


def _is_fact(event: Event) -> bool:
    """Whether an event is neither a guess nor still open.

    Only those are safe to keep, since a new reading would not withdraw what it never said itself.
    """
    if isinstance(event, Call):
        is_reported = event.usage is not None and event.basis in (None, "reported")
        return is_reported and not event.in_flight
    if isinstance(event, Tool):
        return event.ended is not None
    return True
