"""TAKT's own usage records, for the steps whose rollouts are not there.

A codex record is its thread's total since the thread began, so it must be differenced. Every record sums
many responses, and so is never held against a cap.
"""

from collections.abc import Iterator
from typing import NamedTuple

from treetop.api import Call, Usage, epoch
from treetop_plugins.providers.takt.records import Counts, UsageRecord
from treetop_plugins.providers.takt.run import JUDGE, Phase, Run, StepPath


class Spent(NamedTuple):
    step: StepPath
    phase: Phase | None
    call: Call


class _Entry(NamedTuple):
    record: UsageRecord
    counts: Counts
    at: float
    step: StepPath
    phase: Phase | None


def from_records(run: Run) -> Iterator[Spent]:
    entries = _entries(run, run.usage[True])
    # A team leader's own usage is missing from the phase file, and present in the plain one.
    covered = {entry.step for entry in entries if not _is_judge(entry)}
    judged = {entry.step for entry in entries if _is_judge(entry)}
    plain = [entry for entry in _entries(run, run.usage[False]) if entry.step not in covered]
    entries += [entry for entry in plain if not (_is_judge(entry) and entry.step in judged)]
    previous: dict[object, Counts] = {}
    for entry in sorted(entries, key=lambda entry: _order(run, entry)):
        thread = _thread(run, entry)
        usage = _usage(entry, previous.get(thread) if thread else None)
        previous[thread] = entry.counts
        step = run.steps.get(entry.step)
        call = Call(
            id=f"{run.agent_id(entry.step)}@{entry.at}/{entry.counts.input_tokens}",
            agent=run.agent_id(entry.step),
            requested_model=entry.record.provider_model,
            effort=step.effort if step else None,
            ended=entry.at,
            usage=usage,
            responses=None,
        )
        yield Spent(entry.step, entry.phase, call)


def _entries(run: Run, usage_records: list[UsageRecord]) -> list[_Entry]:
    entries = []
    for record in usage_records:
        if record.usage is not None and record.usage.input_tokens is not None:
            at = epoch(record.timestamp)
            step = run.step_named(record.step, at)
            phase = run.phases.get((step, record.phase_execution_id or ""))
            if (
                record.phase_execution_id is None
            ):  # in the plain file, only its time tells a judge's record
                judges = (
                    each
                    for each in run.phases.values()
                    if each.step == step and each.number == JUDGE
                )
                phase = next((each for each in judges if each.started <= at < each.ended), None)
            entries.append(_Entry(record, record.usage, at, step, phase))
    return entries


def _is_judge(entry: _Entry) -> bool:
    return entry.record.phase_name == "judge" or (
        entry.phase is not None and entry.phase.number == JUDGE
    )


def _order(run: Run, entry: _Entry) -> tuple[float, int]:
    """The plain file writes a step's report before its execution, so within a visit the totals decide."""
    begun = [
        p.started
        for p in run.phases.values()
        if p.step == entry.step and p.number == 1 and p.started <= entry.at
    ]
    in_order = entry.record.phase_execution_id is not None or not begun
    return entry.at if in_order else max(begun), entry.counts.input_tokens or 0


def _thread(run: Run, entry: _Entry) -> object:
    """What records of one thread have in common; None for a record that stands alone."""
    leads_team = any(record.step.startswith(f"{entry.step[-1]}.") for record in run.usage[False])
    if (
        entry.record.provider != "codex"
        or _is_judge(entry)
        or entry.step not in run.steps
        or leads_team
    ):
        return None
    personas = (
        phase.system_prompt
        for phase in run.phases.values()
        if phase.step == entry.step and phase.number == 1
    )
    return entry.record.persona or next(personas, entry.step), entry.record.provider_model


def _usage(entry: _Entry, before: Counts | None) -> Usage:
    counts = entry.counts
    if entry.record.provider != "codex":
        read, write = counts.cache_read_input_tokens, counts.cache_creation_input_tokens
        prompt = (counts.input_tokens or 0) + (read or 0) + (write or 0)
        return Usage(input=prompt, cache_read=read, cache_write=write, output=counts.output_tokens)
    now, then = _totals(counts), _totals(before or Counts())
    if any(total < earlier for total, earlier in zip(now, then, strict=True)):
        then = (0, 0, 0)  # a new thread
    prompt, cached, output = (total - earlier for total, earlier in zip(now, then, strict=True))
    return Usage(
        input=prompt,
        cache_read=None if counts.cached_input_tokens is None else min(cached, prompt),
        output=output,
    )


def _totals(counts: Counts) -> tuple[int, int, int]:
    return counts.input_tokens or 0, counts.cached_input_tokens or 0, counts.output_tokens or 0
