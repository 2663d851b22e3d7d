"""What one TAKT run's own files say: its steps, their phases and its usage records.

A run goes through the steps of a workflow, and can visit a step several times. Each visit has up
to three phases: execute, report and judge.
"""

from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import NamedTuple

import msgspec

from treetop.api import State, digest, epoch
from treetop_plugins.providers.takt import records
from treetop_plugins.providers.takt.records import Record, StepDefinition, UsageRecord

StepPath = tuple[str, ...]
"""The names of a step's enclosing steps, outermost first, and then its own."""

EXECUTE = 1
JUDGE = 3

_RUN_STATES: dict[str | None, State] = {
    "completed": "done",
    "failed": "failed",
    "aborted": "failed",
}
_STEP_RECORD_PREFIXES = ("step_", "phase_", "workflow_call_")
_KNOWN_RECORD_PREFIXES = ("workflow_", *_STEP_RECORD_PREFIXES)
STEP_ERROR = "step_error"
_ERRORS_BY_STATUS: dict[str | None, str] = {
    "error": STEP_ERROR,
    "failed": STEP_ERROR,
    "aborted": STEP_ERROR,
    "blocked": "needs_input",
}
# The reason for an abort can quote the model, so only its beginning is used, to name its kind.
_ERRORS_BY_REASON = {
    "Workflow interrupted": "cancelled",
    "user_interrupted": "cancelled",
    "User input cancelled": "cancelled",
    "User input required": "needs_input",
    "Max steps reached": "iteration_limit",
    "Loop detected": "loop_detected",
    "Workflow blocked": "needs_input",
    "Workflow aborted by step transition": "abort_rule",
    "Step ": STEP_ERROR,
}


@dataclass(eq=False)
class Phase:
    """One attempt at one phase of a step. `ended` is infinite while it runs."""

    step: StepPath
    number: int
    started: float
    system_prompt: str
    """A judge's is kept whole, to work out its later prompts. Of others, only a digest is kept."""
    prompts: set[str]
    """Digests of the messages that it sent, as Codex and as Claude Code would log them."""
    ended: float = inf
    asked_model: bool = True
    """A judge may decide without a model, so it has asked one only once it logs a stage."""


@dataclass
class Visit:
    """One stay in a step. `ended` is infinite while it lasts."""

    started: float
    ended: float = inf


@dataclass
class Step:
    """What the session log says of a step, over all its visits."""

    started: float
    last_active: float
    iterations: set[int] = field(default_factory=set)
    visits: list[Visit] = field(default_factory=list)
    """A parallel step's children have phases, but no visits."""
    error: str | None = None
    """The kind of failure with which it last completed, if that was no success."""
    effort: str | None = None

    def last_visit_before(self, at: float) -> float:
        """Return the start of the last visit that had begun by this time, or 0 if none had."""
        return max((visit.started for visit in self.visits if visit.started <= at), default=0)


class Mention(NamedTuple):
    """A provider event in which a step names a session or a tool call of its agent program."""

    id: str
    at: float
    step_name: str


