"""The four wire protocols. Each reads a request, and the documents of its response, into one `Reply`."""

import re

from treetop_plugins.capture.tap.protocols.anthropic import Messages
from treetop_plugins.capture.tap.protocols.chat import ChatCompletions
from treetop_plugins.capture.tap.protocols.gemini import GenerateContent
from treetop_plugins.capture.tap.protocols.reply import Reply
from treetop_plugins.capture.tap.protocols.responses import Responses

_PATHS: tuple[tuple[str, type[Reply]], ...] = (
    (r".*/chat/completions", ChatCompletions),
    (r".*/responses(/compact)?", Responses),
    (
        r"(?!.*/threads/).*/messages|.*/anthropic/models/(?!count-tokens)(?P<model>[^/]+):(streamR|r)awPredict",
        Messages,
    ),
    (r".*/(?P<model>[^/]+):(streamG|g)enerateContent", GenerateContent),
)


def reply_for(path: str) -> Reply | None:
    """None for a path that calls no model."""
    for pattern, protocol in _PATHS:
        if match := re.fullmatch(pattern, path.rstrip("/")):
            return protocol(match.groupdict().get("model"))
    return None
