"""OpenAI Chat Completions, and the many hosts that are compatible with it."""

import json

from msgspec import Struct

from treetop.api import Stop, decoder
from treetop_plugins.capture.tap.protocols.openai_usage import Counts
from treetop_plugins.capture.tap.protocols.reply import Reply, ToolCall, text_of

_STOPS: dict[str, Stop] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "error": "error",
}


class _Function(Struct):
    name: str | None = None
    arguments: object = None


class _ToolCall(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Message(Struct):
    role: str | None = None
    content: object = None
    refusal: object = None
    reasoning_content: object = None
    reasoning: object = None
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: str | None = None


class _Reasoning(Struct):
    effort: str | None = None


class _Request(Struct):
    model: str | None = None
    max_completion_tokens: int | None = None
    max_tokens: int | None = None
    n: int | None = None
    reasoning_effort: str | None = None
    reasoning: _Reasoning | None = None
    messages: list[_Message] = []


class _Choice(Struct):
    index: int | None = None
    delta: _Message | None = None
    message: _Message | None = None
    finish_reason: str | None = None


class _Groq(Struct):
    usage: Counts | None = None


class _Chunk(Struct):
    id: str | None = None
    model: str | None = None
    service_tier: str | None = None
    choices: list[_Choice] | None = None
    usage: Counts | None = None
    x_groq: _Groq | None = None
    error: object = None


_decode_request, _decode_chunk = decoder(_Request), decoder(_Chunk)


class ChatCompletions(Reply):
    def read_request(self, body: bytes) -> None:
        request, asked = _decode_request(body), self.asked
        asked.model, asked.cap = request.model, request.max_completion_tokens or request.max_tokens
        asked.effort = request.reasoning_effort or (
            request.reasoning.effort if request.reasoning else None
        )
        asked.choices = request.n or 1
        asked.read_history((message.role, message.content) for message in request.messages)
        asked.refers_to = tuple(
            each.tool_call_id for each in request.messages[-3:] if each.tool_call_id
        )

    def read(self, document: bytes) -> None:
        chunk = _decode_chunk(document)
        self.id, self.model = self.id or chunk.id, chunk.model or self.model
        self.service_tier = chunk.service_tier or self.service_tier
        for choice in chunk.choices or ():
            if (message := choice.delta or choice.message) is not None:
                self._read_message(message, choice.index)
            if choice.finish_reason and self.stop != "length":
                self.stop = _STOPS.get(choice.finish_reason, "end")
        if (counts := chunk.usage or (chunk.x_groq.usage if chunk.x_groq else None)) is not None:
            usage = counts.usage()
            if usage.input or usage.output:  # some hosts put an empty object on every chunk
                self.count(usage)
                self.cost_usd = counts.dollars()
        if chunk.error:
            self.fail(chunk.error)

    def _read_message(self, message: _Message, choice: int | None) -> None:
        self.text.add(text_of(message.content or message.refusal))
        if reasoning := text_of(message.reasoning_content or message.reasoning):
            self.shows_reasoning = True
            self.text.add(reasoning)
        for piece in message.tool_calls or ():
            function = piece.function or _Function()
            key: object = choice, len(self.tools) if piece.index is None else piece.index
            if piece.id and key in self.tools and self.tools[key].id not in (None, piece.id):
                key = piece.id  # some hosts number every call 0
            tool = self.tools.setdefault(key, ToolCall())
            tool.id, tool.name = tool.id or piece.id, tool.name or function.name
            arguments = function.arguments or ""
            arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
            tool.add_arguments(arguments)
            self.text.add(arguments)
