"""Divides an agent's life into phases: waiting for a first token, generating, tools and idling."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from treetop.api import AgentView, Call, Tool
from treetop.reports.fanouts import end_time
from treetop.reports.spending import Steps

Phase = Literal["first_token", "generating", "tool", "idle"]


class Stretch(NamedTuple):
    """A period that an agent spent in one phase."""

    phase: Phase
    start: float
    end: float


def stretches(agent: AgentView, now: float) -> Iterator[Stretch]:
    """Yield the periods in which the agent worked: first those of its calls, then its tools'."""
    in_flight = {flight.call.event.id for flight in agent.flights}
    for call in agent.calls:
        if call.event.id in in_flight:
            yield from _call_stretches(call.event, now)
        # A finished call has no latency if the machine slept through it.
        elif call.event.ended is not None and call.latency_s is not None:
            yield from _call_stretches(call.event, call.event.ended)
    for tool in agent.tools:
        span = running_span(tool, agent, now) if tool.ended is None else tool.working_span
        if span is not None:
            yield Stretch("tool", *span)


def _call_stretches(call: Call, end: float) -> Iterator[Stretch]:
    """Split a call at its first token. If the log has no time for that, all of it is generating."""
    if call.started is None or end < call.started:
        return
    first_token = min(end, max(call.started, call.first_token or 0))
    if first_token > call.started:
        yield Stretch("first_token", call.started, first_token)
    yield Stretch("generating", first_token, end)


def running_span(tool: Tool, agent: AgentView, now: float) -> tuple[float, float] | None:
    """Return the time that an open tool has worked so far, if it is what the agent is doing."""
    activity = agent.activity
    began = tool.running_since or tool.started
    if began is None or tool.waits or activity.doing != "tool":
        return None
    if activity.since not in (tool.started, began):
        return None
    return began, now


def phase_by_step(agent: AgentView, steps: Steps, now: float) -> list[Phase | None]:
    """Return the phase that fills most of each step, or None outside the agent's life.

    Work of any length outranks idling, so that a short call is never hidden.
    """
    phases: list[Phase | None] = [None] * steps.number
    born = steps.position(agent.started)
    ended = steps.position(end_time(agent, now))
    for index, _ in steps.overlaps(born, ended):
        phases[index] = "idle"
    work_by_step = _work_by_step(agent, steps, now)
    for index, work in work_by_step.items():
        phases[index] = max(work, key=work.__getitem__)
    return phases


def _work_by_step(agent: AgentView, steps: Steps, now: float) -> dict[int, dict[Phase, float]]:
    """Return how much of a step each phase covers, for the steps in which the agent worked."""
    work_by_step: dict[int, dict[Phase, float]] = {}
    for phase, start, end in stretches(agent, now):
        for index, covered in steps.overlaps(steps.position(start), steps.position(end)):
            work = work_by_step.setdefault(index, {})
            work[phase] = work.get(phase, 0) + covered
    return work_by_step
