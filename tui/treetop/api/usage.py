"""Each vendor's usage object and stop words, translated into treetop's `Usage` and `Stop`.

Agent programs copy these shapes from the vendor's response into their logs, so providers and the
tap both read them through this module. The classes are msgspec Structs. Embed one in a record of
your own, or decode it alone with `treetop.api.decoder`:

    class Message(Struct):
        stop_reason: str | None = None
        usage: AnthropicUsage | None = None

    call.usage = message.usage.usage()
    call.stop = anthropic_stop(message.stop_reason)
    call.failure = anthropic_failure(message.stop_reason)

Each vendor has a class for its counts, and tables of its stop words. A kind of token belongs in
the class's `usage` method. Anything else that changes the price, such as the service tier, is a
property of the class.
"""

from typing import NamedTuple

from msgspec import Struct, field

from treetop.api._events import Count, Stop, Usage

__all__ = [
    "AnthropicCounts",
    "AnthropicIteration",
    "AnthropicUsage",
    "GeminiUsage",
    "OpenAIUsage",
    "RouterCost",
    "SideCall",
    "anthropic_failure",
    "anthropic_stop",
    "chat_failure",
    "chat_stop",
    "gemini_failure",
    "gemini_stop",
    "gemini_usage",
    "priced_region",
    "priced_tier",
    "responses_failure",
    "responses_stop",
]

# Vendors use these words for the usual tier or region, and for one that they do not disclose.
_STANDARD_NAMES = frozenset(
    {
        "",
        "auto",
        "default",
        "global",
        "not_available",
        "on_demand",
        "standard",
        "standard_only",
        "traffic_type_unspecified",
        "unspecified",
    }
)
_MAX_COST_USD = 1e9


def priced_tier(name: str | None) -> str | None:
    """Return the `Call.service_tier` for a vendor's tier, or None if it has the usual prices.

    A tier that treetop does not know is passed on, so that its cost is not taken for exact.
    """
    tier = _unless_standard(name)
    # Vertex AI writes `priority` as ON_DEMAND_PRIORITY, and its other tiers likewise.
    return tier and tier.removeprefix("on_demand_")


def priced_region(name: str | None) -> str | None:
    """Return the `Call.region` for a vendor's region, or None if it has the usual prices."""
    return _unless_standard(name)


def _unless_standard(name: str | None) -> str | None:
    if name is None:
        return None
    name = name.lower()
    return None if name in _STANDARD_NAMES else name


class _ServerToolUse(Struct, gc=False):
    """The uses of tools that the vendor runs itself, and charges a fee for."""

    web_search_requests: Count | None = None


class _CostDetails(Struct, gc=False):
    """What the model's own host charged, where the router passes that on."""

    upstream_inference_cost: float | None = None


class RouterCost(Struct, gc=False):
    """The fields with which a router, such as OpenRouter, adds a call's cost to a usage object."""

    cost: object = None
    cost_usd: float | None = None
    is_byok: bool | None = None
    cost_details: _CostDetails | None = None

    def dollars(self) -> float | None:
        """Return the reported cost in US dollars, or None if there is no believable one."""
        cost = self.cost_usd
        if cost is None:
            cost = self._cost_with_upstream()
        if cost is not None and 0 <= cost < _MAX_COST_USD:
            return cost
        return None

    def _cost_with_upstream(self) -> float | None:
        cost = self.cost
        if isinstance(cost, dict):
            cost = cost.get("total_cost")
        if not isinstance(cost, int | float):
            return None
        # With the user's own key ("byok"), OpenRouter's `cost` is only its fee.
        if self.is_byok and self.cost_details:
            return cost + (self.cost_details.upstream_inference_cost or 0)
        return cost


# Anthropic: the Messages API.

_ANTHROPIC_STOPS: dict[str, Stop] = {
    "tool_use": "tool",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
}
_ANTHROPIC_FAILURES = ("refusal", "schema_enforcement_failed", "server_timeout")
# The top-level counts leave out the iterations of these types.
_ITERATIONS_BILLED_APART = ("compaction", "advisor_message")


def anthropic_stop(reason: str | None) -> Stop | None:
    """Translate Anthropic's `stop_reason`. None means that the response has not stopped."""
    if not reason:
        return None
    return _ANTHROPIC_STOPS.get(reason, "end")


def anthropic_failure(reason: str | None) -> str | None:
    """Return the `Call.failure` for Anthropic's `stop_reason`, or None if it is no failure."""
    return reason if reason in _ANTHROPIC_FAILURES else None


