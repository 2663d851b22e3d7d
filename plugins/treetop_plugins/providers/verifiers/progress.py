"""`eval.log`, the only file that shows rollouts in flight. Its lines have a time of day and no date."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from treetop.api import Agent, State

_LINE = re.compile(rb"(\d\d):(\d\d):(\d\d) +[A-Z]+ (.*)")
_PLAN = re.compile(rb"running (\d+)x(\d+) rollouts")
_ROLLOUT = re.compile(rb"rollout (start|done): id=(\w+) task=(\w+)")
_DAY_S = 86_400


@dataclass
class _Rollout:
    task: str
    started_s: float
    done: bool = False


class Attempt:
    """One attempt's log. Times are seconds after the midnight before its first line."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.number = int(re.sub(r"\D", "", path.parent.name) or 0)
        self.planned: int | None = None
        self._clock_s = 0.0
        self._rollouts: dict[str, _Rollout] = {}
        self._written_at = 0.0

    def read(self, line: bytes) -> None:
        if (match := _LINE.match(line)) is None:
            return
        time_of_day = int(match[1]) * 3600 + int(match[2]) * 60 + int(match[3])
        step = (time_of_day - self._clock_s) % _DAY_S
        self._clock_s += (
            step if step < _DAY_S - 60 else 0
        )  # workers' lines can be a moment out of order
        self._written_at = self._path.stat().st_mtime
        if plan := _PLAN.match(match[4]):
            self.planned = int(plan[1]) * int(plan[2])
        elif rollout := _ROLLOUT.match(match[4]):
            known = self._rollouts.setdefault(
                rollout[2].decode(), _Rollout(rollout[3].decode(), self._clock_s)
            )
            known.done = rollout[1] == b"done"

    def unsaved(
        self, saved: Mapping[str, float | None], run_id: str, *, is_latest: bool
    ) -> Iterator[Agent]:
        """The rollouts that have started but are not among the `saved`, which come with their true starts."""
        offsets = (
            at - self._rollouts[name].started_s
            for name, at in sorted(saved.items())
            if at and name in self._rollouts
        )
        midnight = next(offsets, self._written_at - self._clock_s)
        for name, rollout in self._rollouts.items():
            if name not in saved:
                state: State = "failed" if not is_latest else "done" if rollout.done else "running"
                yield Agent(
                    id=name,
                    parent=run_id,
                    label=f"example {rollout.task}",
                    state=state,
                    started=midnight + rollout.started_s,
                    at=midnight + self._clock_s,
                    partial=True,
                )
