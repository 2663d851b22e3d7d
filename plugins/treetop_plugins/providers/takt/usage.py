"""Turns TAKT's own usage records into calls, for the phases whose session files are missing.

Every record is a sum over many responses, so it is never held against a cap. A Codex record is
its thread's total since the thread began, so the thread's previous record is subtracted from it.
A Claude record covers its phase alone, but leaves out the subagents, so it is a lower bound.
"""

from collections.abc import Iterator
from typing import NamedTuple

from treetop.api import Call, Usage, epoch
from treetop_plugins.providers.takt.records import Counts, UsageRecord
from treetop_plugins.providers.takt.run import EXECUTE, JUDGE, Phase, Run, StepPath


class RecordedCall(NamedTuple):
    """The call that a usage record stands for, with its step and, if that is known, its phase."""

    step: StepPath
    phase: Phase | None
    call: Call


class _Entry(NamedTuple):
    """A usage record that has counts, placed in its run."""

    record: UsageRecord
    counts: Counts
    at: float
    step: StepPath
    phase: Phase | None

    @property
    def is_judge(self) -> bool:
        if self.record.phase_name == "judge":
            return True
        return self.phase is not None and self.phase.number == JUDGE


class _Thread(NamedTuple):
    """TAKT resumes a Codex thread for each step that has the same persona and model."""

    persona: str | StepPath
    model: str | None


def recorded_calls(run: Run) -> Iterator[RecordedCall]:
    """Give one call for each usage record, without what the two usage files repeat."""
    thread_totals: dict[_Thread, Counts] = {}
    for entry in sorted(_distinct_entries(run), key=lambda entry: _spending_order(run, entry)):
        earlier_total = Counts()
        thread = _shared_thread(run, entry)
        if thread is not None:
            earlier_total = thread_totals.get(thread, earlier_total)
            thread_totals[thread] = entry.counts
        if entry.record.provider == "codex":
            usage = _codex_usage(entry.counts, earlier_total)
        else:
            usage = entry.counts.usage()
        yield RecordedCall(entry.step, entry.phase, _call(run, entry, usage))


def _call(run: Run, entry: _Entry, usage: Usage) -> Call:
    agent_id = run.agent_id(entry.step)
    step = run.steps.get(entry.step)
    return Call(
        id=f"{agent_id}@{entry.at}/{entry.counts.input_tokens}",
        agent=agent_id,
        requested_model=entry.record.provider_model,
        effort=step.effort if step else None,
        ended=entry.at,
        usage=usage,
        basis=None if entry.record.provider == "codex" else "lower_bound",
        responses=None,
    )


def _distinct_entries(run: Run) -> list[_Entry]:
    """Return the phase file's records, and those of the plain file that it lacks.

    A team leader's own usage, for one, is only in the plain file.
    """
    entries = list(_entries(run, run.phase_usage))
    steps_with_own_usage = {entry.step for entry in entries if not entry.is_judge}
    steps_with_judge_usage = {entry.step for entry in entries if entry.is_judge}
    for entry in _entries(run, run.plain_usage):
        if entry.step in steps_with_own_usage:
            continue
        if entry.is_judge and entry.step in steps_with_judge_usage:
            continue
        entries.append(entry)
    return entries


def _entries(run: Run, usage_records: list[UsageRecord]) -> Iterator[_Entry]:
    for record in usage_records:
        if record.usage is None or record.usage.input_tokens is None:
            continue
        at = epoch(record.timestamp)
        step = run.step_named(record.step, at)
        if record.phase_execution_id is None:
            phase = _judge_at(run, step, at)
        else:
            phase = run.phases.get((step, record.phase_execution_id))
        yield _Entry(record, record.usage, at, step, phase)


def _judge_at(run: Run, step: StepPath, at: float) -> Phase | None:
    """The plain file names no phases, so only its time tells that a record is a judge's."""
    for phase in run.phases_of(step):
        if phase.number == JUDGE and phase.started <= at < phase.ended:
            return phase
    return None


def _spending_order(run: Run, entry: _Entry) -> tuple[float, int]:
    """The plain file has a visit's report before its execution, so there the totals decide."""
    total = entry.counts.input_tokens or 0
    if entry.record.phase_execution_id is not None:
        return entry.at, total
    visit_starts = [
        phase.started
        for phase in run.phases_of(entry.step)
        if phase.number == EXECUTE and phase.started <= entry.at
    ]
    return max(visit_starts, default=entry.at), total


def _shared_thread(run: Run, entry: _Entry) -> _Thread | None:
    """Return the Codex thread that a record continues, or None if the record stands alone."""
    if entry.record.provider != "codex":
        return None
    # Judges, a team's parts and its leader start a new thread each time.
    is_team_part = entry.step not in run.steps
    part_prefix = f"{entry.step[-1]}."
    is_team_leader = any(record.step.startswith(part_prefix) for record in run.plain_usage)
    if entry.is_judge or is_team_part or is_team_leader:
        return None
    return _Thread(_persona(run, entry), entry.record.provider_model)


def _persona(run: Run, entry: _Entry) -> str | StepPath:
    """The plain file names no persona, so the system prompt or else the step stands in for it."""
    if entry.record.persona:
        return entry.record.persona
    for phase in run.phases_of(entry.step):
        if phase.number == EXECUTE:
            return phase.system_prompt
    return entry.step


def _codex_usage(total: Counts, earlier: Counts) -> Usage:
    """Return what a thread has spent since its earlier total. Codex's input includes the cache."""
    prompt = (total.input_tokens or 0) - (earlier.input_tokens or 0)
    cached = (total.cached_input_tokens or 0) - (earlier.cached_input_tokens or 0)
    output = (total.output_tokens or 0) - (earlier.output_tokens or 0)
    if min(prompt, cached, output) < 0:
        # Totals never fall, so this is a new thread.
        return _codex_usage(total, Counts())
    cache_read = None if total.cached_input_tokens is None else min(cached, prompt)
    return Usage(input=prompt, cache_read=cache_read, output=output)
