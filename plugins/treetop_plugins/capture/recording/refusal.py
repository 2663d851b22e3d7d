"""Makes the response that a refused call gets in place of the vendor's."""

import json
from typing import NamedTuple

from treetop.api import format_usd
from treetop_plugins.capture.recording.protocols.anthropic import AnthropicParser
from treetop_plugins.capture.recording.protocols.base import CallParser
from treetop_plugins.capture.recording.protocols.gemini import GeminiParser
from treetop_plugins.capture.recording.protocols.interactions import InteractionsParser

# SDKs retry 408, 409, 429 and 5xx. Those of OpenAI and Anthropic also obey this header.
_STATUS = 402
_HEADERS = {"content-type": "application/json", "x-should-retry": "false"}


class Refusal(NamedTuple):
    """An HTTP response to give to the program, without sending its request."""

    status: int
    headers: dict[str, str]
    body: str


def budget_refusal(parser: CallParser, budget_usd: float) -> Refusal:
    """Return the response to a call that comes after the budget is spent."""
    message = f"treetop refused this call: the budget of {format_usd(budget_usd)} is spent."
    return _refusal(parser, "treetop_budget_spent", message)


def stop_refusal(parser: CallParser) -> Refusal:
    """Return the response to a call of an agent that the user has stopped."""
    message = "treetop refused this call: the user has stopped this agent."
    return _refusal(parser, "treetop_agent_stopped", message)


def _refusal(parser: CallParser, code: str, message: str) -> Refusal:
    """Use the error shape of the API that the parser reads, so that its SDK shows the message."""
    body: dict[str, object]
    if isinstance(parser, AnthropicParser):
        body = {"type": "error", "error": {"type": "billing_error", "message": message}}
    elif isinstance(parser, GeminiParser | InteractionsParser):
        body = {"error": {"code": _STATUS, "message": message, "status": "FAILED_PRECONDITION"}}
    else:
        body = {"error": {"message": message, "type": "billing_error", "param": None, "code": code}}
    return Refusal(_STATUS, dict(_HEADERS), json.dumps(body))
