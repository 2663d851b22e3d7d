"""Requests and responses of our own, on the four wire protocols."""

import json
from dataclasses import dataclass

PROTOCOLS = ("chat", "responses", "anthropic", "gemini")


@dataclass
class Exchange:
    path: str
    request: dict
    events: list
    whole: dict
    """The same response, unstreamed."""

    @property
    def chunks(self):
        return [sse(event) for event in self.events]

    @property
    def body(self):
        return b"".join(self.chunks)


def sse(event):
    return b"data: %s\r\n\r\n" % (
        event.encode() if isinstance(event, str) else json.dumps(event, ensure_ascii=False).encode()
    )


def exchange(
    protocol, pieces=("Hello", " wörld"), *, output=50, reasoning=10, cut=False, tool=False, **more
):
    """1,000 tokens in, of which 400 are cached. `more` has `model`, `cap`, `id` and `prompt`."""
    more = {"model": "model-x", "cap": 4096, "id": "1", "prompt": "hi"} | more
    return globals()[f"_{protocol}"](pieces, output, reasoning, cut, tool, **more)


def _chat(pieces, output, reasoning, cut, tool, model, cap, id, prompt):
    head, reason = {"id": id, "model": model}, "length" if cut else "tool_calls" if tool else "stop"
    usage = {"prompt_tokens": 1000, "completion_tokens": output, "total_tokens": 1000 + output}
    usage |= {
        "prompt_tokens_details": {"cached_tokens": 400},
        "completion_tokens_details": {"reasoning_tokens": reasoning},
    }
    calls = [
        {"index": 0, "id": f"call_{id}", "function": {"name": "grep", "arguments": '{"q":1}'}}
    ] * tool
    deltas = [*({"content": piece} for piece in pieces), *[{"tool_calls": calls}] * tool]
    events = [head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    events += [head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}]
    message = {"role": "assistant", "content": "".join(pieces), "tool_calls": calls}
    return Exchange(
        "/v1/chat/completions",
        {
            "model": model,
            "max_completion_tokens": cap,
            "messages": [{"role": "user", "content": prompt}],
        },
        [*events, head | {"choices": [], "usage": usage}, "[DONE]"],
        head
        | {"choices": [{"index": 0, "message": message, "finish_reason": reason}], "usage": usage},
    )


def _responses(pieces, output, reasoning, cut, tool, model, cap, id, prompt):
    usage = {
        "input_tokens": 1000,
        "output_tokens": output,
        "input_tokens_details": {"cached_tokens": 400},
    }
    items = [
        {"type": "function_call", "call_id": f"call_{id}", "name": "grep", "arguments": '{"q":1}'}
    ] * tool
    whole = {
        "id": id,
        "model": model,
        "status": "incomplete" if cut else "completed",
        "output": items,
    }
    whole |= {"usage": usage | {"output_tokens_details": {"reasoning_tokens": reasoning}}}
    whole |= {"incomplete_details": {"reason": "max_output_tokens"} if cut else None}
    events = [
        {
            "type": "response.created",
            "response": {"id": id, "model": model, "status": "in_progress"},
        }
    ]
    events += [{"type": "response.output_text.delta", "delta": piece} for piece in pieces]
    events += [{"type": "response.output_item.done", "item": item} for item in items]
    events += [{"type": f"response.{whole['status']}", "response": whole}]
    return Exchange(
        "/v1/responses", {"model": model, "max_output_tokens": cap, "input": prompt}, events, whole
    )


def _anthropic(pieces, output, reasoning, cut, tool, model, cap, id, prompt):
    start = {"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 3}
    end = {"output_tokens": output, "output_tokens_details": {"thinking_tokens": reasoning}}
    reason, head = (
        "max_tokens" if cut else "tool_use" if tool else "end_turn",
        {"id": id, "model": model},
    )
    blocks = [{"type": "tool_use", "id": f"call_{id}", "name": "grep", "input": {}}] * tool
    events = [{"type": "message_start", "message": head | {"usage": start}}, {"type": "ping"}]
    events += [
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": p}}
        for p in pieces
    ]
    events += [
        {"type": "content_block_start", "index": 1, "content_block": block} for block in blocks
    ]
    events += [
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": end},
        {"type": "message_stop"},
    ]
    return Exchange(
        "/v1/messages?beta=true",
        {"model": model, "max_tokens": cap, "messages": [{"role": "user", "content": prompt}]},
        events,
        head | {"type": "message", "content": blocks, "stop_reason": reason, "usage": start | end},
    )


def _gemini(pieces, output, reasoning, cut, tool, model, cap, id, prompt):
    """As Vertex streams it, with no count before the last chunk."""
    head = {"responseId": id, "modelVersion": model}
    usage = {
        "promptTokenCount": 1000,
        "cachedContentTokenCount": 400,
        "candidatesTokenCount": output - reasoning,
    }
    parts = [{"functionCall": {"name": "grep", "args": {"q": '}"{\\'}}}] * tool
    last = head | {"usageMetadata": usage | {"thoughtsTokenCount": reasoning}}
    last |= {
        "candidates": [
            {"content": {"parts": parts}, "finishReason": "MAX_TOKENS" if cut else "STOP"}
        ]
    }
    return Exchange(
        f"/v1beta/models/{model}:streamGenerateContent?alt=sse",
        {
            "contents": [{"role": "user", "parts": [{"text": prompt}]}],
            "generationConfig": {"maxOutputTokens": cap},
        },
        [
            *(
                head | {"candidates": [{"content": {"parts": [{"text": piece}]}}]}
                for piece in pieces
            ),
            last,
        ],
        last,
    )
