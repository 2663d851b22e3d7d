"""Made-up requests and responses, on each wire protocol."""

import base64
import json
import struct
import zlib
from dataclasses import dataclass

INPUT_TOKENS = 1000
CACHED_TOKENS = 400


@dataclass
class Exchange:
    """A request, and its response both as the events of a stream and as one unstreamed body."""

    path: str
    request: dict
    events: list
    whole: dict

    @property
    def chunks(self):
        """The stream, with one server-sent event in each chunk."""
        return [sse(event) for event in self.events]

    @property
    def body(self):
        return b"".join(self.chunks)


@dataclass
class Script:
    """What an exchange says, whatever its protocol."""

    pieces: list
    """The text of the answer, as it streams."""
    output: int = 50
    reasoning: int = 10
    cut: bool = False
    """The response stops at its cap."""
    tool: bool = False
    """The response calls the tool `grep`."""
    model: str = "model-x"
    cap: int = 4096
    id: str = "1"
    prompt: str = "hi"

    @property
    def tool_id(self):
        return f"call_{self.id}"

    def stop_word(self, *, end, tool, cut):
        if self.cut:
            return cut
        return tool if self.tool else end


def exchange(protocol, pieces=("Hello", " wörld"), **script):
    """Make an exchange with 1,000 tokens in, 400 of them cached. `Script` lists the options."""
    return _BUILDERS[protocol](Script(pieces, **script))


def sse(event):
    """Frame a string or a JSON value as a server-sent event."""
    if not isinstance(event, str):
        event = json.dumps(event, ensure_ascii=False)
    return f"data: {event}\r\n\r\n".encode()


def aws_frame(event=None, exception=None):
    """Frame an event as Bedrock streams it, or else an exception with this name."""
    if exception:
        fields = {":exception-type": exception, ":message-type": "exception"}
        payload = {"message": "secret"}
    else:
        fields = {":event-type": "chunk", ":message-type": "event"}
        payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode(), "p": "abc"}
    headers = b""
    for name, value in fields.items():
        headers += bytes([len(name)]) + name.encode()
        headers += struct.pack(">BH", 7, len(value)) + value.encode()
    content = headers + json.dumps(payload).encode()
    prelude = struct.pack(">II", len(content) + 16, len(headers))
    return _with_checksum(_with_checksum(prelude) + content)


def _with_checksum(data):
    return data + struct.pack(">I", zlib.crc32(data))


def _chat(script):
    request = {
        "model": script.model,
        "max_completion_tokens": script.cap,
        "messages": [{"role": "user", "content": script.prompt}],
    }
    head = {"id": script.id, "model": script.model}
    reason = script.stop_word(end="stop", tool="tool_calls", cut="length")
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "completion_tokens": script.output,
        "completion_tokens_details": {"reasoning_tokens": script.reasoning},
        "total_tokens": INPUT_TOKENS + script.output,
    }
    deltas = [{"content": piece} for piece in script.pieces]
    tool_calls = []
    if script.tool:
        function = {"name": "grep", "arguments": '{"q":1}'}
        tool_calls.append({"index": 0, "id": script.tool_id, "function": function})
        deltas.append({"tool_calls": tool_calls})

    events = [head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    events.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
    events.append(head | {"choices": [], "usage": usage})
    events.append("[DONE]")

    message = {"role": "assistant", "content": "".join(script.pieces), "tool_calls": tool_calls}
    choice = {"index": 0, "message": message, "finish_reason": reason}
    whole = head | {"choices": [choice], "usage": usage}
    return Exchange("/v1/chat/completions", request, events, whole)


def _responses(script):
    request = {"model": script.model, "max_output_tokens": script.cap, "input": script.prompt}
    head = {"id": script.id, "model": script.model}
    status = script.stop_word(end="completed", tool="completed", cut="incomplete")
    items = []
    if script.tool:
        function = {"name": "grep", "arguments": '{"q":1}'}
        items.append({"type": "function_call", "call_id": script.tool_id} | function)
    whole = head | {
        "status": status,
        "incomplete_details": {"reason": "max_output_tokens"} if script.cut else None,
        "output": items,
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens": script.output,
            "output_tokens_details": {"reasoning_tokens": script.reasoning},
        },
    }

    events = [{"type": "response.created", "response": head | {"status": "in_progress"}}]
    events += [{"type": "response.output_text.delta", "delta": piece} for piece in script.pieces]
    events += [{"type": "response.output_item.done", "item": item} for item in items]
    events.append({"type": f"response.{status}", "response": whole})
    return Exchange("/v1/responses", request, events, whole)