class _CacheCreation(Struct, gc=False):
    """The cache writes, split by how long they last."""

    ephemeral_1h_input_tokens: Count | None = None


class _ThinkingDetails(Struct, gc=False):
    """The part of the output that was thinking."""

    thinking_tokens: Count | None = None


class AnthropicCounts(RouterCost):
    """The token counts that Anthropic gives for a whole response, and for each iteration in it."""

    input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: _CacheCreation | None = None
    output_tokens: Count | None = None
    output_tokens_details: _ThinkingDetails | None = None
    server_tool_use: _ServerToolUse | None = None

    def usage(self) -> Usage:
        """Return the counts. Anthropic's `input_tokens` leaves out the cache, so it is added."""
        cache_read = self.cache_read_input_tokens
        cache_write = self.cache_creation_input_tokens
        whole_input = self.input_tokens
        if whole_input is not None:
            whole_input += (cache_read or 0) + (cache_write or 0)
        lifetimes = self.cache_creation
        details = self.output_tokens_details
        server_tools = self.server_tool_use
        return Usage.fitted(
            input=whole_input,
            cache_read=cache_read,
            cache_write=cache_write,
            cache_write_1h=lifetimes.ephemeral_1h_input_tokens if lifetimes else None,
            output=self.output_tokens,
            reasoning=details.thinking_tokens if details else None,
            searches=server_tools.web_search_requests if server_tools else None,
        )


class AnthropicIteration(AnthropicCounts):
    """One of the model calls that Anthropic made to produce a response."""

    type: str | None = None
    model: str | None = None


class SideCall(NamedTuple):
    """A model call that the vendor made on the way to a response, and bills apart from it.

    Report it as a call of its own, with the id `RESPONSE_ID/position`, so that two sources which
    both saw it count it once. Its `model` is None if it is that of the response.
    """

    position: int
    model: str | None
    usage: Usage


class AnthropicUsage(AnthropicCounts):
    """The `usage` object of an Anthropic message."""

    speed: str | None = None
    iterations: list[AnthropicIteration] | None = None
    tier: str | None = field(default=None, name="service_tier")
    inference_geo: str | None = None

    @property
    def service_tier(self) -> str | None:
        """The value for `Call.service_tier`: `fast` in fast mode, or else any unusual tier."""
        return priced_tier(self.speed) or priced_tier(self.tier)

    @property
    def region(self) -> str | None:
        """The value for `Call.region`, such as `us`."""
        return priced_region(self.inference_geo)

    @property
    def fallback_model(self) -> str | None:
        """The model that answered after the requested one declined, or None if none did.

        Prefer it for `Call.model`, because a stream can begin by naming the model that declined.
        """
        for iteration in self.iterations or ():
            if iteration.type == "fallback_message":
                return iteration.model
        return None

    def side_calls(self) -> list[SideCall]:
        """Return the iterations that `usage()` leaves out.

        They are compactions, advisors' answers, and attempts that a model declined part of the way
        through, before a fallback model answered.
        """
        if not self.iterations:
            return []
        return [
            SideCall(position, iteration.model, iteration.usage())
            for position, iteration in enumerate(self.iterations)
            if iteration.type in _ITERATIONS_BILLED_APART or self._is_billed_refusal(iteration)
        ]

    def _is_billed_refusal(self, iteration: AnthropicIteration) -> bool:
        # An attempt that is declined before it has any output is free.
        if iteration.type != "message" or not iteration.output_tokens:
            return False
        fallback_model = self.fallback_model
        if fallback_model is None or iteration.model == fallback_model:
            return False
        # An iteration with no model can also be an earlier step of the fallback model. The
        # top-level counts then include it.
        if iteration.model is None:
            return any(
                other.type == "fallback_message" and other.output_tokens == self.output_tokens
                for other in self.iterations or ()
            )
        return True


# OpenAI: Chat Completions and Responses, and the hosts that are compatible with them.

_CHAT_STOPS: dict[str, Stop] = {
    "tool_calls": "tool",
    "function_call": "tool",
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "error": "error",
}
_RESPONSES_STATUSES: dict[str | None, Stop] = {
    "completed": "end",
    "incomplete": "end",
    "failed": "error",
    "cancelled": "cancelled",
}
_RESPONSES_INCOMPLETE_REASONS: dict[str | None, Stop] = {"max_output_tokens": "length"}
# OpenAI has only the first of these. The rest come from compatible hosts and gateways.
_CHAT_FAILURES = (
    "content_filter",
    "function_call_filter",
    "insufficient_system_resource",
    "malformed_function_call",
    "refusal",
    "sensitive",
)
_RESPONSES_FAILURES = ("content_filter", "max_messages", "reasoning_deadline_exceeded")


