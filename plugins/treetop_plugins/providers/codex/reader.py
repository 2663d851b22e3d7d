"""Reads the rollouts of one Codex tree."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from treetop.api import Event, EventDiffer, Reader
from treetop_plugins.providers.codex.rollout import Rollout, lines_of


class RolloutsReader(Reader):
    global_ids = True

    def __init__(self) -> None:
        self._rollouts: dict[Path, Rollout] = {}
        self._standing = EventDiffer()

    def read(self, path: Path, line: bytes) -> Iterable[Event]:
        if path not in self._rollouts or path.suffix == ".zst":
            self._rollouts[path] = Rollout(path)
        for each in lines_of(path, line):
            self._rollouts[path].read(each)
        return ()

    def flush(self) -> Iterator[Event]:
        yield from self._standing.update(self._present())
        for rollout in self._rollouts.values():
            yield from (event for _, event in rollout.finished)
            rollout.finished.clear()

    def _present(self) -> Iterator[Event]:
        # A thread that was reverted has several files. The latest tells its state.
        agents = [(rollout.agent(), rollout) for rollout in self._rollouts.values() if rollout.turn]
        latest = {
            agent.id: (agent, rollout)
            for agent, rollout in sorted(agents, key=lambda pair: pair[0].at or 0)
        }
        for agent, rollout in latest.values():
            yield agent
            if (flight := rollout.flight()) is not None:
                yield flight
