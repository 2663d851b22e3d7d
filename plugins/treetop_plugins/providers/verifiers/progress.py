"""`eval.log`, the only file that shows the rollouts that are still running.

A rollout is one try of an agent at one example. The log's lines look like this:

    16:23:33    INFO running 3x3 rollouts on deepseek-v4-flash
    16:23:33    INFO rollout start: id=188245aa task=0 harness=null runtime=subprocess
    16:24:07    INFO rollout done: id=188245aa task=0 reward=1.000 turns=3
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from treetop.api import Agent, State

_LINE = re.compile(rb"(?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d) +[A-Z]+ (?P<message>.*)")
_PLAN = re.compile(rb"running (?P<examples>\d+)x(?P<each>\d+) rollouts")
_ROLLOUT = re.compile(rb"rollout (?P<verb>start|done): id=(?P<id>\w+) task=(?P<example>\w+)")
_DAY_S = 86_400
# The lines of different workers can be out of order by a moment.
_MAX_DISORDER_S = 60


@dataclass
class _Rollout:
    """What the log says of one rollout."""

    example: str
    started_s: float
    is_done: bool = False


class Attempt:
    """Holds the rollouts in one attempt's log. Each resume of a run is a new attempt.

    Lines have a time of day but no date or zone, so the times kept here are seconds since the
    midnight before the first line. Only the reader's thread calls it.
    """

    def __init__(self, path: Path) -> None:
        self.number = int(re.sub(r"\D", "", path.parent.name) or 0)
        self.planned_rollouts = 0
        self._path = path
        self._clock_s = 0.0
        self._modified_at = 0.0
        self._rollouts: dict[str, _Rollout] = {}

    def read(self, line: bytes) -> None:
        """Read one line. Those without a time, such as the lines of a traceback, are ignored."""
        match = _LINE.match(line)
        if match is None:
            return
        time_of_day_s = int(match["hour"]) * 3600 + int(match["minute"]) * 60 + int(match["second"])
        self._advance_clock(time_of_day_s)
        self._modified_at = self._path.stat().st_mtime
        if plan := _PLAN.match(match["message"]):
            self.planned_rollouts = int(plan["examples"]) * int(plan["each"])
        elif news := _ROLLOUT.match(match["message"]):
            new_rollout = _Rollout(news["example"].decode(), started_s=self._clock_s)
            rollout = self._rollouts.setdefault(news["id"].decode(), new_rollout)
            rollout.is_done = news["verb"] == b"done"

    def unsaved(
        self,
        saved: Mapping[str, float | None],
        run_id: str,
        *,
        is_latest: bool,
    ) -> Iterator[Agent]:
        """Give a row for each rollout that has started and has not been saved.

        `saved` has the id of each saved rollout, with its start in epoch seconds.
        """
        midnight = self._midnight(saved)
        for rollout_id, rollout in self._rollouts.items():
            if rollout_id in saved:
                continue
            state: State = "done" if rollout.is_done else "running"
            if not is_latest:
                # What an interrupted attempt left unsaved will never be saved.
                state = "failed"
            yield Agent(
                id=rollout_id,
                parent=run_id,
                label=f"example {rollout.example}",
                state=state,
                error=None if is_latest else "cancelled",
                started=midnight + rollout.started_s,
                at=midnight + self._clock_s,
                partial=True,
            )

    def _advance_clock(self, time_of_day_s: int) -> None:
        elapsed_s = (time_of_day_s - self._clock_s) % _DAY_S
        if elapsed_s < _DAY_S - _MAX_DISORDER_S:
            self._clock_s += elapsed_s

    def _midnight(self, saved: Mapping[str, float | None]) -> float:
        """Date the log by a saved rollout's true start, or else by the time of its last write."""
        for rollout_id, started in sorted(saved.items()):
            if started and rollout_id in self._rollouts:
                return started - self._rollouts[rollout_id].started_s
        return self._modified_at - self._clock_s
