"""Anthropic Messages."""

import json

from msgspec import Struct, structs

from treetop.api import Count, Usage, decoder, signature_class
from treetop_plugins.capture.tap.protocols.openai_usage import RouterCost
from treetop_plugins.capture.tap.protocols.reply import Reply, ToolCall

_CUT_OFF = ("max_tokens", "model_context_window_exceeded")
_BILLED_APART = ("compaction", "advisor_message")


class _Details(Struct):
    ephemeral_1h_input_tokens: Count | None = None
    thinking_tokens: Count | None = None
    web_search_requests: Count | None = None


class _Counts(RouterCost):
    input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: _Details | None = None
    output_tokens: Count | None = None
    output_tokens_details: _Details | None = None
    server_tool_use: _Details | None = None
    speed: str | None = None
    type: str | None = None
    model: str | None = None
    iterations: "list[_Counts] | None" = None

    def usage(self) -> Usage:
        read, write, fresh = (
            self.cache_read_input_tokens,
            self.cache_creation_input_tokens,
            self.input_tokens,
        )
        return Usage.fitted(
            input=None if fresh is None else fresh + (read or 0) + (write or 0),
            cache_read=read,
            cache_write=write,
            cache_write_1h=(self.cache_creation or _Details()).ephemeral_1h_input_tokens,
            output=self.output_tokens,
            reasoning=(self.output_tokens_details or _Details()).thinking_tokens,
            searches=(self.server_tool_use or _Details()).web_search_requests,
        )


class _Block(Struct):
    """A content block, or a delta of one or of the message."""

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
    id: str | None = None
    model: str | None = None
    content: list[_Block] | None = None
    stop_reason: str | None = None
    usage: _Counts | None = None


class _Event(_Message):
    """An unstreamed body is the message itself."""

    type: str | None = None
    message: _Message | str | None = None
    index: int | None = None
    content_block: _Block | None = None
    delta: _Block | None = None
    error: object = None


class _Turn(Struct):
    role: str | None = None
    content: object = None


class _OutputConfig(Struct):
    effort: str | int | None = None


class _Request(Struct):
    model: str | None = None
    max_tokens: int | None = None
    output_config: _OutputConfig | None = None
    messages: list[_Turn] = []


_decode_request, _decode_event = decoder(_Request), decoder(_Event)


class Messages(Reply):
    _counts = _Counts()

    def read_request(self, body: bytes) -> None:
        request, asked = _decode_request(body), self.asked
        asked.model, asked.cap = request.model or asked.model, request.max_tokens
        effort = request.output_config.effort if request.output_config else None
        asked.effort = None if effort is None else str(effort)
        asked.read_history((turn.role, turn.content) for turn in request.messages)
        blocks = [
            each
            for turn in request.messages[-1:]
            if isinstance(turn.content, list)
            for each in turn.content
        ]
        asked.refers_to = tuple(
            str(each["tool_use_id"]) for each in blocks if "tool_use_id" in each
        )

    def read(self, document: bytes) -> None:
        event = _decode_event(document)
        if event.type == "error" or event.error:
            self.fail(event.error)
        elif event.type in ("content_block_start", "content_block_delta"):
            self._read_block(event.index, event.content_block or event.delta or _Block())
        else:
            self._read_message(
                event.message if isinstance(event.message, _Message) else event, event.delta
            )

    def _read_message(self, message: _Message, delta: _Block | None) -> None:
        self.id, self.model = self.id or message.id, message.model or self.model
        for index, block in enumerate(message.content or ()):
            self._read_block(index, block)
        if reason := message.stop_reason or (delta.stop_reason if delta else None):
            self.stop = "length" if reason in _CUT_OFF else "end"
        if message.usage is None:
            return
        given = {
            name: value
            for name, value in structs.asdict(message.usage).items()
            if value is not None
        }
        if self.stop is None and delta is None:
            given.pop("output_tokens", None)  # a placeholder
        counts = self._counts = structs.replace(self._counts, **given)
        self.count(counts.usage())
        self.cost_usd, self.service_tier = counts.dollars(), counts.speed
        iterations = enumerate(counts.iterations or ())
        self.side_calls = {
            i: (each.model, each.usage()) for i, each in iterations if each.type in _BILLED_APART
        }

    def _read_block(self, index: int | None, block: _Block) -> None:
        if block.type == "tool_use":
            self.tools[index] = ToolCall(block.id, block.name)
        arguments = block.partial_json or (json.dumps(block.input) if block.input else "")
        if index in self.tools:
            self.tools[index].add_arguments(arguments)
        self.text.add(block.text or block.thinking or arguments)
        self.hinted_tokens += block.estimated_tokens or 0
        # Thinking text is mostly a summary, so it gives only a lower bound.
        self.has_summary |= bool(block.thinking)
        self.hides_reasoning |= block.type in ("thinking", "redacted_thinking")
        self.signature_class = self.signature_class or signature_class(
            "signature", block.signature or ""
        )
