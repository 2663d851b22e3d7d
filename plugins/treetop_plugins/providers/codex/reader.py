"""Reads the rollouts of one Codex tree."""

from collections.abc import Iterable
from pathlib import Path

from treetop.api import AgentTracker, Event, Reader
from treetop_plugins.providers.codex.rollout import Rollout, lines_of


class RolloutsReader(Reader):
    """Owns a `Rollout` for each file of a tree. Only the thread that reads the logs calls it."""

    global_ids = True

    def __init__(self) -> None:
        self._rollouts: dict[Path, Rollout] = {}

    def read(self, path: Path, line: bytes) -> Iterable[Event]:
        if path not in self._rollouts:
            self._rollouts[path] = Rollout(path)
        elif path.suffix == ".zst":
            # A compressed file is read whole each time that it changes.
            self._rollouts[path] = Rollout(path, self._rollouts[path].tracker)
        rollout = self._rollouts[path]
        for each in lines_of(path, line):
            rollout.read(each)
        return ()

    def flush(self) -> list[Event]:
        rollouts = [rollout for rollout in self._rollouts.values() if rollout.turn is not None]
        for rollout in rollouts:
            rollout.track_flight()
            rollout.finished.clear()  # The tracker has the same events.
        # A thread that was reverted has several files.
        return AgentTracker.events_of(rollout.tracker for rollout in rollouts)
