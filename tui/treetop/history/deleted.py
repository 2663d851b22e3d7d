"""Decides which stored events outlive their files, and which go with a move or a rewrite."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import structs

from treetop.api import Agent, Call, Event, Tool
from treetop.history.records import FileRecord, Reading, Source, StoredBatch
from treetop.history.source_files import begins_with, is_deleted
from treetop.model.agent_ids import without_scope
from treetop.model.merge import revise

_Key = tuple[type, str]


def moved_files(
    stored: Iterable[Source], new_files: Iterable[FileRecord]
) -> dict[Source, set[bytes]]:
    """Return each source's deleted files whose content has turned up in one of the new files."""
    by_first_line: defaultdict[int, list[bytes]] = defaultdict(list)
    for file in new_files:
        by_first_line[file.first_line].append(file.path)
    if not by_first_line:
        return {}

    def has_moved(file: FileRecord) -> bool:
        return any(begins_with(path, file) for path in by_first_line.get(file.first_line, ()))

    moved = {}
    for source in stored:
        files = [file for file in source.record.reading.files if file.size]
        if any(file.first_line in by_first_line for file in files):
            deleted = [file for file in files if is_deleted(file.path)]
            # Small files beside the logs can be equal in trees that have nothing in common.
            if deleted and has_moved(max(deleted, key=lambda file: file.size)):
                moved[source] = {file.path for file in deleted if has_moved(file)}
    return moved


def has_scoped_ids(batches: Iterable[StoredBatch]) -> bool:
    """Whether the ids depend on the source's name, so that a copy's calls would count again."""
    events = (event for batch in batches for event in batch.events)
    return any(event.id != without_scope(event.id) for event in events)


def converted_files(
    old: Sequence[StoredBatch], new: Sequence[StoredBatch], deleted: Iterable[bytes]
) -> set[bytes]:
    """Return the deleted files whose calls are all in the new batches, as after compression."""
    given = _standing(new)
    converted = set()
    for path in deleted:
        events = _standing(batch for batch in old if batch.path == path)
        calls = {key for key, event in events.items() if isinstance(event, Call)}
        if calls and calls <= given.keys():
            converted.add(path)
    return converted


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
    news = []
    for batch in new:
        events = [event for event in batch.events if _key(event) not in superseded]
        news.append(structs.replace(batch, events=events))
    _clear_fallbacks(kept, news, deleted)
    return kept + news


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
    guesses = {key for key, event in _standing(batches).items() if not _is_fact(event)}
    kept = []
    for batch in batches:
        if batch.path in deleted:
            kept.append(batch)
        elif batch.path in continued and batch.is_earlier:
            events = [event for event in batch.events if _key(event) not in guesses]
            kept.append(structs.replace(batch, events=events))
    return kept


def _superseded(
    kept: Sequence[StoredBatch], new: Sequence[StoredBatch], deleted: Collection[bytes]
) -> set[_Key]:
    """Return the agents, calls and tools of the new reading that the kept batches know better."""
    remembered = _standing(kept)
    given = _standing(new)
    from_deleted = _standing(batch for batch in kept if batch.path in deleted)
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
    """A total of several responses that does not say when it began may cover any of the past."""
    if call.is_single:
        return call.started or call.ended or 0
    return call.started or 0


def _clear_fallbacks(
    kept: Sequence[StoredBatch], news: Sequence[StoredBatch], deleted: Collection[bytes]
) -> None:
    """Undo what a reader says of the new agents only because it misses a log."""
    owners = {call.agent for call in standing_calls(each for each in kept if each.path in deleted)}
    agents = (event for event in _standing(kept).values() if isinstance(event, Agent))
    labels = {agent.id: agent.label for agent in agents if agent.label and agent.parent in owners}
    for event in (event for batch in news for event in batch.events):
        if isinstance(event, Agent) and event.id in owners:
            event.partial = None
        if isinstance(event, Agent) and event.id in labels:
            event.label = labels[event.id]


def standing_calls(batches: Iterable[StoredBatch]) -> list[Call]:
    """Return each call once, as the batches leave it."""
    return [event for event in _standing(batches).values() if isinstance(event, Call)]


def _standing(batches: Iterable[StoredBatch]) -> dict[_Key, Event]:
    """Return what the batches say in the end about each agent, call and tool."""
    events: dict[_Key, Event] = {}
    for batch in batches:
        for event in batch.events:
            key = _key(event)
            if event.withdrawn:
                events.pop(key, None)
            else:
                events[key] = revise(events[key], event) if key in events else event
    return events


def _key(event: Event) -> _Key:
    return type(event), event.id


def _is_fact(event: Event) -> bool:
    """A new reading would not withdraw a guess or an open call that it never made itself."""
    if isinstance(event, Call):
        is_reported = event.usage is not None and event.basis in (None, "reported")
        return is_reported and not event.in_flight
    if isinstance(event, Tool):
        return event.ended is not None
    return True
