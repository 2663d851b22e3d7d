"""Remembers where pruned agents came from, so that one that returns can be read again whole."""

from collections.abc import Callable, Iterable

_MAX_AGENTS = 50_000


class ForgottenAgents:
    """Maps each recently pruned agent to the sources that hold its past.

    It keeps the hash of an id in place of the id, to save memory. A collision costs only a
    needless read. Only the reader thread calls it.
    """

    def __init__(self) -> None:
        self._sources_by_hash: dict[int, frozenset[str]] = {}

    def add(self, agents: Iterable[str], sources: frozenset[str]) -> None:
        if not sources:
            return
        for agent in agents:
            self._sources_by_hash[hash(agent)] = sources
        newest = list(self._sources_by_hash.items())[-_MAX_AGENTS:]
        self._sources_by_hash = dict(newest)

    def forget_closed(self, is_open: Callable[[str], bool]) -> None:
        """Forgets the agents whose sources would all be read from their start anyway."""
        groups = set(self._sources_by_hash.values())
        closed = {sources for sources in groups if not any(map(is_open, sources))}
        if closed:
            items = self._sources_by_hash.items()
            self._sources_by_hash = {key: each for key, each in items if each not in closed}

    def take_sources_of(self, agents: Iterable[str]) -> set[str]:
        """Returns the sources to read again for these agents, and forgets all agents of those."""
        wanted: set[str] = set()
        for agent in agents:
            wanted.update(self._sources_by_hash.get(hash(agent), ()))
        if wanted:
            self._sources_by_hash = {
                key: sources
                for key, sources in self._sources_by_hash.items()
                if sources.isdisjoint(wanted)
            }
        return wanted
