"""Works out what a span means, by the `gen_ai.*` conventions, OpenInference's and older names."""

from typing import Literal

from msgspec import Struct

from treetop.api import Call, Stop, Tool, Usage, digest
from treetop.api.usage import (
    anthropic_failure,
    chat_failure,
    gemini_failure,
    priced_region,
    priced_tier,
    responses_failure,
)
from treetop_plugins.capture.otlp.attributes import Attributes

Role = Literal["agent", "call", "tool"]

# Each of these lists the names under which instrumentors give one fact, in order of preference.
_INPUT = (
    "gen_ai.usage.input_tokens",
    "llm.token_count.prompt",
    "gen_ai.usage.prompt_tokens",
    "ai.usage.inputTokens",
    "ai.usage.promptTokens",
)
_OUTPUT = (
    "gen_ai.usage.output_tokens",
    "llm.token_count.completion",
    "gen_ai.usage.completion_tokens",
    "ai.usage.outputTokens",
    "ai.usage.completionTokens",
)
_CACHE_READ = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.details.cache_read_tokens",
    "llm.token_count.prompt_details.cache_read",
    "ai.usage.cachedInputTokens",
    "ai.usage.inputTokenDetails.cacheReadTokens",
)
_CACHE_WRITE = (
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.details.cache_write_tokens",
    "llm.token_count.prompt_details.cache_write",
    "ai.usage.inputTokenDetails.cacheWriteTokens",
)
_REASONING = (
    "gen_ai.usage.reasoning.output_tokens",
    "gen_ai.usage.details.reasoning_tokens",
    "gen_ai.usage.details.thoughts_tokens",
    "llm.token_count.completion_details.reasoning",
    "gen_ai.usage.output_tokens.reasoning",
    "ai.usage.reasoningTokens",
)
_AUDIO_INPUT = (
    "gen_ai.usage.audio.input_tokens",
    "gen_ai.usage.details.input_audio_tokens",
    "llm.token_count.prompt_details.audio",
)
_AUDIO_OUTPUT = (
    "gen_ai.usage.audio.output_tokens",
    "gen_ai.usage.details.output_audio_tokens",
    "llm.token_count.completion_details.audio",
)
_IMAGE_OUTPUT = ("gen_ai.usage.image.output_tokens",)
# The tier that served a call can differ from the one that was asked for, and so it comes first.
_TIER = (
    "openai.response.service_tier",
    "gen_ai.openai.response.service_tier",
    "openai.request.service_tier",
    "gen_ai.openai.request.service_tier",
    "service_tier",
)
_EFFORT = ("gen_ai.request.reasoning.level", "reasoning_effort")
_SERVED_MODEL = (
    "gen_ai.response.model",
    "llm.response.model_name",
    "ai.response.model",
    "llm.model_name",
)
_REQUESTED_MODEL = ("gen_ai.request.model", "llm.request.model_name", "model")
_CAP = ("gen_ai.request.max_tokens", "max_completion_tokens", "max_tokens", "max_output_tokens")
_STOP_REASON = ("gen_ai.response.finish_reasons", "llm.finish_reason", "ai.response.finishReason")
_COST = ("operation.cost", "llm.cost.total")
_RESPONSE_ID = ("gen_ai.response.id", "ai.response.id")
_KIND = ("openinference.span.kind", "gen_ai.operation.name")
_AGENT_NAME = ("gen_ai.agent.name", "agent_name", "agent.name", "lc_agent_name")
_AGENT_RUN = ("gen_ai.agent.call.id", "gen_ai.conversation.id")
_TOOL_NAME = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_TOOL_CALL_ID = ("gen_ai.tool.call.id", "lc_tool_call_id", "ai.toolCall.id")
_TOOL_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "tool_arguments",
    "ai.toolCall.args",
    "input.value",
)

# A span does not say whose words it uses, and frameworks have spellings of their own.
_STOPS: dict[str, Stop] = {
    "length": "length",
    "max_tokens": "length",
    "max_output_tokens": "length",
    "tool_call": "tool",
    "tool_calls": "tool",
    "tool-calls": "tool",
    "tool_use": "tool",
    "error": "error",
}
_CALL_KINDS = ("chat", "generate_content", "text_completion", "LLM")
_TOOL_KINDS = ("execute_tool", "TOOL")
# Spans of these kinds can carry token counts, but are no model calls.
_NON_CALL_KINDS = (
    "embeddings",
    "EMBEDDING",
    "RERANKER",
    "invoke_workflow",
    "create_agent",
    "AGENT",
)


class Span(Struct, kw_only=True, eq=False):
    """All that is kept of a span. Its prompts, answers and tool results are not."""

    trace: str
    id: str
    parent: str | None
    name: str
    started: float | None
    ended: float | None
    failed: bool
    error: str | None = None
    """The type of the error with which it failed."""
    role: Role | None = None
    """What the span stands for. None is for any other step, which only links its neighbours."""
    event: Call | Tool | None = None
    """The call or tool call, as yet without its agent."""
    service: str = ""
    agent_name: str | None = None
    agent_run: str | None = None
    """An id that tells two runs of one agent apart before their own spans arrive."""
    response_id: str | None = None

    @property
    def key(self) -> str:
        """An id that is unique across traces."""
        return f"{self.trace}/{self.id}"

    @property
    def has_usage(self) -> bool:
        """Whether it is a call with token counts."""
        return isinstance(self.event, Call) and self.event.usage is not None