def chat_stop(reason: str | None) -> Stop | None:
    """Translate a Chat Completions `finish_reason`. None means that the choice has not stopped."""
    if not reason:
        return None
    return _CHAT_STOPS.get(reason, "end")


def responses_stop(status: str | None, incomplete_reason: str | None = None) -> Stop | None:
    """Translate the Responses API's `status` and `incomplete_details.reason`.

    None means that the response has not stopped. This API has no word for stopping to call tools,
    so such a response gives `end`.
    """
    stop = _RESPONSES_STATUSES.get(status)
    if stop == "end":
        return _RESPONSES_INCOMPLETE_REASONS.get(incomplete_reason, stop)
    return stop


def chat_failure(reason: str | None) -> str | None:
    """Return the `Call.failure` for a Chat Completions `finish_reason`, or None if it is none."""
    if not reason:
        return None
    # Gemini's compatible endpoint adds its own word, as in "content_filter: SAFETY".
    word = reason.partition(":")[0].lower()
    return word if word in _CHAT_FAILURES else None


def responses_failure(incomplete_reason: str | None) -> str | None:
    """Return the `Call.failure` for `incomplete_details.reason`, or None if it is no failure."""
    return incomplete_reason if incomplete_reason in _RESPONSES_FAILURES else None


class _CacheWriteDetails(Struct, gc=False):
    """The cache writes, split by how long they last."""

    ttl_12h_tokens: Count | None = None


class _InputDetails(Struct, gc=False):
    """The parts of the input that have their own prices."""

    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cache_write_tokens_details: _CacheWriteDetails | None = None
    audio_tokens: Count | None = None


class _OutputDetails(Struct, gc=False):
    """The parts of the output that have their own prices."""

    reasoning_tokens: Count | None = None
    audio_tokens: Count | None = None
    image_tokens: Count | None = None


class OpenAIUsage(RouterCost):
    """The `usage` object of Chat Completions or Responses, with what compatible hosts add to it.

    OpenAI names the service tier beside this object. Pass that name to `priced_tier`.
    """

    # Chat Completions uses these names.
    prompt_tokens: Count | None = None
    prompt_tokens_details: _InputDetails | None = None
    completion_tokens: Count | None = None
    completion_tokens_details: _OutputDetails | None = None
    # Responses uses these.
    input_tokens: Count | None = None
    input_tokens_details: _InputDetails | None = None
    output_tokens: Count | None = None
    output_tokens_details: _OutputDetails | None = None
    # Both use this one.
    total_tokens: Count | None = None
    # Other hosts add these.
    prompt_cache_hit_tokens: Count | None = None
    cached_tokens: Count | None = None
    server_tool_use_details: _ServerToolUse | None = None

    def usage(self, searches: int | None = None) -> Usage:
        """Return the counts. `searches` is used if the object does not count web searches."""
        whole_input = _first_known(self.prompt_tokens, self.input_tokens)
        inputs = self.prompt_tokens_details or self.input_tokens_details or _InputDetails()
        outputs = self.completion_tokens_details or self.output_tokens_details or _OutputDetails()
        lifetimes = inputs.cache_write_tokens_details or _CacheWriteDetails()
        output, reasoning = self._output_and_reasoning(whole_input, outputs.reasoning_tokens)
        server_tools = self.server_tool_use_details or _ServerToolUse()
        return Usage.fitted(
            input=whole_input,
            cache_read=_first_known(
                inputs.cached_tokens, self.prompt_cache_hit_tokens, self.cached_tokens
            ),
            cache_write=inputs.cache_write_tokens,
            output=output,
            reasoning=reasoning,
            searches=_first_known(server_tools.web_search_requests, searches),
            cache_write_12h=lifetimes.ttl_12h_tokens,
            audio_input=inputs.audio_tokens,
            audio_output=outputs.audio_tokens,
            image_output=outputs.image_tokens,
        )

    def _output_and_reasoning(
        self, whole_input: int | None, reasoning: int | None
    ) -> tuple[int | None, int | None]:
        output = _first_known(self.completion_tokens, self.output_tokens)
        if whole_input is None or self.total_tokens is None:
            return output, reasoning
        # xAI and Gemini count reasoning only in the total.
        only_in_total = self.total_tokens - whole_input - (output or 0)
        if only_in_total > 0:
            return (output or 0) + only_in_total, reasoning or only_in_total
        return output, reasoning


