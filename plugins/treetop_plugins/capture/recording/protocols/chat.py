"""Parses OpenAI's Chat Completions API and the older Completions, at any compatible host."""

import json
import re

from msgspec import Struct

from treetop.api import canonical_model, decoder
from treetop.api.usage import OpenAIUsage, chat_failure, chat_stop
from treetop_plugins.capture.recording.protocols.base import CallParser, ToolCall, text_of

# Only the last few messages can answer the tool calls of the latest response.
_RECENT_MESSAGES = 3
# What these models stream of their reasoning is only a summary, through whichever host.
_SUMMARISING_MODELS = re.compile(r"claude-|gemini-|gpt-\d|grok-|o\d")


class _Function(Struct):
    """The name and the arguments in a tool call."""

    name: str | None = None
    arguments: object = None


class _ToolCallPiece(Struct):
    """A whole tool call, or a piece of one from a stream."""

    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Message(Struct):
    """A message of the request or the response, or a delta of one."""

    role: str | None = None
    content: object = None
    refusal: object = None
    reasoning_content: object = None
    reasoning: object = None
    tool_calls: list[_ToolCallPiece] | None = None
    tool_call_id: str | None = None


class _Reasoning(Struct):
    """The `reasoning` object, in which routers take the effort."""

    effort: str | None = None


class _Request(Struct):
    """The body of a request."""

    model: str | None = None
    max_completion_tokens: int | None = None
    max_tokens: int | None = None
    n: int | None = None
    reasoning_effort: str | None = None
    reasoning: _Reasoning | None = None
    messages: list[_Message] = []
    prompt: object = None
    """The older Completions API takes one prompt, or a list of them, in place of messages."""

    @property
    def prompt_count(self) -> int:
        # A list of numbers is a single prompt, given as tokens.
        if isinstance(self.prompt, list) and self.prompt and not isinstance(self.prompt[0], int):
            return len(self.prompt)
        return 1


class _Choice(Struct):
    """One alternative response. A stream gives a `delta`, and an unstreamed body a `message`."""

    index: int | None = None
    delta: _Message | None = None
    message: _Message | None = None
    text: str | None = None
    """The older Completions API gives this in place of either."""
    finish_reason: str | None = None


class _GroqExtension(Struct):
    """The object in which Groq gives a stream's usage."""

    usage: OpenAIUsage | None = None


class _Chunk(Struct):
    """An event of a stream, or a whole unstreamed body."""

    id: str | None = None
    model: str | None = None
    service_tier: str | None = None
    choices: list[_Choice] | None = None
    usage: OpenAIUsage | None = None
    x_groq: _GroqExtension | None = None
    error: object = None


_decode_request = decoder(_Request)
_decode_chunk = decoder(_Chunk)


class ChatParser(CallParser):
    """Parses one Chat Completions call."""

    announces_reasoning = False

    def read_request(self, body: bytes) -> None:
        request = _decode_request(body)
        summary = self.request
        summary.model = request.model or summary.model
        summary.set_cap(request.max_completion_tokens or request.max_tokens)
        summary.effort = request.reasoning_effort or (request.reasoning or _Reasoning()).effort
        summary.choices = (request.n or 1) * request.prompt_count
        if request.prompt is not None:
            summary.add_message("user", str(request.prompt))
        for message in request.messages:
            summary.add_message(message.role, message.content)
        recent = request.messages[-_RECENT_MESSAGES:]
        summary.refers_to = tuple(each.tool_call_id for each in recent if each.tool_call_id)

    def read_response(self, document: bytes) -> None:
        chunk = _decode_chunk(document)
        self._set_identity(chunk.id, chunk.model)
        self.service_tier = chunk.service_tier or self.service_tier
        for choice in chunk.choices or ():
            self._read_choice(choice)
        if chunk.usage is not None:
            self._read_counts(chunk.usage)
        elif chunk.x_groq is not None and chunk.x_groq.usage is not None:
            self._read_counts(chunk.x_groq.usage)
        if chunk.error:
            self._set_error(chunk.error)

    def _read_counts(self, counts: OpenAIUsage) -> None:
        usage = counts.usage()
        # Some hosts put an empty usage object on every chunk.
        if usage.input or usage.output:
            self._set_usage(usage)
            self.cost_usd = counts.dollars()

    def _read_choice(self, choice: _Choice) -> None:
        message = choice.delta or choice.message or _Message()
        self.text.add(text_of(message.content or message.refusal or choice.text))
        if reasoning := text_of(message.reasoning_content or message.reasoning):
            self._read_reasoning(reasoning)
        for piece in message.tool_calls or ():
            self._read_tool_call(piece, choice.index)
        reason = choice.finish_reason
        self._set_choice_stop(choice.index, chat_stop(reason), chat_failure(reason))

    def _read_reasoning(self, text: str) -> None:
        self.text.add(text)
        if self.shows_reasoning or self.summarises_reasoning:
            return
        if _SUMMARISING_MODELS.match(canonical_model(self.model_name)):
            self.hides_reasoning = True
            self.summarises_reasoning = True
        else:
            self.shows_reasoning = True

    def _read_tool_call(self, piece: _ToolCallPiece, choice_index: int | None) -> None:
        function = piece.function or _Function()
        tool = self.tools.setdefault(self._tool_key(piece, choice_index), ToolCall())
        tool.id = tool.id or piece.id
        tool.name = tool.name or function.name
        arguments = function.arguments or ""
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments)
        tool.add_arguments(arguments)
        self.text.add(arguments)

    def _tool_key(self, piece: _ToolCallPiece, choice_index: int | None) -> object:
        """Return the key in `tools` of the call that this piece belongs to."""
        position = len(self.tools) if piece.index is None else piece.index
        key = (choice_index, position)
        known = self.tools.get(key)
        # Some hosts number every tool call 0, so a different id means a different call.
        if piece.id and known is not None and known.id not in (None, piece.id):
            return piece.id
        return key
