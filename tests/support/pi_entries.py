"""Entries of sessions in pi's format, which OpenClaw shares. Times are seconds after T0."""

from tests.support.events import T0
from tests.support.transcripts import stamp

USAGE = {"input": 100, "cacheRead": 20, "cacheWrite": 3, "output": 7}
ZEROS = dict.fromkeys(USAGE, 0)


def ms(at):
    return int((T0 + at) * 1000)


def entry(at, kind, **fields):
    return {"type": kind, "id": f"{kind}{at}", "timestamp": stamp(at)} | fields


def header(at=0, name="root", **fields):
    return entry(at, "session", id=name, cwd="/home/dev/shop", **fields)


def user(at):
    return entry(at, "message", message={"role": "user", "content": "Go.", "timestamp": ms(at)})


def tool_call(name, arguments=None, call_id="t1"):
    return {"type": "toolCall", "id": call_id, "name": name, "arguments": arguments or {}}


def response(at, *tools, **fields):
    message = {
        "role": "assistant",
        "model": "asked",
        "responseId": f"chatcmpl-{at}-abcdefghijkl",
        "content": list(tools),
        "usage": USAGE,
        "stopReason": "toolUse" if tools else "stop",
        "timestamp": ms(at - 0.5),
        "durationMs": 500,
    }
    return entry(at, "message", message=message | fields)


def failure(at, text):
    return response(at, usage=ZEROS, stopReason="error", errorMessage=text, responseId=None)


def result(at, name, **fields):
    message = {"role": "toolResult", "toolCallId": "t1", "toolName": name, "timestamp": ms(at)}
    return entry(at, "message", message=message | fields)
