"""Works out when a replay emits each event.

A log often holds one event for a whole call, written when it ended. To look as it did live, such an
event is preceded by a copy that knows only what was known at its start.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import structs

from treetop.api import Agent, Call, Event, Tool

_RESTING_STATES = ("done", "failed", "waiting")


class Scheduled(NamedTuple):
    """An event and the time to emit it at. The time is 0 if nothing tells it."""

    at: float
    event: Event


class _Span(NamedTuple):
    """From an agent's first call or tool to the end of its last."""

    start: float
    end: float


def schedule(events: Sequence[Event]) -> list[Scheduled]:
    """Put the events of a log in the order of their times."""
    spans = _agent_spans(events)
    last_scheduled_at: dict[tuple[type[Event], str], float] = {}
    scheduled = []
    clock = 0.0
    for event in events:
        key = (type(event), event.id)
        is_first_mention = key not in last_scheduled_at
        if isinstance(event, Agent):
            stages = _agent_stages(event, spans.get(event.id), is_first_mention)
        else:
            stages = _work_stages(event, is_first_mention)
        for stage in stages:
            # An event with no time follows the one before it in the log, and an update never
            # comes before an earlier update of the same thing.
            clock = max(stage.at or clock, last_scheduled_at.get(key, 0))
            last_scheduled_at[key] = clock
            scheduled.append(Scheduled(clock, stage.event))
    return sorted(scheduled, key=lambda item: item.at)


def _agent_spans(events: Sequence[Event]) -> dict[str, _Span]:
    spans: dict[str, _Span] = {}
    for event in events:
        if isinstance(event, Agent) or not event.agent:
            continue
        start = event.started or event.ended
        end = event.ended or event.started
        if start and end:
            known = spans.get(event.agent, _Span(start, end))
            spans[event.agent] = _Span(min(known.start, start), max(known.end, end))
    return spans


def _agent_stages(agent: Agent, span: _Span | None, is_first_mention: bool) -> Iterator[Scheduled]:
    """The agent's event, after one that shows it running if it began earlier."""
    times = [agent.started, agent.at]
    at = agent.at
    if span is not None:
        times.append(span.start)
        if not at:
            at = span.end if agent.state in _RESTING_STATES else span.start
    began = min((time for time in times if time), default=0.0)
    at = at or began
    if is_first_mention and 0 < began < at:
        yield Scheduled(began, _as_just_begun(agent, began))
    if agent.compacted_at is None:
        yield Scheduled(at, agent)
        return
    # The compaction has a time of its own, which may lie before or after that of the state.
    state = Scheduled(at, structs.replace(agent, compacted_at=None))
    compaction = Scheduled(agent.compacted_at, Agent(id=agent.id, compacted_at=agent.compacted_at))
    yield from sorted([state, compaction], key=lambda stage: stage.at)


def _as_just_begun(agent: Agent, began: float) -> Agent:
    state = "running" if agent.state else None
    return structs.replace(
        agent,
        state=state,
        at=began,
        reward=None,
        iterations=None,
        waiting_for=None,
        error=None,
        compacted_at=None,
    )


def _work_stages(event: Call | Tool, is_first_mention: bool) -> Iterator[Scheduled]:
    """A call's or tool's event, after those that show it under way if it is already over."""
    updated = event.at if isinstance(event, Call) else event.running_since
    if is_first_mention and event.started and not event.withdrawn:
        if isinstance(event, Tool):
            yield from _tool_opening_stages(event, event.started)
        else:
            yield from _call_opening_stages(event, event.started)
    yield Scheduled(event.ended or updated or event.started or 0.0, event)


def _tool_opening_stages(tool: Tool, started: float) -> Iterator[Scheduled]:
    if (tool.ended or tool.running_since or 0) <= started:
        return
    just_called = structs.replace(
        tool, ended=None, failed=None, running_since=None, result_digest=None
    )
    yield Scheduled(started, just_called)
    if tool.running_since and tool.ended:
        yield Scheduled(tool.running_since, Tool(id=tool.id, running_since=tool.running_since))


def _call_opening_stages(call: Call, started: float) -> Iterator[Scheduled]:
    if (call.ended or 0) <= started:
        return
    yield Scheduled(started, _as_in_flight(call))
    if call.first_token:
        yield Scheduled(call.first_token, Call(id=call.id, first_token=call.first_token))


def _as_in_flight(call: Call) -> Call:
    return structs.replace(
        call,
        requested_model=call.requested_model or call.model,
        model=None,
        first_token=None,
        at=None,
        ended=None,
        stop=None,
        usage=None,
        basis=None,
        cost_usd=None,
        error=None,
        failure=None,
    )
