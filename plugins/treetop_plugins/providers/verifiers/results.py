"""`results.jsonl` and `metadata.json`, from verifiers 0.1. Times are epoch seconds.

Each line of the results is a finished rollout. It has the times of each response, but only the
sum of their tokens.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import Raw, Struct, field

from treetop.api import AgentTracker, Call, Count, Event, Tool, Usage, decoder, digest
from treetop_plugins.providers.verifiers.traces import Sampling, Span, ToolCall, cause_of


class Metadata(Struct):
    """`metadata.json`. It has the model and the cap, which the rows lack."""

    env_id: str | None = None
    model: str | None = None
    num_examples: int = 0
    rollouts_per_example: int = 0
    sampling_args: Sampling = field(default_factory=Sampling)


class Message(Struct):
    """A message of the conversation. A tool call is usually JSON text within the JSON."""

    role: str | None = None
    content: Raw = Raw()
    tool_call_id: str | None = None
    tool_calls: list[ToolCall | str] | None = None


class Counts(Struct):
    """The sums of a rollout. They include cached and reasoning tokens."""

    input_tokens: Count | None = None
    output_tokens: Count | None = None


class Spans(Struct):
    """The times of the responses, in order."""

    spans: list[Span] = []


class Timing(Struct):
    """A rollout's start, its length in seconds, and the times of its responses."""

    start_time: float | None = None
    total: float | None = None
    model: Spans = field(default_factory=Spans)


class Row(Struct):
    """A line of `results.jsonl`."""

    example_id: int | str
    completion: list[Message] | str | None = None
    reward: float | None = None
    error: Any = None
    is_truncated: bool | None = None
    token_usage: Counts | None = None
    timing: Timing = field(default_factory=Timing)

    @property
    def ended(self) -> float | None:
        """The end of the rollout, if it is timed."""
        if self.timing.start_time is None:
            return None
        return self.timing.start_time + (self.timing.total or 0)

    def responses(self) -> list[Message]:
        """Return the model's messages. A completion that is plain text is one response."""
        if isinstance(self.completion, list):
            return [message for message in self.completion if message.role == "assistant"]
        return [Message("assistant")] if self.completion else []

    def results(self) -> list[dict[str | None, str]]:
        """Return, for each response, the digests of its tools' results by the id of the call."""
        results: list[dict[str | None, str]] = []
        for message in self.completion if isinstance(self.completion, list) else ():
            if message.role == "assistant":
                results.append({})
            elif message.role == "tool" and results:
                results[-1][message.tool_call_id] = digest(bytes(message.content))
        return results


decode_metadata = decoder(Metadata)
decode_row = decoder(Row)
_decode_tool_call = decoder(ToolCall)


def row_events(row: Row, rollout_id: str, run_id: str) -> list[Event]:
    """Return a rollout's events. The calls lack their model and cap, which the metadata has."""
    tracker = AgentTracker(rollout_id, parent=run_id)
    tracker.agent.label = f"example {row.example_id}"
    tracker.agent.started = row.timing.start_time
    tracker.agent.reward = row.reward
    responses = row.responses()
    spans = row.timing.model.spans[: len(responses)]
    if responses:
        tracker.responded(_sum_of_calls(row, rollout_id, len(responses), spans))
    if len(responses) > 1:
        for call in _times_of_calls(rollout_id, spans):
            tracker.responded(call)
    for tool in _tools(rollout_id, row, spans):
        tracker.tool_started(tool)
    if row.error:
        tracker.failed(row.ended, cause_of(row.error))
    else:
        tracker.turn_ended(row.ended)
    return tracker.events()


def _sum_of_calls(row: Row, rollout_id: str, responses: int, spans: list[Span]) -> Call:
    counts = row.token_usage
    return Call(
        id=rollout_id,
        started=spans[0].start if spans and responses == 1 else None,
        ended=spans[-1].end if spans else row.ended,
        stop="length" if row.is_truncated else "end",
        usage=Usage(input=counts.input_tokens, output=counts.output_tokens) if counts else None,
        responses=responses,
    )


def _times_of_calls(rollout_id: str, spans: list[Span]) -> Iterator[Call]:
    """Give each response's latency. With `responses=0`, it is not counted a second time."""
    for index, span in enumerate(spans):
        if span.end:
            yield Call(id=f"{rollout_id}/{index}", started=span.start, ended=span.end, responses=0)


def _tools(rollout_id: str, row: Row, spans: list[Span]) -> Iterator[Tool]:
    """Tools are not timed, but they run between the response that calls them and the next call."""
    results = row.results()
    for index, response in enumerate(row.responses()):
        started = spans[index].end if index < len(spans) else None
        ended = spans[index + 1].start if index + 1 < len(spans) else started
        for position, logged in enumerate(response.tool_calls or ()):
            tool = _decode_tool_call(logged.encode()) if isinstance(logged, str) else logged
            yield Tool(
                id=f"{rollout_id}/{index}.{position}::{tool.id}",
                name=tool.name,
                started=started,
                ended=ended,
                digest=digest(bytes(tool.arguments)),
                result_digest=results[index].get(tool.id),
            )
