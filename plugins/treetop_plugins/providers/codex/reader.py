"""Reads the rollouts of one Codex tree."""

from collections.abc import Iterable
from pathlib import Path

from treetop.api import AgentTracker, Event, Reader, join_label
from treetop_plugins.providers.codex.rollout import Rollout, lines_of
from treetop_plugins.providers.codex.titles import IndexedTitle


class RolloutsReader(Reader):
    """Owns a `Rollout` for each file of a tree. Only the thread that reads the logs calls it."""

    global_ids = True
    reads_other_files = True  # Titles lie in an index that all sessions share.

    def __init__(self) -> None:
        self._rollouts: dict[Path, Rollout] = {}
        self._indexed_titles: dict[Path, IndexedTitle] = {}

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
        rollouts = {path: each for path, each in self._rollouts.items() if each.turn is not None}
        for path, rollout in rollouts.items():
            rollout.track_flight()
            rollout.summarise_open_tools()
            rollout.tracker.agent.quotas = rollout.quotas.latest() or None
            rollout.tracker.agent.cwd = rollout.meta.cwd
            rollout.tracker.agent.partial = True if rollout.has_unlogged_calls else None
            if rollout.meta.is_subagent:
                self._describe_subagent(rollout)
            else:
                self._describe_root(rollout, path)
        # A thread that was reverted has several files.
        return AgentTracker.events_of(rollout.tracker for rollout in rollouts.values())

    def _describe_root(self, rollout: Rollout, path: Path) -> None:
        if path not in self._indexed_titles:
            self._indexed_titles[path] = IndexedTitle(path)
        title = self._indexed_titles[path].of(rollout.meta.id) or rollout.title
        rollout.tracker.agent.label = join_label(rollout.meta.folder, title) or "root"

    def _describe_subagent(self, rollout: Rollout) -> None:
        """Add what only the parent's files say: the role in older versions, and a stop."""
        meta = rollout.meta
        tracker = rollout.tracker
        parents = [each for each in self._rollouts.values() if each.meta.id == meta.parent]
        role = meta.role or _role_in_spawn(rollout, parents)
        is_stopped = _was_stopped(rollout, parents)
        tracker.agent.label = meta.name or role or "subagent"
        tracker.agent.role = role
        tracker.agent.tags = (role,) if role else None
        tracker.outcome = "failed" if is_stopped else None
        tracker.outcome_error = "cancelled" if is_stopped else None
        if is_stopped and rollout.flight():
            tracker.agent.partial = True  # That response's usage will never be logged.


def _role_in_spawn(child: Rollout, parents: list[Rollout]) -> str | None:
    for parent in parents:
        if role := parent.children.role_of(child.meta):
            return role
    return None


def _was_stopped(child: Rollout, parents: list[Rollout]) -> bool:
    """Whether the parent closed or interrupted the child in a turn whose end was never logged."""
    turn = child.turn
    if turn is None or turn.ended is not None:
        return False
    return any(parent.children.was_stopped_since(child.meta, turn.started) for parent in parents)
