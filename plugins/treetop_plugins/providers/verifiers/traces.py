"""`traces.jsonl`, from verifiers 0.2 on. Times are epoch seconds.

Each line is a finished episode. An episode has one or more traces, and a trace is one agent's
rollout: its try at one example.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Raw, Struct, field

from treetop.api import AgentTracker, Call, Count, Event, Tool, Usage, decoder, digest
from treetop.api.usage import chat_failure, chat_stop


class Span(Struct):
    """A stretch of time."""

    start: float | None = None
    end: float | None = None


class Counts(Struct):
    """The usage of one response. The names are OpenAI's, but not all of the meanings."""

    prompt_tokens: Count | None = None
    cached_input_tokens: Count | None = None
    completion_tokens: Count | None = None
    reasoning_tokens: Count | None = None
    cost: float | None = None

    def usage(self) -> Usage:
        """Return the counts. `prompt_tokens` leaves out cache reads, so they are added."""
        whole_input = self.prompt_tokens
        if whole_input is not None:
            whole_input += self.cached_input_tokens or 0
        return Usage.fitted(
            input=whole_input,
            cache_read=self.cached_input_tokens,
            output=self.completion_tokens,
            reasoning=self.reasoning_tokens,
        )


class Sampling(Struct):
    """The settings of a request. `max_tokens` is its output cap."""

    max_tokens: Count | None = None
    reasoning_effort: str | None = None


class ModelCall(Struct):
    """One request. `node` is the index of the message that it produced, unless it failed."""

    node: int | None = None
    model: str | None = None
    sampling: Sampling | None = None
    finish_reason: str | None = None
    usage: Counts | None = None
    time: Span | None = None
    error: Any = None


class ToolCall(Struct):
    """A call of a tool."""

    id: str = ""
    name: str | None = None
    arguments: Raw = Raw()


class Message(Struct):
    """A message. A tool's result has the `tool_call_id` of its call."""

    role: str | None = None
    content: Raw = Raw()
    tool_call_id: str | None = None
    tool_calls: list[ToolCall] | None = None


class Node(Struct):
    """A message of the conversation. It is `sampled` if the model wrote it in this rollout."""

    sampled: bool = False
    message: Message = field(default_factory=Message)


class Reward(Struct):
    """One of the scores that a rollout got."""

    score: float | None = None
    weight: float = 1.0


class JudgeRequest(Struct):
    """What a judge was asked with."""

    model: str | None = None


class JudgeCall(Struct):
    """A call of a model that scores the rollout."""

    request: JudgeRequest = field(default_factory=JudgeRequest)


class Info(Struct):
    """The environment's own notes on a rollout."""

    judge_calls: list[JudgeCall] = []


class Timing(Span):
    """The times of a whole rollout, of its agent's work, and of its scoring."""

    agent: Span | None = None
    scoring: Span | None = None


class TaskData(Struct):
    """An example's fields. `idx` is its index in the data set."""

    idx: int | str | None = None


class Task(Struct):
    """An example. It is known by its index in the data set, or else by a hash."""

    key: str | None = None
    data: TaskData = field(default_factory=TaskData)


class Named(Struct):
    """An environment, which has an id, or an agent, which has a name."""

    id: str | None = None
    name: str | None = None


class Trace(Struct):
    """One rollout. `ok` means that it had no error, and not that it solved its task."""

    id: str
    task: Task | None = None
    agent: Named | None = None
    nodes: list[Node] = []
    calls: list[ModelCall] = []
    rewards: dict[str, Reward | float | None] = {}
    info: Info = field(default_factory=Info)
    extra_usage: list[Counts] = []
    ok: bool = True
    errors: list[Any] = []
    timing: Timing = field(default_factory=Timing)

    @property
    def ended(self) -> float | None:
        """The latest time that the trace mentions."""
        spans = (self.timing.scoring, self.timing.agent, *(call.time for call in self.calls))
        return max((span.end for span in spans if span and span.end), default=self.timing.start)

    @property
    def role(self) -> str | None:
        """The agent's name, if the environment has several agents."""
        name = self.agent.name if self.agent else None
        return None if name == "agent" else name

    @property
    def reward(self) -> float | None:
        """The weighted sum of its scores. A rollout that failed is unscored, which is not zero."""
        scores = []
        for reward in self.rewards.values():
            if isinstance(reward, float):
                scores.append(reward)
            elif reward is not None and reward.score is not None:
                scores.append(reward.score * reward.weight)
        return sum(scores) if scores else None


class Episode(Trace):
    """A line of the file. In version 0.2.1 it has no `traces`, and is a trace itself."""

    env: Named | None = None
    traces: list[Trace] | None = None


