"""What each source has said under each id."""

from collections.abc import Iterable, Iterator
from typing import Generic

from msgspec import Struct

from treetop.model.merge import E, revise


class Entry(Struct, Generic[E], eq=False, gc=False):
    """One agent, call or tool: a part for each source that has spoken of it."""

    key: str
    sources: tuple[str, ...] = ()
    first: E | None = None
    others: tuple[E, ...] = ()
    """Nearly every entry has one part, and a tuple for it would double the entry's size."""
    aliases: tuple[str, ...] = ()
    shown: E | None = None
    """What the forest holds for it."""

    @property
    def parts(self) -> tuple[E, ...]:
        return () if self.first is None else (self.first, *self.others)

    def hold(self, parts: dict[str, E]) -> None:
        self.sources = self.sources if self.sources == tuple(parts) else tuple(parts)
        self.first, self.others = next(iter(parts.values()), None), tuple(parts.values())[1:]

    def by_source(self) -> dict[str, E]:
        return dict(zip(self.sources, self.parts, strict=True))


class Table(Generic[E]):
    """Entries by every id that they go by."""

    def __init__(self) -> None:
        self.by_id: dict[str, Entry[E]] = {}
        self.changed: dict[Entry[E], None] = {}
        self.has_other_origins = False
        """Whether anything has come from the wire or a trace."""

    def __iter__(self) -> Iterator[Entry[E]]:
        return (entry for name, entry in self.by_id.items() if name == entry.key)

    def upsert(self, source: tuple[str], event: E, aliases: Iterable[str] = ()) -> None:
        """`source` comes as a tuple so that the many entries with one source can share it."""
        entry = self.by_id.get(event.id)
        if event.origin is not None and event.origin != "file":
            self.has_other_origins = True
        if event.withdrawn:
            if entry is not None:
                self._retract(entry, source[0])
            return
        if entry is None and not aliases:
            entry = self.by_id[event.id] = Entry(event.id, source, event)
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
        entry.hold({})
        self.changed[entry] = None

    def _add(self, entry: Entry[E], source: str, event: E) -> None:
        parts = entry.by_source()
        parts[source] = revise(parts[source], event) if source in parts else event
        entry.hold(parts)

    def _retract(self, entry: Entry[E], source: str) -> None:
        if entry.sources == (source,):
            self.remove(entry)
        elif source in entry.sources:
            entry.hold({name: part for name, part in entry.by_source().items() if name != source})
            self.changed[entry] = None

    def _join(self, ids: tuple[str, ...]) -> Entry[E]:
        """The one entry that all these ids now name."""
        found = list(dict.fromkeys(self.by_id[name] for name in ids if name in self.by_id))
        entry: Entry[E] = found[0] if found else Entry(ids[0])
        for other in found[1:]:
            parts, ids = other.by_source(), (*ids, other.key, *other.aliases)
            self.remove(other)
            for source, part in parts.items():
                self._add(entry, source, part)
        entry.aliases = tuple(
            name for name in dict.fromkeys((*entry.aliases, *ids)) if name != entry.key
        )
        self.by_id.update(dict.fromkeys((entry.key, *entry.aliases), entry))
        return entry
