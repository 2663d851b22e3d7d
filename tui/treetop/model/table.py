"""What each source has said under each id."""

from collections.abc import Iterable, Iterator
from typing import Generic

from msgspec import Struct

from treetop.model.merge import E, revise


class Entry(Struct, Generic[E], eq=False, gc=False):
    """One agent, call or tool: a part for each source that has spoken of it."""

    key: str
    sources: tuple[str, ...] = ()
    parts: tuple[E, ...] = ()
    aliases: tuple[str, ...] = ()
    shown: E | None = None
    """What the forest holds for it."""


class Table(Generic[E]):
    """Entries by every id that they go by."""

    def __init__(self) -> None:
        self.by_id: dict[str, Entry[E]] = {}
        self.changed: dict[Entry[E], None] = {}

    def __iter__(self) -> Iterator[Entry[E]]:
        return (entry for name, entry in self.by_id.items() if name == entry.key)

    def upsert(self, source: tuple[str], event: E, aliases: Iterable[str] = ()) -> None:
        """`source` comes as a tuple so that the many entries with one source can share it."""
        entry = self.by_id.get(event.id)
        if event.withdrawn:
            if entry is not None:
                self._retract(entry, source[0])
            return
        if entry is None and not aliases:
            entry = self.by_id[event.id] = Entry(event.id, source, (event,))
        else:
            entry = self._join((event.id, *aliases)) if aliases or entry is None else entry
            self._add(entry, source[0], event)
        self.changed[entry] = None

    def drop_source(self, source: str) -> None:
        for entry in [entry for entry in self if source in entry.sources]:
            self._retract(entry, source)

    def remove(self, entry: Entry[E]) -> None:
        for name in (entry.key, *entry.aliases):
            del self.by_id[name]
        entry.sources, entry.parts = (), ()
        self.changed[entry] = None

    def _add(self, entry: Entry[E], source: str, event: E) -> None:
        if source not in entry.sources:
            entry.sources, entry.parts = (*entry.sources, source), (*entry.parts, event)
            return
        index = entry.sources.index(source)
        entry.parts = (*entry.parts[:index], revise(entry.parts[index], event), *entry.parts[index + 1 :])

    def _retract(self, entry: Entry[E], source: str) -> None:
        if entry.sources == (source,):
            self.remove(entry)
        elif source in entry.sources:
            index = entry.sources.index(source)
            entry.sources = entry.sources[:index] + entry.sources[index + 1 :]
            entry.parts = entry.parts[:index] + entry.parts[index + 1 :]
            self.changed[entry] = None

    def _join(self, ids: tuple[str, ...]) -> Entry[E]:
        """The one entry that all these ids now name."""
        found = list(dict.fromkeys(self.by_id[name] for name in ids if name in self.by_id))
        entry: Entry[E] = found[0] if found else Entry(ids[0])
        for other in found[1:]:
            sources, parts, ids = other.sources, other.parts, (*ids, other.key, *other.aliases)
            self.remove(other)
            for source, part in zip(sources, parts, strict=True):
                self._add(entry, source, part)
        entry.aliases = tuple(name for name in dict.fromkeys((*entry.aliases, *ids)) if name != entry.key)
        self.by_id.update(dict.fromkeys((entry.key, *entry.aliases), entry))
        return entry