def interpret(span: Span, attributes: Attributes) -> None:
    """Fill in the span's role, its event and its names from its attributes."""
    metadata = attributes.embedded("metadata")
    with_metadata = attributes | metadata
    span.service = attributes.text("service.name") or "otlp"
    span.agent_name = with_metadata.text(*_AGENT_NAME)
    span.agent_run = attributes.text(*_AGENT_RUN)
    if span.failed:
        span.error = attributes.text("error.type")
    span.role = _role(span, attributes, metadata)
    if span.role == "tool":
        span.event = _tool(span, with_metadata)
    elif span.role == "call":
        span.event = _call(span, attributes.embedded("llm.invocation_parameters") | attributes)
        span.response_id = attributes.text(*_RESPONSE_ID)


def _role(span: Span, attributes: Attributes, metadata: Attributes) -> Role | None:
    kind = attributes.text(*_KIND)
    if _is_agent(span, attributes, metadata):
        return "agent"
    if kind in _TOOL_KINDS or span.name == "ai.toolCall":
        # Google's ADK wraps parallel tool calls in one more span, which is no tool call itself.
        return None if span.name.endswith("(merged)") else "tool"
    if kind in _NON_CALL_KINDS:
        return None
    if kind in _CALL_KINDS or attributes.count(*_INPUT, *_OUTPUT) is not None:
        return "call"
    return None


def _is_agent(span: Span, attributes: Attributes, metadata: Attributes) -> bool:
    if attributes.text("gen_ai.operation.name") == "invoke_agent":
        return True
    kind = attributes.text(*_KIND)
    if kind == "AGENT":
        return span.agent_name is not None
    # In LangGraph, an agent is the chain that bears the agent's name.
    return kind == "CHAIN" and span.name == metadata.whole_text("lc_agent_name")


def _call(span: Span, attributes: Attributes) -> Call:
    first_token = None
    delay_s = attributes.number("gen_ai.response.time_to_first_chunk")
    if span.started and delay_s:
        first_token = span.started + delay_s
    reasons = attributes.texts(*_STOP_REASON)
    return Call(
        id=span.key,
        origin="trace",
        model=attributes.text(*_SERVED_MODEL),
        requested_model=attributes.text(*_REQUESTED_MODEL),
        effort=attributes.text(*_EFFORT),
        service_tier=priced_tier(attributes.text(*_TIER)),
        region=priced_region(attributes.text("inference_geo")),
        started=span.started,
        first_token=first_token,
        ended=span.ended or span.started,
        stop=_stop(span, reasons),
        failure=_failure(reasons),
        error=span.error,
        usage=_usage(attributes),
        cost_usd=attributes.number(*_COST),
        cap=attributes.count(*_CAP) or None,
    )


def _stop(span: Span, reasons: list[str]) -> Stop | None:
    """There is a reason for each choice. If any choice was cut off, so was the response."""
    stops = [_STOPS.get(reason.lower(), "end") for reason in reasons]
    if "length" in stops:
        return "length"
    if stops:
        return stops[-1]
    return "error" if span.failed else None


def _failure(reasons: list[str]) -> str | None:
    """A response has failed only if all of its choices have."""
    failures = [_failure_at_any_vendor(reason) for reason in reasons]
    return failures[0] if failures and all(failures) else None


def _failure_at_any_vendor(reason: str) -> str | None:
    # Vercel's AI SDK says this for any reason that it does not know. Gemini's OTHER is a failure.
    if reason == "other":
        return None
    word = reason.replace("-", "_").lower()
    return (
        anthropic_failure(word)
        or chat_failure(word)
        or responses_failure(word)
        or gemini_failure(word.upper())
    )


def _usage(attributes: Attributes) -> Usage | None:
    whole_input = attributes.count(*_INPUT)
    output = attributes.count(*_OUTPUT)
    if whole_input is None and output is None:
        return None
    reasoning = attributes.count(*_REASONING)
    if reasoning and reasoning > (output or 0):
        # This instrumentor must be counting the reasoning beside the output, and not within it.
        output = (output or 0) + reasoning
    return Usage.fitted(
        input=whole_input,
        cache_read=attributes.count(*_CACHE_READ),
        cache_write=attributes.count(*_CACHE_WRITE),
        output=output,
        reasoning=reasoning,
        audio_input=attributes.count(*_AUDIO_INPUT),
        audio_output=attributes.count(*_AUDIO_OUTPUT),
        image_output=attributes.count(*_IMAGE_OUTPUT),
    )


def _tool(span: Span, attributes: Attributes) -> Tool:
    vendor_id = attributes.text(*_TOOL_CALL_ID) or ""
    tool = Tool(
        id=f"{span.key}::{vendor_id}",
        origin="trace",
        name=attributes.text(*_TOOL_NAME) or span.name,
        started=span.started,
        ended=span.ended,
        failed=span.failed,
    )
    arguments = attributes.whole_text(*_TOOL_ARGUMENTS)
    # Redacted arguments all look alike, which would be taken for a loop.
    if arguments and arguments != "__REDACTED__":
        tool.digest = digest(arguments)
    return tool
