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

from treetop.api.usage._anthropic import (
    AnthropicCounts,
    AnthropicIteration,
    AnthropicUsage,
    SideCall,
    anthropic_failure,
    anthropic_stop,
)
from treetop.api.usage._common import RouterCost, priced_region, priced_tier
from treetop.api.usage._gemini import GeminiUsage, gemini_failure, gemini_stop, gemini_usage
from treetop.api.usage._ids import is_unique_id
from treetop.api.usage._openai import (
    OpenAIUsage,
    chat_failure,
    chat_stop,
    responses_failure,
    responses_stop,
)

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
    "is_unique_id",
    "priced_region",
    "priced_tier",
    "responses_failure",
    "responses_stop",
]
