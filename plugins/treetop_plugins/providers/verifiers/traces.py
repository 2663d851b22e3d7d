"""`traces.jsonl`, from verifiers 0.2 on: one finished episode a line."""

from collections.abc import Iterator
from typing import Any

from msgspec import Raw, Struct, field

from treetop.api import Agent, Call, Count, Event, Stop, Tool, Usage, decoder, digest

_STOPS: dict[str | None, Stop] = {"length": "length", "tool_calls": "tool", "stop": "end"}


class Span(Struct):
    start: float | None = None
    end: float | None = None


class Counts(Struct):
    prompt_tokens: Count | None = None
    cached_input_tokens: Count | None = None
    completion_tokens: Count | None = None
    reasoning_tokens: Count | None = None
    cost: float | None = None

    def usage(self) -> Usage:
        """Despite its name, `prompt_tokens` leaves out what was read from the cache."""
        return Usage.fitted(
            input=None
            if self.prompt_tokens is None
            else self.prompt_tokens + (self.cached_input_tokens or 0),
            cache_read=self.cached_input_tokens,
            output=self.completion_tokens,
            reasoning=self.reasoning_tokens,
        )


class Sampling(Struct):
    max_tokens: Count | None = None
    reasoning_effort: str | None = None


class ModelCall(Struct):
    node: int | None = None
    model: str | None = None
    sampling: Sampling | None = None
    finish_reason: str | None = None
    usage: Counts | None = None
    time: Span | None = None
    error: Any = None


class ToolCall(Struct):
    id: str = ""
    name: str | None = None
    arguments: Raw = Raw()


class Message(Struct):
    role: str | None = None
    tool_calls: list[ToolCall] | None = None


class Node(Struct):
    sampled: bool = False
    message: Message = field(default_factory=Message)


class Reward(Struct):
    score: float | None = None
    weight: float = 1.0


class JudgeRequest(Struct):
    model: str | None = None


class JudgeCall(Struct):
    request: JudgeRequest = field(default_factory=JudgeRequest)


class Info(Struct):
    judge_calls: list[JudgeCall] = []


class Timing(Span):
    agent: Span | None = None
    scoring: Span | None = None


class TaskData(Struct):
    idx: int | str | None = None


class Task(Struct):
    key: str | None = None
    data: TaskData = field(default_factory=TaskData)


class Named(Struct):
    id: str | None = None
    name: str | None = None


class Trace(Struct):
    id: str
    task: Task | None = None
    agent: Named | None = None
    nodes: list[Node] = []
    calls: list[ModelCall] = []
    rewards: dict[str, Reward | float | None] = {}
    info: Info = field(default_factory=Info)
    extra_usage: list[Counts] = []
    ok: bool = True
    timing: Timing = field(default_factory=Timing)

    @property
    def ended(self) -> float | None:
        spans = (self.timing.scoring, self.timing.agent, *(call.time for call in self.calls))
        return max((span.end for span in spans if span and span.end), default=self.timing.start)


class Episode(Trace):
    """In 0.2.1, a line is a bare trace."""

    env: Named | None = None
    traces: list[Trace] | None = None


decode_episode = decoder(Episode)


def events(trace: Trace, task: Task | None, run_id: str) -> Iterator[Event]:
    role = trace.agent.name if trace.agent and trace.agent.name != "agent" else None
    example = task and (task.data.idx if task.data.idx is not None else (task.key or "")[:8])
    scores = [Reward(each) if isinstance(each, float) else each for each in trace.rewards.values()]
    scored = [
        each.score * each.weight for each in scores if each is not None and each.score is not None
    ]
    yield Agent(
        id=trace.id,
        parent=run_id,
        label=" ".join(filter(None, ("rollout" if task is None else f"example {example}", role))),
        state="done" if trace.ok else "failed",
        started=trace.timing.start,
        at=trace.ended,
        reward=sum(scored) if scored else None,
    )
    for index, call in enumerate(trace.calls):
        yield _call(f"{trace.id}/{index}", trace.id, call)
    yield from _tools(trace)
    yield from _judge(trace)


def _call(name: str, agent: str, call: ModelCall) -> Call:
    sampling, time = call.sampling or Sampling(), call.time or Span()
    return Call(
        id=name,
        agent=agent,
        requested_model=call.model,
        effort=sampling.reasoning_effort,
        cap=sampling.max_tokens or None,
        started=time.start if time.end else None,
        ended=time.end,
        stop="error" if call.error else _STOPS.get(call.finish_reason),
        usage=call.usage.usage() if call.usage else None,
        cost_usd=call.usage.cost if call.usage else None,
    )


def _tools(trace: Trace) -> Iterator[Tool]:
    """Tools are not timed: they run between the response that calls them and the next request."""
    spans = [call.time or Span() for call in trace.calls]
    between = {
        call.node: (span.end, after.start)
        for call, span, after in zip(trace.calls, spans, [*spans[1:], Span()], strict=False)
    }
    for index, node in enumerate(trace.nodes):
        started, ended = between.get(index, (None, None))
        for position, tool in enumerate(node.message.tool_calls or () if node.sampled else ()):
            yield Tool(
                id=f"{trace.id}/{index}.{position}::{tool.id}",
                agent=trace.id,
                name=tool.name,
                started=started,
                ended=ended or started,
                digest=digest(bytes(tool.arguments)),
            )


def _judge(trace: Trace) -> Iterator[Event]:
    """A judge's usage is logged twice, and only the second entry names its model."""
    if not trace.extra_usage:
        return
    judge, models = f"{trace.id}/judge", [call.request.model for call in trace.info.judge_calls]
    yield Agent(
        id=judge, parent=trace.id, label="judge", tags=("judge",), state="done", at=trace.ended
    )
    for index, counts in enumerate(trace.extra_usage):
        model = models[index] if index < len(models) else None
        usage = counts.usage()
        yield Call(
            id=f"{judge}/{index}",
            agent=judge,
            requested_model=model,
            ended=trace.ended,
            usage=usage,
            cost_usd=counts.cost,
        )
