"""A parser for each wire protocol, chosen by the request's path."""

import re

from treetop_plugins.capture.recording.protocols.anthropic import AnthropicParser
from treetop_plugins.capture.recording.protocols.base import CallParser
from treetop_plugins.capture.recording.protocols.chat import ChatParser
from treetop_plugins.capture.recording.protocols.gemini import GeminiParser
from treetop_plugins.capture.recording.protocols.interactions import InteractionsParser
from treetop_plugins.capture.recording.protocols.responses import ResponsesParser

_BEDROCK_INVOKE = r"/invoke(-with-response-stream)?"
# A group called `model` captures the model's name, where the path holds it.
_PARSERS_BY_PATH: dict[str, type[CallParser]] = {
    # This is both `/chat/completions` and the older `/completions`.
    r".*/completions": ChatParser,
    r".*/responses(/compact)?": ResponsesParser,
    # OpenAI's `/threads/ID/messages` only stores a message.
    r"(?!.*/threads/).*/messages": AnthropicParser,
    # This is Claude on Vertex AI.
    r".*/anthropic/models/(?!count-tokens)(?P<model>[^/]+):(rawPredict|streamRawPredict)": (
        AnthropicParser
    ),
    r".*/(?P<model>[^/]+):(generateContent|streamGenerateContent)": GeminiParser,
    r".*/interactions": InteractionsParser,
    # Bedrock passes on each model's own protocol. The model can be an ARN, which has slashes.
    rf".*/model/(?P<model>.*anthropic\..+){_BEDROCK_INVOKE}": AnthropicParser,
    rf".*/model/(?P<model>.*openai\..+){_BEDROCK_INVOKE}": ChatParser,
}
_STORED_RESPONSE = re.compile(r".*/(?:responses|interactions)/(?P<id>[^/]+)(?P<cancel>/cancel)?")


def parser_for(path: str) -> CallParser | None:
    """Return a new parser for a POST to this path, or None if the path calls no model."""
    for pattern, parser_class in _PARSERS_BY_PATH.items():
        if match := re.fullmatch(pattern, path.rstrip("/")):
            return parser_class(model_in_path=match.groupdict().get("model"))
    return None


def polled_response_id(method: str, path: str) -> str | None:
    """Return the id of the earlier response that this request fetches or cancels, if it does."""
    match = _STORED_RESPONSE.fullmatch(path.rstrip("/"))
    if match is None:
        return None
    expected_method = "POST" if match["cancel"] else "GET"
    return match["id"] if method == expected_method else None