decode_episode = decoder(Episode)


def cause_of(error: Any) -> str | None:
    """Return the HTTP status or the class of a saved error, and never its message."""
    if not isinstance(error, dict):
        return None
    # Version 0.1 has the class under `error`.
    cause = str(error.get("status_code") or error.get("type") or error.get("error") or "")
    return cause if cause.isidentifier() or cause.isdecimal() else None


def result_digest(later: Iterable[Message], tool: ToolCall) -> str | None:
    """Return a digest of a tool's result, given the messages that follow its call."""
    for message in later:
        if message.tool_call_id == tool.id:
            return digest(bytes(message.content))
    return None


def episode_events(episode: Episode, run_id: str) -> list[Event]:
    """Return the events of an episode's rollouts, and of their judges."""
    traces = [episode] if episode.traces is None else episode.traces
    events: list[Event] = []
    for trace in traces:
        events += _rollout_events(trace, trace.task or episode.task, run_id)
        if trace.extra_usage:
            events += _judge_events(trace)
    return events


def _rollout_events(trace: Trace, task: Task | None, run_id: str) -> list[Event]:
    tracker = AgentTracker(trace.id, parent=run_id)
    tracker.agent.label = _label(trace, task)
    tracker.agent.started = trace.timing.start
    tracker.agent.reward = trace.reward
    tracker.agent.tags = (trace.role,) if trace.role else None
    for index, call in enumerate(trace.calls):
        tracker.responded(_call(f"{trace.id}/{index}", call))
    for tool in _tools(trace):
        tracker.tool_started(tool)
    if trace.ok:
        tracker.turn_ended(trace.ended)
    else:
        tracker.failed(trace.ended, cause_of(trace.errors[-1]) if trace.errors else None)
    return tracker.events()


def _label(trace: Trace, task: Task | None) -> str:
    """Name the example, and the role if the environment has several agents."""
    if task is None:
        label = "rollout"
    elif task.data.idx is not None:
        label = f"example {task.data.idx}"
    else:
        label = f"example {(task.key or '')[:8]}"
    return f"{label} {trace.role}" if trace.role else label


def _call(call_id: str, call: ModelCall) -> Call:
    sampling = call.sampling or Sampling()
    time = call.time or Span()
    return Call(
        id=call_id,
        requested_model=call.model,
        effort=sampling.reasoning_effort,
        cap=sampling.max_tokens or None,
        # A saved call is over. With a start and no end, it would seem to be in flight.
        started=time.start if time.end else None,
        ended=time.end,
        stop="error" if call.error else chat_stop(call.finish_reason),
        error=cause_of(call.error),
        failure=chat_failure(call.finish_reason),
        usage=call.usage.usage() if call.usage else None,
        cost_usd=call.usage.cost if call.usage else None,
    )


def _tools(trace: Trace) -> Iterator[Tool]:
    """Tools are not timed, but they run between the response that calls them and the next call."""
    gaps = _gaps_after_calls(trace.calls)
    messages = [node.message for node in trace.nodes]
    for index, node in enumerate(trace.nodes):
        if not node.sampled:
            continue
        gap = gaps.get(index, Span())
        for position, tool in enumerate(node.message.tool_calls or ()):
            yield Tool(
                id=f"{trace.id}/{index}.{position}::{tool.id}",
                name=tool.name,
                started=gap.start,
                ended=gap.end or gap.start,
                digest=digest(bytes(tool.arguments)),
                result_digest=result_digest(messages[index + 1 :], tool),
            )


def _gaps_after_calls(calls: list[ModelCall]) -> dict[int | None, Span]:
    """Return the time from each call's end to the next one's start, by the node it produced."""
    spans = [call.time or Span() for call in calls]
    spans.append(Span())
    return {
        call.node: Span(start=spans[index].end, end=spans[index + 1].start)
        for index, call in enumerate(calls)
    }


def _judge_events(trace: Trace) -> list[Event]:
    """A judge's usage is in `extra_usage` and again in `judge_calls`, which also has its model."""
    tracker = AgentTracker(f"{trace.id}/judge", parent=trace.id)
    tracker.agent.label = "judge"
    tracker.agent.tags = ("judge",)
    models = [call.request.model for call in trace.info.judge_calls]
    for index, counts in enumerate(trace.extra_usage):
        call = Call(
            id=f"{tracker.agent.id}/{index}",
            requested_model=models[index] if index < len(models) else None,
            ended=trace.ended,
            usage=counts.usage(),
            cost_usd=counts.cost,
        )
        tracker.responded(call)
    tracker.turn_ended(trace.ended)
    return tracker.events()
