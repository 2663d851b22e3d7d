"""Anthropic: the Messages API."""

from typing import NamedTuple

from msgspec import Struct, field

from treetop.api._events import Count, Stop, Usage
from treetop.api.usage._common import (
    RouterCost,
    ServerToolUse,
    priced_region,
    priced_tier,
)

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
    """The input that was neither read from the cache nor written to it."""
    cache_read_input_tokens: Count | None = None
    """The input that was read from the cache."""
    cache_creation_input_tokens: Count | None = None
    """The input that was written to the cache."""
    cache_creation: _CacheCreation | None = None
    """Those writes, split by how long they last."""
    output_tokens: Count | None = None
    """All output, including thinking."""
    output_tokens_details: _ThinkingDetails | None = None
    """The part of the output that was thinking."""
    server_tool_use: ServerToolUse | None = None
    """The number of web searches."""

    def usage(self) -> Usage:
        """Return the counts. Anthropic's `input_tokens` leaves out the cache, so it is added."""
        cache_read = self.cache_read_input_tokens
        cache_write = self.cache_creation_input_tokens
        output = self.output_tokens
        whole_input = self.input_tokens
        if whole_input is not None:
            whole_input += (cache_read or 0) + (cache_write or 0)
        lifetimes = self.cache_creation
        details = self.output_tokens_details
        server_tools = self.server_tool_use
        written_1h = lifetimes.ephemeral_1h_input_tokens if lifetimes else None
        reasoning = details.thinking_tokens if details else None
        # Nearly all counts fit together already, and fitting them would take twice as long.
        fits = (written_1h or 0) <= (cache_write or 0) and (reasoning or 0) <= (output or 0)
        create = Usage if fits else Usage.fitted
        return create(
            input=whole_input,
            cache_read=cache_read,
            cache_write=cache_write,
            cache_write_1h=written_1h,
            output=output,
            reasoning=reasoning,
            searches=server_tools.web_search_requests if server_tools else None,
        )


class AnthropicIteration(AnthropicCounts):
    """One of the model calls that Anthropic made to produce a response."""

    type: str | None = None
    """The kind of step, such as `message` or `fallback_message`."""
    model: str | None = None
    """The model that took the step, if the response names it."""


class SideCall(NamedTuple):
    """A model call that the vendor made on the way to a response, and bills apart from it.

    Report it as a call of its own, with the id `RESPONSE_ID/position`, so that two sources which
    both saw it count it once. Its `model` is None if it is that of the response. Give it
    `context_tokens=0`.
    """

    position: int
    """Its index among the response's iterations."""
    model: str | None
    """The model that was called, or None if it is that of the response."""
    usage: Usage
    """Its token counts."""


class AnthropicUsage(AnthropicCounts):
    """The `usage` object of an Anthropic message."""

    speed: str | None = None
    """`fast` if the request used fast mode."""
    iterations: list[AnthropicIteration] | None = None
    """The model calls that went into the response."""
    tier: str | None = field(default=None, name="service_tier")
    """The service tier, as Anthropic spells it."""
    inference_geo: str | None = None
    """The region, as Anthropic spells it."""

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

    @property
    def context_tokens(self) -> int | None:
        """The value for `Call.context_tokens`, where `usage()` sums several steps of the model."""
        steps = [
            each for each in self.iterations or () if each.type not in _ITERATIONS_BILLED_APART
        ]
        if len(steps) < 2:
            return None
        last = steps[-1].usage()
        return (last.input or 0) + (last.output or 0) or None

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