def _first_known(*counts: int | None) -> int | None:
    return next((count for count in counts if count is not None), None)


# Google: Gemini's generateContent.

_GEMINI_STOPS: dict[str, Stop] = {"MAX_TOKENS": "length"}
_GEMINI_FAILURES = frozenset(
    {
        "BLOCKLIST",
        "ESCALATION",
        "IMAGE_OTHER",
        "IMAGE_PROHIBITED_CONTENT",
        "IMAGE_RECITATION",
        "IMAGE_SAFETY",
        "LANGUAGE",
        "MALFORMED_FUNCTION_CALL",
        "MALFORMED_RESPONSE",
        "MISSING_THOUGHT_SIGNATURE",
        "MODEL_ARMOR",
        "NO_IMAGE",
        "OTHER",
        "PROHIBITED_CONTENT",
        "PUP_LIMITED_DISABLED",
        "RECITATION",
        "SAFETY",
        "SPII",
        "TOO_MANY_TOOL_CALLS",
        "UNEXPECTED_TOOL_CALL",
    }
)


def gemini_stop(reason: str | None) -> Stop | None:
    """Translate Gemini's `finishReason`. None means that the candidate has not stopped.

    Gemini has no word for stopping to call tools, so such a response gives `end`.
    """
    if not reason:
        return None
    return _GEMINI_STOPS.get(reason, "end")


def gemini_failure(reason: str | None, block_reason: str | None = None) -> str | None:
    """Return the `Call.failure` for Gemini's `finishReason`, or None if it is no failure.

    A prompt that was blocked has no `finishReason`, so pass `promptFeedback.blockReason` too.
    """
    if block_reason:
        return f"blocked prompt: {block_reason}"
    return reason if reason in _GEMINI_FAILURES else None


def gemini_usage(
    *,
    prompt: int | None,
    tool_prompt: int | None,
    cached: int | None,
    candidates: int | None,
    thoughts: int | None,
) -> Usage:
    """Add up Gemini's five counts, for a log that keeps them under names of its own.

    Gemini's `prompt` includes `cached` but leaves out `tool_prompt`, which is what its built-in
    tools read. Its `candidates` is the visible answer, and leaves out `thoughts`.
    """
    whole_input = None
    if prompt is not None:
        whole_input = prompt + (tool_prompt or 0)
    output = None
    if candidates is not None or thoughts is not None:
        output = (candidates or 0) + (thoughts or 0)
    return Usage.fitted(input=whole_input, cache_read=cached, output=output, reasoning=thoughts)


class _ModalityCount(Struct, gc=False, rename="camel"):
    """The tokens of one kind, such as `AUDIO`, in a prompt or an answer."""

    modality: str | None = None
    token_count: Count = 0


def _tokens_of(modality: str, counts: list[_ModalityCount] | None) -> int | None:
    return next((count.token_count for count in counts or () if count.modality == modality), None)


class GeminiUsage(Struct, gc=False, rename="camel"):
    """The `usageMetadata` object of a Gemini response. Gemini omits a count that is zero."""

    prompt_token_count: Count | None = None
    tool_use_prompt_token_count: Count = 0
    cached_content_token_count: Count = 0
    candidates_token_count: Count = 0
    thoughts_token_count: Count = 0
    prompt_tokens_details: list[_ModalityCount] | None = None
    candidates_tokens_details: list[_ModalityCount] | None = None
    tier: str | None = field(default=None, name="serviceTier")
    traffic_type: str | None = None

    @property
    def service_tier(self) -> str | None:
        """The value for `Call.service_tier`. Vertex AI calls its tier the traffic type."""
        return priced_tier(self.tier) or priced_tier(self.traffic_type)

    def usage(self, searches: int | None = None) -> Usage:
        """Return the counts. Gemini lists web searches elsewhere, so the caller counts them."""
        usage = gemini_usage(
            prompt=self.prompt_token_count,
            tool_prompt=self.tool_use_prompt_token_count,
            cached=self.cached_content_token_count,
            candidates=self.candidates_token_count,
            thoughts=self.thoughts_token_count,
        )
        return Usage.fitted(
            input=usage.input,
            cache_read=usage.cache_read,
            # A generateContent call is never billed for writing to the cache.
            cache_write=0,
            output=usage.output,
            reasoning=usage.reasoning,
            searches=searches,
            audio_input=_tokens_of("AUDIO", self.prompt_tokens_details),
            audio_output=_tokens_of("AUDIO", self.candidates_tokens_details),
            image_output=_tokens_of("IMAGE", self.candidates_tokens_details),
        )
