"""Counts each call once, whatever the sources and the order in which they are read.

Within a source, events are upserts (`table`). Across sources, fields merge by rank (`merge`),
calls with no shared id are matched by size and time (`duplicates`), and each call goes to one
agent (`ownership`). The ledger runs these steps, and reports what each agent lost and gained.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from treetop.api import Agent, Call, Event, Tool
from treetop.model.changes import Delta, Owned
from treetop.model.duplicates import DuplicateMatcher
from treetop.model.merge import combine
from treetop.model.ownership import Ownership, dispute_rank
from treetop.model.table import Entry, Table


class Changes:
    """What has changed since the ledger was last settled. Everything is keyed by agent."""

    def __init__(self) -> None:
        self.agents: dict[str, Agent | None] = {}
        self.calls: defaultdict[str, Delta[Call]] = defaultdict(Delta)
        self.tools: defaultdict[str, Delta[Tool]] = defaultdict(Delta)
        # Whether each of these agents has lost a call or tool to another.
        self.lost_calls: dict[str, bool] = {}


class Ledger:
    """Owns all that the sources have said. Only the reader thread calls it."""

    def __init__(self) -> None:
        self._agents: Table[Agent] = Table()
        self._calls: Table[Call] = Table()
        self._tools: Table[Tool] = Table()
        self._duplicates = DuplicateMatcher(self._calls)
        self._ownership = Ownership(self._agents)
        # Only redirects need this index, so it is built when the first one is made.
        self._by_owner: dict[str, set[Entry[Any]]] | None = None

    def apply(self, source: str, events: Iterable[Event]) -> None:
        """Take in the next events of a source. They have no effect until `settle`."""
        for event in events:
            if type(event) is Tool:  # This is quicker than an `isinstance` that fails.
                self._tools.upsert(source, event)
            elif isinstance(event, Call):
                self._calls.upsert(source, event, event.aliases or ())
            elif isinstance(event, Agent):
                self._agents.upsert(source, event)

    def drop_source(self, source: str) -> None:
        """Take back all that a source has said."""
        self._agents.drop_source(source)
        self._calls.drop_source(source)
        self._tools.drop_source(source)

    def forget(self, agents: Collection[str]) -> set[str]:
        """Remove these agents and all that is theirs. Returns the sources that spoke of them."""
        sources: set[str] = set()
        for name in agents:
            if (entry := self._agents.get(name)) is not None:
                sources.update(entry.sources)
                self._agents.remove(entry)
        sources |= _forget_owned(self._calls, agents)
        sources |= _forget_owned(self._tools, agents)
        return sources

    def sources_of(self, agent: str) -> tuple[str, ...]:
        """Return the sources that have given an event for the agent itself."""
        entry = self._agents.get(agent)
        return () if entry is None else entry.sources

    def sources_of_work(self, event: Call | Tool) -> tuple[str, ...]:
        """Return the sources that have told of a call or a tool."""
        entry = (self._calls if isinstance(event, Call) else self._tools).get(event.id)
        return () if entry is None else entry.sources

    def settle(self) -> Changes:
        """Resolve all that has changed since the last time."""
        changes = Changes()
        self._settle_agents(changes)
        self._duplicates.update()
        # A redirect that one round makes sends further calls and tools into the next.
        while self._calls.changed or self._tools.changed:
            self._settle_owned(self._calls, changes.calls)
            self._settle_owned(self._tools, changes.tools)
            losers = self._ownership.take_losers()
            changes.lost_calls.update(losers)
            for loser in losers:
                for holder in self._ownership.revise_redirect(loser):
                    self._mark_changed(self._owned_by(holder))
        return changes

    def _settle_agents(self, changes: Changes) -> None:
        for entry in self._agents.take_changed():
            before = entry.shown
            entry.shown = combine(entry.parts_in_order()) if entry.others else entry.first
            if dispute_rank(before) != dispute_rank(entry.shown):
                self._mark_changed(self._ownership.disputed_by(entry.key))
            changes.agents[entry.key] = entry.shown

    def _settle_owned(self, table: Table[Owned], deltas: defaultdict[str, Delta[Owned]]) -> None:
        # Usually nothing is contested, and each entry is simply what its one source says.
        any_contested = bool(
            self._duplicates.groups or self._ownership.disputes or self._ownership.redirects
        )
        # The indexes of duplicates and of owners hold on to entries.
        may_fold = self._by_owner is None and not table.has_wire_or_trace
        for entry in table.take_changed():
            before = entry.shown
            after: Owned | None = entry.first
            needs_resolving = (
                entry.others or entry.aliases or (any_contested and self._is_contested(entry))
            )
            if needs_resolving:
                after = self._resolve(entry)
            if before is None or after != before:
                entry.shown = after
                self._record(entry, before, deltas)
            if may_fold and not needs_resolving:
                table.fold(entry)

    def _record(
        self, entry: Entry[Owned], before: Owned | None, deltas: defaultdict[str, Delta[Owned]]
    ) -> None:
        after = entry.shown
        if before is not None and before.agent:
            deltas[before.agent].remove(before)
        if after is not None and after.agent:
            deltas[after.agent].add(after)
        if self._by_owner is not None:
            _move(self._by_owner, entry, _owner(before), _owner(after))

    def _is_contested(self, entry: Entry[Any]) -> bool:
        """Whether an entry has a duplicate, was in dispute, or belongs to a redirected agent."""
        return (
            entry in self._duplicates.groups
            or entry in self._ownership.disputes
            or _owner(entry.first) in self._ownership.redirects
        )

    def _resolve(self, entry: Entry[Any]) -> Any:
        """Return the one call or tool that an entry stands for, or None if it stands for none."""
        group = self._duplicates.groups.get(entry, (entry,))
        parts = []
        if group[0] is entry:
            parts = [part for member in group for part in member.parts_in_order()]
        winner = self._ownership.choose_owner(entry, parts)
        if winner is None:
            return None
        # Among parts that are trusted equally, those that name the winner come first.
        merged = combine(sorted(parts, key=lambda part: part.agent != winner))
        merged.id = entry.key
        merged.agent = self._ownership.redirects.get(winner, winner)
        if isinstance(merged, Call):
            ids = {name for member in group for name in (member.key, *member.aliases)}
            merged.aliases = tuple(sorted(ids - {entry.key})) or None
        return merged

    def _mark_changed(self, entries: Iterable[Entry[Any]]) -> None:
        for entry in entries:
            if isinstance(entry.shown, Call):
                self._calls.changed[entry] = None
            else:
                self._tools.changed[entry] = None

    def _owned_by(self, agent: str) -> Iterable[Entry[Any]]:
        if self._by_owner is None:
            self._by_owner = {}
            entries: list[Entry[Any]] = [*self._calls, *self._tools]
            for entry in entries:
                _move(self._by_owner, entry, None, _owner(entry.shown))
        return self._by_owner.get(agent, ())


def _owner(event: Call | Tool | None) -> str | None:
    return event.agent if event is not None else None


def _move(
    by_owner: dict[str, set[Entry[Any]]], entry: Entry[Any], old: str | None, new: str | None
) -> None:
    if old is not None:
        by_owner[old].discard(entry)
        if not by_owner[old]:
            del by_owner[old]
    if new is not None:
        by_owner.setdefault(new, set()).add(entry)


def _forget_owned(table: Table[Owned], agents: Collection[str]) -> set[str]:
    sources: set[str] = set()
    for entry in table.find(lambda event: event.agent in agents):
        sources.update(entry.sources)
        table.remove(entry)
    return sources
