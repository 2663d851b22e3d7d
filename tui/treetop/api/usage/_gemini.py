"""Google: Gemini's generateContent."""

from msgspec import Struct, field

from treetop.api._events import Count, Stop, Usage
from treetop.api.usage._common import priced_tier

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
    """The input, including what was cached, but without tool prompts."""
    tool_use_prompt_token_count: Count = 0
    """The input that the vendor's own tools added."""
    cached_content_token_count: Count = 0
    """The input that was read from the cache."""
    candidates_token_count: Count = 0
    """The output, without thinking."""
    thoughts_token_count: Count = 0
    """The output that was spent on thinking."""
    prompt_tokens_details: list[_ModalityCount] | None = None
    """The input, split into text, audio and so on."""
    candidates_tokens_details: list[_ModalityCount] | None = None
    """The output, split in the same way."""
    tier: str | None = field(default=None, name="serviceTier")
    """The service tier, as Gemini spells it."""
    traffic_type: str | None = None
    """The service tier, as Vertex AI spells it."""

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
