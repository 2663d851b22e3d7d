"""Counts each call once, whatever the sources and the order in which they are read.

Within a source, events are upserts (`table`). Across sources, fields merge by rank (`merge`), calls with
no shared id are matched by size and time (`twins`), and this module decides whose each call is.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple, TypeVar

from treetop.api import Agent, Call, Event, Tool
from treetop.model.merge import combine, owner_rank
from treetop.model.table import Entry, Table
from treetop.model.twins import Twins

Owned = TypeVar("Owned", Call, Tool)


class Changes(NamedTuple):
    """What the forest must do to catch up. Calls and tools come as (before, after)."""

    agents: dict[str, Agent | None]
    calls: list[tuple[Call | None, Call | None]]
    tools: list[tuple[Tool | None, Tool | None]]
    ceded: dict[str, bool]
    """Whether each of these agents has lost a call to another."""


class Ledger:
    def __init__(self) -> None:
        self._agents: Table[Agent] = Table()
        self._calls: Table[Call] = Table()
        self._tools: Table[Tool] = Table()
        self._twins = Twins(self._calls)
        # Entries for which sources name different agents, with those agents; and the same by agent.
        self._rivals: dict[Entry[Any], frozenset[str]] = {}
        self._disputes: dict[str, set[Entry[Any]]] = {}
        self._redirects: dict[str, str] = {}
        self._disputants: set[str] = set()

    def apply(self, source: str, events: Iterable[Event]) -> None:
        shared = (source,)
        for event in events:
            if isinstance(event, Call):
                self._calls.upsert(shared, event, event.aliases or ())
            elif isinstance(event, Tool):
                self._tools.upsert(shared, event)
            else:
                self._agents.upsert(shared, event)

    def drop_source(self, source: str) -> None:
        for table in (self._agents, self._calls, self._tools):
            table.drop_source(source)

    def forget(self, agents: Collection[str]) -> set[str]:
        """Remove these agents and all that is theirs. Returns the sources that spoke of them."""
        sources: set[str] = set()
        for name in agents:
            if (known := self._agents.by_id.get(name)) is not None:
                sources.update(known.sources)
                self._agents.remove(known)
        tables: tuple[Table[Any], ...] = self._calls, self._tools
        for table in tables:
            for entry in [
                entry for entry in table if (entry.shown or entry.parts[0]).agent in agents
            ]:
                sources.update(entry.sources)
                table.remove(entry)
        return sources

    def settle(self) -> Changes:
        """Resolve all that has changed since the last time."""
        changes = Changes(dict(self._settle_agents()), [], [], {})
        self._twins.update()
        for entry in list(self._calls.changed):
            self._calls.changed.update(dict.fromkeys(self._twins.groups.get(entry, ())))
        while True:
            changes.calls.extend(self._settle_owned(self._calls))
            changes.tools.extend(self._settle_owned(self._tools))
            disputants, self._disputants = self._disputants, set()
            changes.ceded.update({name: bool(self._winners(name)) for name in disputants})
            if not self._redirect(disputants):
                return changes

    def _agent(self, name: str | None) -> Agent | None:
        entry = self._agents.by_id.get(name or "")
        return entry.shown if entry is not None else None

    def _settle_agents(self) -> Iterable[tuple[str, Agent | None]]:
        changed, self._agents.changed = self._agents.changed, {}
        for entry in changed:
            before, parts = entry.shown, entry.parts
            after = entry.shown = (
                parts[0] if len(parts) == 1 else combine(_in_order(entry)) if parts else None
            )
            if _standing(before) != _standing(after):
                for disputed in self._disputes.get(entry.key, ()):
                    table: Table[Any] = (
                        self._calls if isinstance(disputed.shown, Call) else self._tools
                    )
                    table.changed[disputed] = None
            yield entry.key, after

    def _settle_owned(self, table: Table[Owned]) -> list[tuple[Owned | None, Owned | None]]:
        changed, table.changed = table.changed, {}
        plain = not (self._rivals or self._twins.groups or self._redirects)
        moves: list[tuple[Owned | None, Owned | None]] = []
        for entry in changed:
            before, only = entry.shown, entry.first
            if plain and only is not None and not (entry.others or entry.aliases):
                entry.shown = only if only.agent is not None else None
            else:
                entry.shown = self._resolve(entry)
            moves.append((before, entry.shown))
        return moves

    def _resolve(self, entry: Entry[Any]) -> Any:
        group = self._twins.groups.get(entry, (entry,))
        parts = (
            [part for member in group for part in _in_order(member)] if group[0] is entry else []
        )
        owners = sorted(
            (part for part in parts if part.agent is not None),
            key=lambda part: (*owner_rank(part, self._agent(part.agent)), part.agent),
        )
        self._note_rivals(entry, frozenset(part.agent for part in owners))
        if not owners:
            return None
        owner = self._redirects.get(owners[0].agent, owners[0].agent)
        if len(parts) == 1 and not entry.aliases and owner == parts[0].agent:
            return parts[0]
        merged = combine(sorted(parts, key=lambda part: part.agent != owners[0].agent))
        merged.id, merged.agent = entry.key, owner
        if isinstance(merged, Call):
            ids = {name for member in group for name in (member.key, *member.aliases)} - {entry.key}
            merged.aliases = tuple(sorted(ids)) or None
        return merged

    def _note_rivals(self, entry: Entry[Any], agents: frozenset[str]) -> None:
        for name in self._rivals.pop(entry, ()):
            self._disputants.add(name)
            self._disputes[name].discard(entry)
            if not self._disputes[name]:
                del self._disputes[name]
        if len(agents) > 1:
            self._rivals[entry] = agents
            self._disputants |= agents
            for name in agents:
                self._disputes.setdefault(name, set()).add(entry)

    def _winners(self, name: str) -> Counter[str]:
        """The agents to which this one has lost calls or tools."""
        shown = (entry.shown for entry in self._disputes.get(name, ()))
        return Counter(event.agent for event in shown if event is not None and event.agent != name)

    def _redirect(self, disputants: Iterable[str]) -> bool:
        """Send all of a provisional agent's calls where most of its matched ones went. True if any move."""
        moved = set()
        for name in disputants:
            target = None
            if _standing(self._agent(name))[0]:
                winners = self._winners(name)
                certain = [
                    other for other in sorted(winners) if not _standing(self._agent(other))[0]
                ]
                target = max(certain, key=winners.__getitem__, default=None)
            if self._redirects.pop(name, None) != target:
                moved.add(name)
            if target is not None:
                self._redirects[name] = target
        tables: tuple[Table[Any], ...] = (self._calls, self._tools) if moved else ()
        for table in tables:
            table.changed.update(
                (e, None) for e in table if any(part.agent in moved for part in e.parts)
            )
        return bool(moved)


def _in_order(entry: Entry[Any]) -> list[Any]:
    """Its parts by the name of their source, so that ties do not depend on which was read first."""
    return [part for _, part in sorted(entry.by_source().items())]


def _standing(agent: Agent | None) -> tuple[bool, float | None]:
    """What decides an agent's disputes."""
    return (False, None) if agent is None else (bool(agent.provisional), agent.started)
