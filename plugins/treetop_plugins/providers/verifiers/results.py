"""`results.jsonl` and `metadata.json`, from verifiers 0.1: a rollout a line, with only its sum of tokens."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from msgspec import Struct, field

from treetop.api import Agent, Call, Count, Event, State, Tool, Usage, decoder, digest
from treetop_plugins.providers.verifiers.traces import Sampling, Span, ToolCall


class Metadata(Struct):
    env_id: str | None = None
    model: str | None = None
    num_examples: int = 0
    rollouts_per_example: int = 0
    sampling_args: Sampling = field(default_factory=Sampling)


class Message(Struct):
    role: str | None = None
    tool_calls: list[ToolCall | str] | None = None


class Counts(Struct):
    input_tokens: Count | None = None
    output_tokens: Count | None = None


class Spans(Struct):
    spans: list[Span] = []


class Timing(Struct):
    start_time: float | None = None
    total: float | None = None
    model: Spans = field(default_factory=Spans)


class Row(Struct):
    example_id: int | str
    completion: list[Message] | str | None = None
    reward: float | None = None
    error: Any = None
    is_truncated: bool | None = None
    token_usage: Counts | None = None
    timing: Timing = field(default_factory=Timing)


decode_metadata, decode_row, _decode_tool_call = decoder(Metadata), decoder(Row), decoder(ToolCall)


def events(row: Row, name: str, run_id: str) -> Iterator[Event]:
    """The calls lack their model and cap, which only the metadata has."""
    messages = (
        row.completion
        if isinstance(row.completion, list)
        else [Message("assistant")] * bool(row.completion)
    )
    responses = [message for message in messages if message.role == "assistant"]
    spans, started = row.timing.model.spans[: len(responses)], row.timing.start_time
    ended = started and started + (row.timing.total or 0)
    state: State = "failed" if row.error else "done"
    yield Agent(
        id=name,
        parent=run_id,
        label=f"example {row.example_id}",
        state=state,
        started=started,
        at=ended,
        reward=row.reward,
    )
    if responses:
        counts = row.token_usage
        usage = Usage(input=counts.input_tokens, output=counts.output_tokens) if counts else None
        total = Call(
            id=name,
            agent=name,
            usage=usage,
            responses=len(responses),
            ended=spans[-1].end if spans else ended,
        )
        total.stop = "length" if row.is_truncated else "end"
        if len(responses) == 1 and spans:
            total.started = spans[0].start
        yield total
    for index, (response, span) in enumerate(zip_longest(responses, spans, fillvalue=None)):
        assert response is not None
        if span is not None and span.end and len(responses) > 1:
            yield Call(
                id=f"{name}/{index}", agent=name, started=span.start, ended=span.end, responses=0
            )
        for position, each in enumerate(response.tool_calls or ()):
            tool = _decode_tool_call(each.encode()) if isinstance(each, str) else each
            at = span.end if span else None
            until = spans[index + 1].start if index + 1 < len(spans) else at
            tool_id = f"{name}/{index}.{position}::{tool.id}"
            yield Tool(
                id=tool_id,
                agent=name,
                name=tool.name,
                started=at,
                ended=until,
                digest=digest(bytes(tool.arguments)),
            )
