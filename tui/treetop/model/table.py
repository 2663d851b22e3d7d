"""What each source has said under each id."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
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


class Table(Generic[E]):
    """Owns the entries of one type of event. Only the reader thread calls it."""

    def __init__(self) -> None:
        # An entry is listed under its key and under each of its aliases.
        self.by_id: dict[str, Entry[E]] = {}
        # A dict serves as a set that keeps its order.
        self.changed: dict[Entry[E], None] = {}
        self.has_wire_or_trace = False
        # Lists take a quarter of the memory of sets. An entry that a source has withdrawn stays
        # in its list until half of the list is outdated.
        self._by_source: defaultdict[str, list[Entry[E]]] = defaultdict(list)
        self._outdated: Counter[str] = Counter()

    def __iter__(self) -> Iterator[Entry[E]]:
        return (entry for name, entry in self.by_id.items() if name == entry.key)

    def upsert(self, source: tuple[str], event: E, aliases: Iterable[str] = ()) -> None:
        """Add, revise or withdraw what a source says under the event's id.

        `source` comes as a tuple so that the many entries with one source can share it.
        """
        entry = self.by_id.get(event.id)
        if event.origin is not None and event.origin != "file":
            self.has_wire_or_trace = True
        if event.withdrawn:
            if entry is not None:
                self._withdraw(entry, source[0])
            return
        if entry is None and not aliases:
            entry = Entry(event.id, source, event)
            self.by_id[event.id] = entry
            self._by_source[source[0]].append(entry)
        else:
            if entry is None or aliases:
                entry = self._join([event.id, *aliases])
            self._add_part(entry, source[0], event)
        self.changed[entry] = None

    def drop_source(self, source: str) -> None:
        """Withdraw all that a source has said."""
        for entry in list(self._by_source.get(source, ())):
            self._withdraw(entry, source)

    def remove(self, entry: Entry[E]) -> None:
        """Remove an entry with all its parts."""
        for name in (entry.key, *entry.aliases):
            del self.by_id[name]
        sources = entry.sources
        entry.set_parts({})
        for source in sources:
            self._note_withdrawal(source)
        self.changed[entry] = None

    def take_changed(self) -> Iterable[Entry[E]]:
        """Return the entries that have changed since the last time."""
        changed = self.changed
        self.changed = {}
        return changed

    def _add_part(self, entry: Entry[E], source: str, event: E) -> None:
        parts = entry.by_source()
        if source in parts:
            parts[source] = revise(parts[source], event)
        else:
            parts[source] = event
            self._by_source[source].append(entry)
        entry.set_parts(parts)

    def _withdraw(self, entry: Entry[E], source: str) -> None:
        if entry.sources == (source,):
            self.remove(entry)
        elif source in entry.sources:
            parts = entry.by_source()
            del parts[source]
            entry.set_parts(parts)
            self._note_withdrawal(source)
            self.changed[entry] = None

    def _join(self, ids: list[str]) -> Entry[E]:
        """Merge the entries that these ids name into one, and return it."""
        found = list(dict.fromkeys(self.by_id[name] for name in ids if name in self.by_id))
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
            self.by_id[name] = entry
        return entry

    def _note_withdrawal(self, source: str) -> None:
        self._outdated[source] += 1
        if 2 * self._outdated[source] < len(self._by_source[source]):
            return
        del self._outdated[source]
        listed = dict.fromkeys(self._by_source.pop(source))
        if current := [entry for entry in listed if source in entry.sources]:
            self._by_source[source] = current
