"""What a span means, by the `gen_ai.*` conventions, OpenInference's, and some older names."""

from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct

from treetop.api import Call, Stop, Tool, Usage, decoder, digest

Attributes = dict[str, object]

# One span often has the same count under several names. The first holds.
_INPUT = (
    *("gen_ai.usage.input_tokens", "llm.token_count.prompt", "gen_ai.usage.prompt_tokens"),
    *("ai.usage.inputTokens", "ai.usage.promptTokens"),
)
_OUTPUT = (
    *("gen_ai.usage.output_tokens", "llm.token_count.completion", "gen_ai.usage.completion_tokens"),
    *("ai.usage.outputTokens", "ai.usage.completionTokens"),
)
_CACHE_READ = (
    *("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.details.cache_read_tokens"),
    *("llm.token_count.prompt_details.cache_read", "ai.usage.cachedInputTokens"),
    "ai.usage.inputTokenDetails.cacheReadTokens",
)
_CACHE_WRITE = (
    *("gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens"),
    *("gen_ai.usage.details.cache_write_tokens", "llm.token_count.prompt_details.cache_write"),
    "ai.usage.inputTokenDetails.cacheWriteTokens",
)
_REASONING = (
    *("gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.details.reasoning_tokens"),
    *("gen_ai.usage.details.thoughts_tokens", "llm.token_count.completion_details.reasoning"),
    *("gen_ai.usage.output_tokens.reasoning", "ai.usage.reasoningTokens"),
)
_SERVED = (
    "gen_ai.response.model",
    "llm.response.model_name",
    "ai.response.model",
    "llm.model_name",
)
_ASKED = ("gen_ai.request.model", "llm.request.model_name", "model")
_CAP = ("gen_ai.request.max_tokens", "max_completion_tokens", "max_tokens", "max_output_tokens")
_STOP = ("gen_ai.response.finish_reasons", "llm.finish_reason", "ai.response.finishReason")
_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens"), "length"),
    **dict.fromkeys(("tool_call", "tool_calls", "tool-calls", "tool_use"), "tool"),
    "error": "error",
}
_CALLS = ("chat", "generate_content", "text_completion", "LLM")
_NEVER_CALLS = ("embeddings", "EMBEDDING", "RERANKER", "invoke_workflow", "create_agent", "AGENT")
_MAX_TEXT = 200
_decode_object = decoder(dict[str, Any])


class Span(Struct, kw_only=True, eq=False):
    """All that is kept of a span. Its prompts, answers and tool results are not."""

    trace: str
    id: str
    parent: str | None
    name: str
    started: float | None
    ended: float | None
    failed: bool
    role: Literal["agent", "call", "tool"] | None = None
    event: Call | Tool | None = None
    service: str = ""
    agent_name: str | None = None
    agent_run: str | None = None
    """Tells two runs of one agent apart before their own spans arrive."""
    response_id: str | None = None

    @property
    def key(self) -> str:
        return f"{self.trace}/{self.id}"

    @property
    def has_usage(self) -> bool:
        return isinstance(self.event, Call) and self.event.usage is not None


def interpret(span: Span, attributes: Attributes) -> None:
    metadata = _embedded(attributes, "metadata")
    kind = _text(attributes, "openinference.span.kind", "gen_ai.operation.name")
    operation = _text(attributes, "gen_ai.operation.name")
    span.service = _text(attributes, "service.name") or "otlp"
    span.agent_name = _text(
        attributes | metadata, "gen_ai.agent.name", "agent_name", "agent.name", "lc_agent_name"
    )
    span.agent_run = _text(attributes, "gen_ai.agent.call.id", "gen_ai.conversation.id")
    is_graph = kind == "CHAIN" and span.name == metadata.get("lc_agent_name")
    if operation == "invoke_agent" or (kind == "AGENT" and span.agent_name) or is_graph:
        span.role = "agent"
    elif kind in ("execute_tool", "TOOL") or span.name == "ai.toolCall":
        if not span.name.endswith("(merged)"):  # ADK's wrapper for parallel calls
            span.role, span.event = "tool", _tool(span, attributes | metadata)
    elif kind not in _NEVER_CALLS and (
        kind in _CALLS or _count(attributes, *_INPUT, *_OUTPUT) is not None
    ):
        span.role, span.event = (
            "call",
            _call(span, _embedded(attributes, "llm.invocation_parameters") | attributes),
        )
        span.response_id = _text(attributes, "gen_ai.response.id", "ai.response.id")


def _call(span: Span, attributes: Attributes) -> Call:
    usage, reason = _usage(attributes), (_text(attributes, *_STOP) or "").lower()
    waited_s = _number(attributes, "gen_ai.response.time_to_first_chunk")
    return Call(
        id=span.key,
        origin="trace",
        model=_text(attributes, *_SERVED),
        requested_model=_text(attributes, *_ASKED),
        effort=_text(attributes, "reasoning_effort"),
        started=span.started,
        first_token=span.started + waited_s if span.started and waited_s else None,
        ended=span.ended or span.started,
        stop=_STOPS.get(reason, "end") if reason else "error" if span.failed else None,
        usage=usage,
        cost_usd=_number(attributes, "operation.cost", "llm.cost.total"),
        cap=_count(attributes, *_CAP) or None,
    )


def _usage(attributes: Attributes) -> Usage | None:
    prompt, output = _count(attributes, *_INPUT), _count(attributes, *_OUTPUT)
    if prompt is None and output is None:
        return None
    read, write, reasoning = (
        _count(attributes, *names) for names in (_CACHE_READ, _CACHE_WRITE, _REASONING)
    )
    if reasoning and reasoning > (output or 0):  # so this producer counts it beside the output
        output = (output or 0) + reasoning
    return Usage.fitted(
        input=prompt, cache_read=read, cache_write=write, output=output, reasoning=reasoning
    )


def _tool(span: Span, attributes: Attributes) -> Tool:
    names = ("gen_ai.tool.call.arguments", "tool_arguments", "ai.toolCall.args", "input.value")
    arguments = next(
        (value for name in names if isinstance(value := attributes.get(name), str)), None
    )
    vendor_id = _text(attributes, "gen_ai.tool.call.id", "lc_tool_call_id", "ai.toolCall.id")
    return Tool(
        id=f"{span.key}::{vendor_id or ''}",
        origin="trace",
        name=_text(attributes, "gen_ai.tool.name", "tool.name", "ai.toolCall.name") or span.name,
        started=span.started,
        ended=span.ended,
        failed=span.failed,
        digest=digest(arguments) if arguments and arguments != "__REDACTED__" else None,
    )


def _embedded(attributes: Attributes, name: str) -> Attributes:
    """An attribute that holds a JSON object in a string."""
    with suppress(ValueError, RecursionError):
        if isinstance(text := attributes.get(name), str):
            return _decode_object(text.encode())
    return {}


def _text(attributes: Attributes, *names: str) -> str | None:
    for value in map(attributes.get, names):
        value = value[-1] if isinstance(value, list) and value else value
        if isinstance(value, str) and value:
            return value[:_MAX_TEXT]
    return None


def _number(attributes: Attributes, *names: str) -> float | None:
    for value in map(attributes.get, names):
        with suppress(ValueError, OverflowError):
            if isinstance(value, int | float | str) and 0 <= float(value) < 1e9:
                return float(value)
    return None


def _count(attributes: Attributes, *names: str) -> int | None:
    number = _number(attributes, *names)
    return None if number is None else int(number)