def _anthropic(script):
    request = {
        "model": script.model,
        "max_tokens": script.cap,
        "messages": [{"role": "user", "content": script.prompt}],
    }
    head = {"id": script.id, "model": script.model}
    reason = script.stop_word(end="end_turn", tool="tool_use", cut="max_tokens")
    first_usage = {
        "input_tokens": INPUT_TOKENS - CACHED_TOKENS,
        "cache_read_input_tokens": CACHED_TOKENS,
        "output_tokens": 3,
    }
    last_usage = {
        "output_tokens": script.output,
        "output_tokens_details": {"thinking_tokens": script.reasoning},
    }
    blocks = []
    if script.tool:
        blocks.append({"type": "tool_use", "id": script.tool_id, "name": "grep", "input": {}})

    events = [{"type": "message_start", "message": head | {"usage": first_usage}}, {"type": "ping"}]
    for piece in script.pieces:
        delta = {"type": "text_delta", "text": piece}
        events.append({"type": "content_block_delta", "index": 0, "delta": delta})
    for block in blocks:
        events.append({"type": "content_block_start", "index": 1, "content_block": block})
    events.append({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": last_usage})
    events.append({"type": "message_stop"})

    whole = head | {
        "type": "message",
        "content": blocks,
        "stop_reason": reason,
        "usage": first_usage | last_usage,
    }
    return Exchange("/v1/messages?beta=true", request, events, whole)


def _gemini(script):
    """This streams as Vertex AI does, with no count before the last chunk."""
    path = f"/v1beta/models/{script.model}:streamGenerateContent?alt=sse"
    request = {
        "contents": [{"role": "user", "parts": [{"text": script.prompt}]}],
        "generationConfig": {"maxOutputTokens": script.cap},
    }
    head = {"responseId": script.id, "modelVersion": script.model}
    reason = script.stop_word(end="STOP", tool="STOP", cut="MAX_TOKENS")
    parts = []
    if script.tool:
        # The argument is made of the characters that could confuse a reader of JSON arrays.
        parts.append({"functionCall": {"name": "grep", "args": {"q": '}"{\\'}}})
    whole = head | {
        "candidates": [{"content": {"parts": parts}, "finishReason": reason}],
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS,
            "cachedContentTokenCount": CACHED_TOKENS,
            "candidatesTokenCount": script.output - script.reasoning,
            "thoughtsTokenCount": script.reasoning,
        },
    }

    events = []
    for piece in script.pieces:
        events.append(head | {"candidates": [{"content": {"parts": [{"text": piece}]}}]})
    events.append(whole)
    return Exchange(path, request, events, whole)


def _interactions(script):
    request = {
        "model": script.model,
        "generation_config": {"max_output_tokens": script.cap},
        "input": script.prompt,
    }
    head = {"id": script.id, "model": script.model}
    status = script.stop_word(end="completed", tool="requires_action", cut="incomplete")
    usage = {
        "total_input_tokens": INPUT_TOKENS,
        "total_cached_tokens": CACHED_TOKENS,
        "total_output_tokens": script.output - script.reasoning,
        "total_thought_tokens": script.reasoning,
    }
    last = head | {"status": status, "usage": usage}
    steps = []
    if script.tool:
        function = {"name": "grep", "arguments": {"q": 1}}
        steps.append({"type": "function_call", "id": script.tool_id} | function)

    first = head | {"status": "in_progress"}
    events = [{"event_type": "interaction.created", "interaction": first}]
    for piece in script.pieces:
        delta = {"type": "text", "text": piece}
        events.append({"event_type": "step.delta", "index": 0, "delta": delta})
    events += [{"event_type": "step.start", "index": 1, "step": step} for step in steps]
    events.append({"event_type": "interaction.completed", "interaction": last})
    return Exchange("/v1beta/interactions", request, events, last | {"steps": steps})


_BUILDERS = {
    "chat": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "interactions": _interactions,
}
PROTOCOLS = tuple(_BUILDERS)
