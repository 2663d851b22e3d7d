"""Reads one evaluation run: a row for the run, and one below it for each rollout."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from treetop.api import Agent, Call, Event, EventDiffer, Reader
from treetop_plugins.providers.verifiers import results, run_folder, traces
from treetop_plugins.providers.verifiers.progress import Attempt


class RunReader(Reader):
    """Owns a run's metadata and progress, and knows which of its rollouts have been saved.

    Until a rollout is saved, a row from the progress log stands in for it. Only the reader's
    thread calls it.
    """

    def __init__(self) -> None:
        self._run_id = "run"
        self._environment: str | None = None
        self._metadata = results.Metadata()
        self._attempts: dict[Path, Attempt] = {}
        self._saved_starts: dict[str, float | None] = {}
        self._saved_lines = 0
        self._last_saved_at: float | None = None
        self._rows_by_example: Counter[int | str] = Counter()
        self._calls_without_model: list[str] = []
        self._saved_events: list[Event] = []
        self._differ = EventDiffer()

    def read(self, path: Path, line: bytes) -> Iterable[Event]:
        self._run_id = run_folder(path).name
        if path.name == "eval.log":
            self._attempts.setdefault(path, Attempt(path)).read(line)
        elif path.name == "metadata.json":
            self._metadata = results.decode_metadata(line)
            self._environment = self._metadata.env_id
        elif path.name == "traces.jsonl":
            self._read_episode(traces.decode_episode(line))
        else:
            self._read_row(results.decode_row(line))
        return ()

    def flush(self) -> list[Event]:
        # A rollout's stand-in must be withdrawn before its record is given under the same id.
        events = self._differ.update(self._run_and_unsaved_rollouts())
        events += self._saved_events
        self._saved_events = []
        if self._metadata.model is not None:
            events += [self._model_and_cap(call_id) for call_id in self._calls_without_model]
            self._calls_without_model = []
        return events

    def _read_episode(self, episode: traces.Episode) -> None:
        if episode.env and episode.env.id:
            self._environment = episode.env.id
        self._note_saved(traces.episode_events(episode, self._run_id))

    def _read_row(self, row: results.Row) -> None:
        # Rows have no id, and the file is sorted by example when the run ends. A row's position
        # among those of its example survives that.
        rollout_id = f"{row.example_id}/{self._rows_by_example[row.example_id]}"
        events = results.row_events(row, rollout_id, self._run_id)
        self._rows_by_example[row.example_id] += 1
        self._calls_without_model += [event.id for event in events if isinstance(event, Call)]
        self._note_saved(events)

    def _note_saved(self, events: list[Event]) -> None:
        self._saved_events += events
        self._saved_lines += 1
        for event in events:
            if isinstance(event, Agent):
                self._saved_starts[event.id] = event.started
                if event.at:
                    self._last_saved_at = max(event.at, self._last_saved_at or 0)

    def _model_and_cap(self, call_id: str) -> Call:
        sampling = self._metadata.sampling_args
        return Call(
            id=call_id,
            requested_model=self._metadata.model,
            cap=sampling.max_tokens or None,
            effort=sampling.reasoning_effort,
        )

    def _run_and_unsaved_rollouts(self) -> Iterator[Agent]:
        attempts = sorted(self._attempts.values(), key=lambda attempt: attempt.number)
        unsaved: list[Agent] = []
        for attempt in attempts:
            is_latest = attempt is attempts[-1]
            unsaved += attempt.unsaved(self._saved_starts, self._run_id, is_latest=is_latest)
        if not unsaved and not self._saved_starts:
            return
        # No file marks the end of a run.
        has_more_to_save = self._saved_lines < self._planned_rollouts(attempts)
        is_running = has_more_to_save or any(agent.state == "running" for agent in unsaved)
        yield Agent(
            id=self._run_id,
            # A run's folder is named `<environment>--<model>--...`.
            label=self._environment or self._run_id.partition("--")[0],
            state="running" if is_running else "done",
            at=self._last_saved_at,
        )
        yield from unsaved

    def _planned_rollouts(self, attempts: list[Attempt]) -> int:
        if attempts and attempts[0].planned_rollouts:
            return attempts[0].planned_rollouts
        return self._metadata.num_examples * self._metadata.rollouts_per_example