class Run:
    """Holds all that has been read from one run's folder. Only the reader's thread calls it."""

    def __init__(self, folder: Path) -> None:
        self.id = f"takt/{folder.name}"
        self.project = str(folder.parent.parent.parent)
        self.meta = records.Meta()
        self.workflow_name: str | None = None
        self.started: float | None = None
        self.last_active = 0.0
        self.steps: dict[StepPath, Step] = {}
        self.phases: dict[tuple[StepPath, str], Phase] = {}
        self.definitions: dict[str, StepDefinition] = {}
        self.turn_starts: list[Mention] = []
        self.turn_ends: list[Mention] = []
        self.tool_uses: dict[str, Mention] = {}
        # TAKT has two usage files, which describe the same tokens.
        self.phase_usage: list[UsageRecord] = []
        self.plain_usage: list[UsageRecord] = []
        self._logged_outcome: State | None = None
        self._logged_error: str | None = None

    @property
    def state(self) -> State:
        """The outcome in the session log, or else the status in `meta.json`."""
        return self._logged_outcome or _RUN_STATES.get(self.meta.status, "running")

    @property
    def error(self) -> str | None:
        """The kind of error that ended the run, or `cancelled` if someone stopped it."""
        if self.state != "failed":
            return None
        if self._logged_error is None and self.meta.status == "aborted":
            return "cancelled"
        return self._logged_error

    def was_running_at(self, at: float) -> bool:
        """Return whether a time lies between the run's start and its end, if it has ended."""
        ended = inf if self.state == "running" else self.last_active
        return (self.started or 0) <= at <= ended

    def agent_id(self, step: StepPath) -> str:
        """Return the id of a step's row. The empty path gives that of the run."""
        return "/".join((self.id, *step))

    def phases_of(self, step: StepPath) -> list[Phase]:
        """Return a step's phases, in the order in which they were logged."""
        return [phase for phase in self.phases.values() if phase.step == step]

    def step_named(self, name: str, at: float) -> StepPath:
        """Return the step that a provider event or a usage record means by a name.

        A name such as `leader.part` means a part of a team, which the session log leaves out.
        """
        logged_name = name
        while not (candidates := [path for path in self.steps if path[-1] == logged_name]):
            logged_name = logged_name.rpartition(".")[0]
            if not logged_name:
                return (name,)
        # Sub-workflows can use a name again, so take the step that was begun last.
        path = max(candidates, key=lambda path: self.steps[path].last_visit_before(at))
        return path if logged_name == name else (*path, name)

    def read(self, path: Path, data: bytes) -> None:
        """Read one line or document of any of the run's files."""
        if path.name == "meta.json":
            self.meta = records.decode_meta(data)
            self._note_times(self.meta.start_time, self.meta.end_time)
        elif path.suffix == ".json":
            workflow = records.decode_bundle_object(data).config
            if workflow is not None:
                self._define(workflow.steps)
        elif path.name.endswith("-provider-events.jsonl"):
            self._read_provider_event(records.decode_provider_event(data))
        elif "-usage-events" in path.name:
            self._read_usage(path, records.decode_usage(data))
        elif records.decode_record_type(data).type.startswith(_KNOWN_RECORD_PREFIXES):
            self._read_record(records.decode_record(data))

    def _define(self, steps: list[StepDefinition]) -> None:
        for step in steps:
            self.definitions[step.name] = step
            if isinstance(step.parallel, list):
                self._define(msgspec.convert(step.parallel, list[StepDefinition]))

    def _read_provider_event(self, event: records.ProviderEvent) -> None:
        if not event.step or not event.timestamp:
            return
        at = epoch(event.timestamp)
        if event.event_type == "init" and event.session_id:
            self.turn_starts.append(Mention(event.session_id, at, event.step))
        elif event.event_type == "result" and event.session_id:
            self.turn_ends.append(Mention(event.session_id, at, event.step))
        elif event.event_type == "tool_use" and event.call_id and event.provider != "codex":
            self.tool_uses[event.call_id] = Mention(event.call_id, at, event.step)

    def _read_usage(self, path: Path, record: UsageRecord) -> None:
        self.last_active = max(self.last_active, epoch(record.timestamp))
        if path.name.endswith(".phase.jsonl"):
            self.phase_usage.append(record)
        else:
            self.plain_usage.append(record)

    def _note_times(self, start_time: str | None, timestamp: str | None) -> float:
        """Widen the run's span, and return the record's time or else the latest one so far."""
        if start_time:
            self.started = min(epoch(start_time), self.started or inf)
        at = epoch(timestamp) if timestamp else self.last_active
        self.last_active = max(self.last_active, at, self.started or 0)
        return at

    def _read_record(self, record: Record) -> None:
        at = self._note_times(record.start_time, record.timestamp or record.end_time)
        if record.type == "workflow_start":
            self.workflow_name = record.workflow_name
            self._logged_outcome = None
        elif record.type == "workflow_complete":
            self._logged_outcome = "done"
        elif record.type == "workflow_abort":
            self._logged_outcome = "failed"
            self._logged_error = _error_of(record.reason or "")
        elif record.step is not None and record.type.startswith(_STEP_RECORD_PREFIXES):
            path = tuple(frame.step for frame in record.stack)
            # The stack of a parallel step's child ends with the parent.
            if path[-1:] != (record.step,):
                path = (*path, record.step)
            self._read_step_record(record, path, at)

    def _read_step_record(self, record: Record, path: StepPath, at: float) -> None:
        step = self._mark_active(path, at)
        # A step that calls a sub-workflow uses no iteration of its own.
        if record.iteration is not None and not record.type.startswith("workflow_call"):
            step.iterations.add(record.iteration)
        if record.type in ("step_start", "workflow_call_start"):
            step.visits.append(Visit(at))
            step.effort = record.effort
        elif record.type in ("step_complete", "workflow_call_complete"):
            # This record carries the time at which the first phase ended, and not the last.
            for visit in step.visits:
                visit.ended = min(visit.ended, step.last_active)
        else:
            self._read_phase_record(record, path, at)
        if record.type.endswith("_complete"):
            step.error = _ERRORS_BY_STATUS.get(record.status)

    def _mark_active(self, path: StepPath, at: float) -> Step:
        """Note activity in a step and in those that enclose it, and return the step."""
        for depth in range(1, len(path) + 1):
            step = self.steps.setdefault(path[:depth], Step(started=at, last_active=at))
            step.last_active = max(step.last_active, at)
        return self.steps[path]

    def _read_phase_record(self, record: Record, path: StepPath, at: float) -> None:
        key = (path, record.phase_execution_id or f"{record.iteration}:{record.phase}")
        if record.type == "phase_start":
            self.phases[key] = _new_phase(record, path, at)
            return
        phase = self.phases.get(key)
        if phase is None:
            return
        if record.type == "phase_judge_stage":
            phase.prompts |= _prompt_digests(phase.system_prompt, record.instruction)
            phase.asked_model = True
        elif record.type == "phase_complete":
            phase.ended = at


def _new_phase(record: Record, step: StepPath, at: float) -> Phase:
    system_prompt = record.system_prompt or ""
    return Phase(
        step=step,
        number=record.phase or EXECUTE,
        started=at,
        system_prompt=system_prompt if record.phase == JUDGE else digest(system_prompt),
        prompts=_prompt_digests(system_prompt, record.user_instruction),
        asked_model=record.phase != JUDGE,
    )


def _prompt_digests(system_prompt: str, instruction: str | None) -> set[str]:
    """Claude Code logs the instruction alone, and Codex logs it after the system prompt."""
    instruction = instruction or ""
    return {digest(instruction), digest(f"{system_prompt}\n\n{instruction}")}


def _error_of(reason: str) -> str:
    for beginning, error in _ERRORS_BY_REASON.items():
        if reason.startswith(beginning):
            return error
    return "aborted"
