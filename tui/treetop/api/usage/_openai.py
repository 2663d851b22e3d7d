"""OpenAI: Chat Completions and Responses, and the hosts that are compatible with them."""

from msgspec import Struct

from treetop.api._events import Count, Stop, Usage
from treetop.api.usage._common import RouterCost, ServerToolUse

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

    prompt_tokens: Count | None = None
    """All input, in Chat Completions."""
    prompt_tokens_details: _InputDetails | None = None
    """The parts of that input which have their own prices."""
    completion_tokens: Count | None = None
    """The output, in Chat Completions."""
    completion_tokens_details: _OutputDetails | None = None
    """The parts of that output which have their own prices."""
    input_tokens: Count | None = None
    """All input, in Responses."""
    input_tokens_details: _InputDetails | None = None
    """The parts of that input which have their own prices."""
    output_tokens: Count | None = None
    """The output, in Responses."""
    output_tokens_details: _OutputDetails | None = None
    """The parts of that output which have their own prices."""
    total_tokens: Count | None = None
    """The input and the output together."""
    prompt_cache_hit_tokens: Count | None = None
    """The cache reads, as some compatible hosts name them."""
    cached_tokens: Count | None = None
    """The cache reads, as other compatible hosts name them."""
    server_tool_use_details: ServerToolUse | None = None
    """The number of web searches, which some compatible hosts give."""

    def usage(self, searches: int | None = None) -> Usage:
        """Return the counts. `searches` is used if the object does not count web searches."""
        whole_input = _first_known(self.prompt_tokens, self.input_tokens)
        inputs = self.prompt_tokens_details or self.input_tokens_details or _InputDetails()
        outputs = self.completion_tokens_details or self.output_tokens_details or _OutputDetails()
        lifetimes = inputs.cache_write_tokens_details or _CacheWriteDetails()
        output, reasoning = self._output_and_reasoning(whole_input, outputs.reasoning_tokens)
        server_tools = self.server_tool_use_details or ServerToolUse()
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
