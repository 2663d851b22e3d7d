"""A parser for each of the four wire protocols, chosen by the request's path."""

import re

from treetop_plugins.capture.recording.protocols.anthropic import AnthropicParser
from treetop_plugins.capture.recording.protocols.base import CallParser
from treetop_plugins.capture.recording.protocols.chat import ChatParser
from treetop_plugins.capture.recording.protocols.gemini import GeminiParser
from treetop_plugins.capture.recording.protocols.responses import ResponsesParser

# A group called `model` captures the model's name, where the path holds it.
_PARSERS_BY_PATH: dict[str, type[CallParser]] = {
    r".*/chat/completions": ChatParser,
    r".*/responses(/compact)?": ResponsesParser,
    # OpenAI's `/threads/ID/messages` only stores a message.
    r"(?!.*/threads/).*/messages": AnthropicParser,
    # This is Claude on Vertex AI.
    r".*/anthropic/models/(?!count-tokens)(?P<model>[^/]+):(rawPredict|streamRawPredict)": (
        AnthropicParser
    ),
    r".*/(?P<model>[^/]+):(generateContent|streamGenerateContent)": GeminiParser,
}


def parser_for(path: str) -> CallParser | None:
    """Return a new parser for a POST to this path, or None if the path calls no model."""
    for pattern, parser_class in _PARSERS_BY_PATH.items():
        if match := re.fullmatch(pattern, path.rstrip("/")):
            return parser_class(model_in_path=match.groupdict().get("model"))
    return None
