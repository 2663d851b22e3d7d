"""Reads one evaluation run."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from treetop.api import Agent, Call, Event, EventDiffer, Reader, State
from treetop_plugins.providers.verifiers import results, run_folder, traces
from treetop_plugins.providers.verifiers.progress import Attempt


class RunReader(Reader):
    def __init__(self) -> None:
        self._id = "run"
        self._label: str | None = None
        self._attempts: dict[Path, Attempt] = {}
        self._metadata = results.Metadata()
        self._saved: dict[str, float | None] = {}
        self._lines = 0
        self._at: float | None = None
        self._positions: Counter[int | str] = Counter()
        self._undescribed: list[str] = []
        self._finished: list[Event] = []
        self._standing = EventDiffer()

    def read(self, path: Path, line: bytes) -> list[Event]:
        self._id = run_folder(path).name
        if path.name == "eval.log":
            self._attempts.setdefault(path, Attempt(path)).read(line)
        elif path.name == "metadata.json":
            self._metadata = results.decode_metadata(line)
            self._label = self._metadata.env_id
        else:
            self._keep(
                list(
                    self._read_episode(line)
                    if path.name == "traces.jsonl"
                    else self._read_row(line)
                )
            )
        return []

    def flush(self) -> Iterator[Event]:
        # A rollout's stand-in is withdrawn before its record is given under the same id.
        yield from self._standing.update(self._present())
        yield from self._finished
        self._finished = []
        if self._metadata.model is not None:
            sampling = self._metadata.sampling_args
            cap, effort = sampling.max_tokens or None, sampling.reasoning_effort
            yield from (
                Call(id=name, requested_model=self._metadata.model, cap=cap, effort=effort)
                for name in self._undescribed
            )
            self._undescribed = []

    def _read_episode(self, line: bytes) -> Iterator[Event]:
        episode = traces.decode_episode(line)
        self._label = (episode.env and episode.env.id) or self._label
        for trace in [episode] if episode.traces is None else episode.traces:
            yield from traces.events(trace, trace.task or episode.task, self._id)

    def _read_row(self, line: bytes) -> Iterator[Event]:
        row = results.decode_row(line)
        # Rows have no id, and the file is sorted by example at the end.
        name = f"{row.example_id}/{self._positions[row.example_id]}"
        events = list(results.events(row, name, self._id))
        self._positions[row.example_id] += 1
        self._undescribed += [event.id for event in events if isinstance(event, Call)]
        return iter(events)

    def _keep(self, events: list[Event]) -> None:
        self._finished += events
        self._lines += 1
        for agent in (event for event in events if isinstance(event, Agent)):
            self._saved[agent.id] = agent.started
            self._at = max(filter(None, (self._at, agent.at)), default=None)

    def _present(self) -> Iterator[Agent]:
        attempts = sorted(self._attempts.values(), key=lambda attempt: attempt.number)
        unsaved = [
            agent
            for attempt in attempts
            for agent in attempt.unsaved(self._saved, self._id, is_latest=attempt is attempts[-1])
        ]
        if not (unsaved or self._saved):
            return
        # No file marks the end of a run.
        planned = (
            attempts and attempts[0].planned
        ) or self._metadata.num_examples * self._metadata.rollouts_per_example
        going = any(agent.state == "running" for agent in unsaved) or self._lines < planned
        state: State = "running" if going else "done"
        yield Agent(
            id=self._id, label=self._label or self._id.partition("--")[0], state=state, at=self._at
        )
        yield from unsaved
