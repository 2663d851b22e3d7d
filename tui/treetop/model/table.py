"""What each source has said under each id."""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic

from msgspec import Struct

from treetop.model.merge import E, revise


class Entry(Struct, Generic[E], eq=False, gc=False):
    """One agent, call or tool. It has one part for each source that has spoken of it."""

    key: str
    sources: tuple[str, ...] = ()
    first: E | None = None
    others: tuple[E, ...] = ()
    """Nearly every entry has one part, and a tuple for it would double the entry's size."""
    aliases: tuple[str, ...] = ()
    shown: E | None = None
    """The event that the parts were last resolved to."""

    @property
    def parts(self) -> tuple[E, ...]:
        """The parts, in the order of `sources`. A removed entry has none."""
        return () if self.first is None else (self.first, *self.others)

    def parts_in_order(self) -> list[E]:
        """Return the parts by the name of their source, whichever was read first."""
        parts = self.by_source()
        return [parts[source] for source in sorted(parts)]

    def by_source(self) -> dict[str, E]:
        """Return the parts in a new dict."""
        return dict(zip(self.sources, self.parts, strict=True))

    def set_parts(self, by_source: dict[str, E]) -> None:
        """Replace all the parts."""
        sources = tuple(by_source)
        if sources != self.sources:  # An equal tuple is kept, since entries share it.
            self.sources = sources
        parts = tuple(by_source.values())
        self.first = parts[0] if parts else None
        self.others = parts[1:]


class _Source(Struct, Generic[E], eq=False, gc=False):
    """The entries that one source has a part in."""

    names: tuple[str]
    """Its name, in the tuple that all entries with no other source share."""
    events: dict[str, E] = {}
    """The source's part of each entry, by the entry's key."""


class Table(Generic[E]):
    """Owns the entries of one type of event. Only the reader thread calls it.

    Nearly every entry says no more than its one event does. Such an entry can be *folded*: the
    table then keeps only the event, and makes a new entry when one is asked for.
    """

    def __init__(self) -> None:
        # An entry is listed under its key and under each of its aliases. A folded one is
        # represented by its source.
        self._by_id: dict[str, Entry[E] | _Source[E]] = {}
        self._sources: dict[str, _Source[E]] = {}
        # A dict serves as a set that keeps its order.
        self.changed: dict[Entry[E], None] = {}
        self.has_wire_or_trace = False

    def __iter__(self) -> Iterator[Entry[E]]:
        """Yield every entry once, which unfolds them all."""
        for name in self._by_id:
            entry = self.get(name)
            if entry is not None and name == entry.key:
                yield entry

    def get(self, name: str) -> Entry[E] | None:
        """Return the entry that has this key or alias, and unfold it if it was folded."""
        found = self._by_id.get(name)
        if found is None or isinstance(found, Entry):
            return found
        event = found.events[name]
        entry = Entry(event.id, found.names, event, shown=event)
        self._by_id[name] = entry
        return entry

    def fold(self, entry: Entry[E]) -> None:
        """Let go of a settled entry that has one part and no alias. Nothing else may hold it."""
        if entry.shown is not None:
            source = self._sources[entry.sources[0]]
            source.events[entry.key] = entry.shown
            self._by_id[entry.key] = source

    def find(self, is_wanted: Callable[[E], bool]) -> list[Entry[E]]:
        """Return the entries whose events pass a test. All others stay folded."""
        keys = []
        for name, found in self._by_id.items():
            if isinstance(found, _Source):
                if is_wanted(found.events[name]):
                    keys.append(name)
            elif name == found.key and (event := found.shown or found.first) and is_wanted(event):
                keys.append(name)
        return list(filter(None, map(self.get, keys)))

    def upsert(self, source: str, event: E, aliases: Iterable[str] = ()) -> None:
        """Add, revise or withdraw what a source says under the event's id."""
        entry = self.get(event.id) if event.id in self._by_id else None
        if event.origin is not None and event.origin != "file":
            self.has_wire_or_trace = True
        if event.withdrawn:
            if entry is not None:
                self._withdraw(entry, source)
            return
        if entry is None and not aliases:
            listing = self._sources.get(source) or self._add_source(source)
            listing.events[event.id] = event
            entry = Entry(event.id, listing.names, event)
            self._by_id[event.id] = entry
        elif entry is not None and entry.first and entry.sources == (source,) and not aliases:
            # Most revisions come from an entry's only source, so they take this short way.
            entry.first = revise(entry.first, event)
            self._sources[source].events[entry.key] = entry.first
        else:
            if entry is None or aliases:
                entry = self._join([event.id, *aliases])
            self._add_part(entry, source, event)
        self.changed[entry] = None

    def drop_source(self, source: str) -> None:
        """Withdraw all that a source has said."""
        if source in self._sources:
            keys = list(self._sources[source].events)
            for entry in filter(None, map(self.get, keys)):
                self._withdraw(entry, source)

    def remove(self, entry: Entry[E]) -> None:
        """Remove an entry with all its parts."""
        for name in (entry.key, *entry.aliases):
            del self._by_id[name]
        for source in entry.sources:
            self._unlist(entry, source)
        entry.set_parts({})
        self.changed[entry] = None

    def take_changed(self) -> Iterable[Entry[E]]:
        """Return the entries that have changed since the last time."""
        changed = self.changed
        self.changed = {}
        return changed

    def _add_source(self, source: str) -> _Source[E]:
        self._sources[source] = _Source((source,))
        return self._sources[source]

    def _add_part(self, entry: Entry[E], source: str, event: E) -> None:
        parts = entry.by_source()
        if source in parts:
            parts[source] = revise(parts[source], event)
        else:
            parts[source] = event
        listing = self._sources.get(source) or self._add_source(source)
        listing.events[entry.key] = parts[source]
        entry.set_parts(parts)

    def _withdraw(self, entry: Entry[E], source: str) -> None:
        if entry.sources == (source,):
            self.remove(entry)
        elif source in entry.sources:
            parts = entry.by_source()
            del parts[source]
            entry.set_parts(parts)
            self._unlist(entry, source)
            self.changed[entry] = None

    def _join(self, ids: list[str]) -> Entry[E]:
        """Merge the entries that these ids name into one, and return it."""
        found = list(dict.fromkeys(filter(None, map(self.get, ids))))
        entry: Entry[E] = found[0] if found else Entry(ids[0])
        names = [*entry.aliases, *ids]
        for other in found[1:]:
            names += [other.key, *other.aliases]
            parts = other.by_source()
            self.remove(other)
            for source, part in parts.items():
                self._add_part(entry, source, part)
        entry.aliases = tuple(name for name in dict.fromkeys(names) if name != entry.key)
        for name in (entry.key, *entry.aliases):
            self._by_id[name] = entry
        return entry

    def _unlist(self, entry: Entry[E], source: str) -> None:
        events = self._sources[source].events
        del events[entry.key]
        if not events:
            del self._sources[source]
