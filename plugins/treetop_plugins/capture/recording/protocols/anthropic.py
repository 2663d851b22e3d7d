"""Parses Anthropic's Messages API."""

import json

from msgspec import Struct, structs

from treetop.api import Count, decoder, signature_class
from treetop.api.usage import AnthropicUsage, anthropic_failure, anthropic_stop
from treetop_plugins.capture.recording.protocols.base import CallParser, ToolCall


class _Turn(Struct):
    """A message in the request's history."""

    role: str | None = None
    content: object = None


class _OutputConfig(Struct):
    """The request's `output_config`."""

    effort: str | int | None = None


class _Request(Struct):
    """The body of a request."""

    model: str | None = None
    max_tokens: int | None = None
    output_config: _OutputConfig | None = None
    messages: list[_Turn] = []


class _Block(Struct):
    """A content block, or a delta of a block or of the message."""

    type: str | None = None
    id: str | None = None
    name: str | None = None
    input: object = None
    text: str | None = None
    partial_json: str | None = None
    thinking: str | None = None
    estimated_tokens: Count | None = None
    signature: str | None = None
    stop_reason: str | None = None


class _Message(Struct):
    """The model's message, whole or as `message_start` gives it."""

    id: str | None = None
    model: str | None = None
    content: list[_Block] | None = None
    stop_reason: str | None = None
    usage: AnthropicUsage | None = None


class _Event(_Message):
    """An event of a stream. It extends the message, which is what an unstreamed body holds."""

    type: str | None = None
    message: _Message | str | None = None
    index: int | None = None
    content_block: _Block | None = None
    delta: _Block | None = None
    error: object = None


_decode_request = decoder(_Request)
_decode_event = decoder(_Event)


class AnthropicParser(CallParser):
    """Parses one Messages call. It also owns the counts, which a stream gives in parts."""

    def __init__(self, model_in_path: str | None = None) -> None:
        super().__init__(model_in_path)
        self._counts = AnthropicUsage()

    def read_request(self, body: bytes) -> None:
        request = _decode_request(body)
        summary = self.request
        summary.model = request.model or summary.model
        summary.set_cap(request.max_tokens)
        if request.output_config and request.output_config.effort is not None:
            summary.effort = str(request.output_config.effort)
        for turn in request.messages:
            summary.add_message(turn.role, turn.content)
        if request.messages:
            summary.refers_to = _answered_tool_ids(request.messages[-1])

    def read_response(self, document: bytes) -> None:
        event = _decode_event(document)
        if event.type == "error" or event.error:
            self._set_error(event.error)
        elif event.type in ("content_block_start", "content_block_delta"):
            self._read_block(event.index, event.content_block or event.delta or _Block())
        elif isinstance(event.message, _Message):
            self._read_message(event.message, event.delta)
        else:
            self._read_message(event, event.delta)

    def _read_message(self, message: _Message, delta: _Block | None) -> None:
        self._set_identity(message.id, message.model)
        for index, block in enumerate(message.content or ()):
            self._read_block(index, block)
        reason = message.stop_reason
        if not reason and delta is not None:
            reason = delta.stop_reason
        self.stop = anthropic_stop(reason) or self.stop
        self.failure = anthropic_failure(reason) or self.failure
        if message.usage is None:
            return
        if self.stop is None and delta is None:
            # The output count in `message_start` is only a placeholder.
            message.usage.output_tokens = None
        self._merge_counts(message.usage)

    def _merge_counts(self, update: AnthropicUsage) -> None:
        """A later event's counts replace the earlier ones, and those that it omits still hold."""
        given = {name: value for name, value in structs.asdict(update).items() if value is not None}
        self._counts = structs.replace(self._counts, **given)
        self._set_usage(self._counts.usage())
        self.cost_usd = self._counts.dollars()
        self.service_tier = self._counts.service_tier
        self.region = self._counts.region
        self.model = self._counts.fallback_model or self.model
        self.side_calls = self._counts.side_calls()
        self.context_tokens = self._counts.context_tokens

    def _read_block(self, index: int | None, block: _Block) -> None:
        if block.type == "tool_use":
            self.tools[index] = ToolCall(block.id, block.name)
        arguments = _arguments(block)
        if index in self.tools:
            self.tools[index].add_arguments(arguments)
        self.text.add(block.text or block.thinking or arguments)
        self._read_thinking(block)

    def _read_thinking(self, block: _Block) -> None:
        self.hinted_tokens += block.estimated_tokens or 0
        if block.type in ("thinking", "redacted_thinking"):
            self.hides_reasoning = True
        if block.thinking:
            # Thinking text is mostly a summary, so it gives only a lower bound.
            self.summarises_reasoning = True
        if block.signature and self.signature_class is None:
            self.signature_class = signature_class("signature", block.signature)


def _arguments(block: _Block) -> str:
    """Return a tool's arguments: a piece of them from a stream, or else all of them."""
    if block.partial_json:
        return block.partial_json
    return json.dumps(block.input) if block.input else ""


def _answered_tool_ids(turn: _Turn) -> tuple[str, ...]:
    if not isinstance(turn.content, list):
        return ()
    return tuple(str(block["tool_use_id"]) for block in turn.content if "tool_use_id" in block)
