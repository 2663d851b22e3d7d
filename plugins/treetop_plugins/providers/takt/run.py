"""What one TAKT run's own files say: its steps, their phases and their states."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

import msgspec

from treetop.api import Agent, State, digest, epoch
from treetop_plugins.providers.takt import records
from treetop_plugins.providers.takt.records import Record

StepPath = tuple[str, ...]
_RUN_STATES: dict[str | None, State] = {
    "completed": "done",
    "failed": "failed",
    "aborted": "failed",
}
_STEP_RECORDS = ("step_", "phase_", "workflow_call_")
_FAILED = ("error", "failed", "aborted", "blocked")
JUDGE = 3


@dataclass(eq=False)
class Phase:
    id: str
    step: StepPath
    number: int
    started: float
    system_prompt: str | None
    """Only a judge's is kept, to work out the prompts of its later stages; of others, a digest."""
    prompts: set[str] = field(default_factory=set)
    ended: float = inf


@dataclass
class Step:
    started: float
    at: float
    iterations: set[int] = field(default_factory=set)
    visits: list[list[float]] = field(default_factory=list)
    failed: bool = False
    effort: str | None = None


class Run:
    def __init__(self, folder: Path) -> None:
        self.id = f"takt/{folder.name}"
        self.meta = records.Meta()
        self.steps: dict[StepPath, Step] = {}
        self.phases: dict[tuple[StepPath, str], Phase] = {}
        self.inits: list[tuple[str, float, str]] = []
        """The thread, the time and the step's name, for the start of each turn."""
        self.usage: dict[bool, list[records.UsageRecord]] = {True: [], False: []}
        """From the phase file (True) and the plain one."""
        self.definitions: dict[str, records.Step] = {}
        self._name: str | None = None
        self._started: float | None = None
        self._outcome: State | None = None
        self._at = 0.0

    @property
    def span(self) -> tuple[float, float]:
        return self._started or 0, self._at if self._state != "running" else inf

    @property
    def _state(self) -> State:
        return self._outcome or _RUN_STATES.get(self.meta.status, "running")

    def read(self, path: Path, data: bytes) -> None:
        if path.name == "meta.json":
            self.meta = meta = records.decode_meta(data)
            self._note_times(meta.start_time, meta.end_time)
        elif path.suffix == ".json":
            self._define((records.decode_bundle_object(data).config or records.Workflow()).steps)
        elif path.name.endswith("-provider-events.jsonl"):
            event = records.decode_provider_event(data)
            if event.event_type == "init" and event.session_id and event.step and event.timestamp:
                self.inits.append((event.session_id, epoch(event.timestamp), event.step))
        elif "-usage-events" in path.name:
            record = records.decode_usage(data)
            self._at = max(self._at, epoch(record.timestamp))
            self.usage[path.name.endswith(".phase.jsonl")].append(record)
        elif records.decode_kind(data).type.startswith(("workflow_", *_STEP_RECORDS)):
            self._read_record(records.decode_record(data))

    def step_named(self, name: str, at: float) -> StepPath:
        """The step that events and usage records mean. `leader.part` is a part of a team."""
        leader = next((name[:i] for i in range(len(name), 0, -1) if self._is_step(name, i)), None)
        found = [path for path in self.steps if path[-1] == leader]
        if not found:
            return (name,)
        # Sub-workflows can use a name again: take the one that was last begun.
        path = max(
            found,
            key=lambda path: max((v[0] for v in self.steps[path].visits if v[0] <= at), default=0),
        )
        return path if leader == name else (*path, name)

    def agent_id(self, step: StepPath) -> str:
        return "/".join((self.id, *step))

    def agents(self, activity: dict[StepPath, tuple[float, float, bool]]) -> Iterator[Agent]:
        """`activity` has the first and last time of each step's turns, and whether one is still going."""
        iterations = max(
            (max(step.iterations, default=0) for step in self.steps.values()), default=0
        )
        yield Agent(
            id=self.id,
            label=self._name or self.meta.workflow,
            state=self._state,
            started=self._started,
            at=self._at or None,
            iterations=self.meta.iterations or iterations,
        )
        for path, step in self.steps.items():
            is_open = any(end == inf for _, end in step.visits) or any(
                phase.ended == inf for phase in self.phases.values() if phase.step == path
            )
            state: State = "failed" if step.failed else "done"
            if is_open:
                state = "failed" if self._state == "failed" else self._state
            yield self._step_agent(
                path, state, step.started, step.at, len(step.iterations) or len(step.visits)
            )
        for path, (started, at, going) in activity.items():
            if path not in self.steps:
                yield self._step_agent(path, self._state if going else "done", started, at, None)

    def _step_agent(
        self, path: StepPath, state: State, started: float, at: float, visits: int | None
    ) -> Agent:
        return Agent(
            id=self.agent_id(path),
            parent=self.agent_id(path[:-1]),
            label=path[-1],
            tags=self._tags(path) or None,
            state=state,
            started=started,
            at=at,
            iterations=visits,
        )

    def _tags(self, path: StepPath) -> tuple[str, ...]:
        logged = (
            record.tags for record in self.usage[True] if record.step == path[-1] and record.tags
        )
        if path not in self.steps and len(path) > 1 and (leader := self.definitions.get(path[-2])):
            return next(
                logged,
                leader.part_tags
                or (leader.team_leader and leader.team_leader.part_tags)
                or leader.tags,
            )
        return next(logged, self.definitions.get(path[-1], records.Step()).tags)

    def _is_step(self, name: str, length: int) -> bool:
        return name[length : length + 1] in ("", ".") and any(
            path[-1] == name[:length] for path in self.steps
        )

    def _define(self, steps: list[records.Step]) -> None:
        for step in steps:
            self.definitions[step.name] = step
            if isinstance(step.parallel, list):
                self._define(msgspec.convert(step.parallel, list[records.Step]))

    def _note_times(self, started: str | None, latest: str | None) -> float:
        if started:
            self._started = min(epoch(started), self._started or inf)
        at = epoch(latest) if latest else self._at
        self._at = max(self._at, at, self._started or 0)
        return at

    def _read_record(self, record: Record) -> None:
        at = self._note_times(record.start_time, record.timestamp or record.end_time)
        if record.type == "workflow_start":
            self._name, self._outcome = record.workflow_name, None
        elif record.type in ("workflow_complete", "workflow_abort"):
            self._outcome = "done" if record.type == "workflow_complete" else "failed"
        elif record.step is not None and record.type.startswith(_STEP_RECORDS):
            path = tuple(frame.step for frame in record.stack)
            self._read_step(
                record, path if path[-1:] == (record.step,) else (*path, record.step), at
            )

    def _read_step(self, record: Record, path: StepPath, at: float) -> None:
        for depth in range(1, len(path) + 1):
            step = self.steps.setdefault(path[:depth], Step(at, at))
            step.at = max(step.at, at)
        if record.iteration is not None and not record.type.startswith("workflow_call"):
            step.iterations.add(record.iteration)
        if record.type in ("step_start", "workflow_call_start"):
            step.visits.append([at, inf])
            options = record.provider_options
            step.effort = options.codex.reasoning_effort if options and options.codex else None
        elif record.type in ("step_complete", "workflow_call_complete"):
            for visit in step.visits:
                visit[1] = min(visit[1], step.at)
        else:
            self._read_phase(record, path, at)
        if record.type.endswith("_complete"):
            step.failed = record.status in _FAILED

    def _read_phase(self, record: Record, path: StepPath, at: float) -> None:
        key = path, record.phase_execution_id or f"{record.iteration}:{record.phase}"
        if record.type == "phase_start":
            system = record.system_prompt or ""
            kept = system if record.phase == JUDGE else digest(system)
            self.phases[key] = Phase(
                key[1],
                path,
                record.phase or 1,
                at,
                kept,
                {_prompt(system, record.user_instruction)},
            )
        elif (phase := self.phases.get(key)) is None:
            return
        elif record.type == "phase_judge_stage":
            phase.prompts.add(_prompt(phase.system_prompt, record.instruction))
        elif record.type == "phase_complete":
            phase.ended = at


def _prompt(system: str | None, instruction: str | None) -> str:
    return digest(f"{system}\n\n{instruction or ''}" if system else instruction or "")
