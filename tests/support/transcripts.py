"""Small Claude Code and Codex logs."""

from datetime import UTC, datetime

from tests.support.events import T0, append

SESSION = "11111111-1111-4111-8111-111111111111"
SONNET = "claude-sonnet-4-6"


def stamp(at):
    """The RFC 3339 time `at` seconds after T0."""
    return datetime.fromtimestamp(T0 + at, UTC).isoformat()


def prompt(at=0, content="go", **fields):
    """A `user` line of Claude Code."""
    message = {"role": "user", "content": content}
    return {"type": "user", "timestamp": stamp(at), "message": message, **fields}


def tool_use(name, at=1, *, tool_id="t1", arguments=None, **usage):
    """An `assistant` line of Claude Code that calls one tool."""
    block = {"type": "tool_use", "id": tool_id, "name": name, "input": arguments or {}}
    message_id = usage.pop("message_id", f"m-{tool_id}")
    return answer(message_id, at=at, stop="tool_use", content=[block], **usage)


def tool_result(at, *, tool_id="t1", text="ok", is_error=False, **fields):
    """A `user` line of Claude Code with a tool's result."""
    block = {"type": "tool_result", "tool_use_id": tool_id, "content": text, "is_error": is_error}
    return prompt(at, [block], **fields)


def system(subtype, at, **fields):
    """A `system` line of Claude Code."""
    return {"type": "system", "subtype": subtype, "timestamp": stamp(at), **fields}


def answer(
    message_id, output=100, *, at=1, stop="end_turn", model=SONNET, content=(), line=None, **usage
):
    """An `assistant` line of Claude Code. `line` adds fields to it, and `usage` adds counts."""
    counts = {"input_tokens": 10, "cache_read_input_tokens": 0, "output_tokens": output} | usage
    message = {
        "id": message_id,
        "model": model,
        "stop_reason": stop,
        "usage": counts,
        "content": list(content),
    }
    return {"type": "assistant", "timestamp": stamp(at), "message": message, **(line or {})}


def claude(home, *records, agent=None, session=SESSION, below="", sidecar=None):
    """Append records to a session's transcript, or to a subagent's, and return its path."""
    folder = home / ".claude/projects/-srv-app"
    path = folder / f"{session}.jsonl"
    common = {"sessionId": session, "version": "2.1.358", "isSidechain": bool(agent)}
    if agent:
        path = folder / session / "subagents" / below / f"agent-{agent}.jsonl"
        common["agentId"] = agent
    if sidecar:
        append(path.with_suffix(".meta.json"), sidecar)
    return append(path, *(common | record for record in records))


def codex_line(kind, at, **payload):
    """A line of a Codex rollout."""
    return {"type": kind, "timestamp": stamp(at), "payload": payload}


def codex_turn(at, last, total=None, *, turn="t1", **more):
    """One response in the older format. `last` and `total` are (input, output)."""
    info = {
        "last_token_usage": _codex_counts(*last) | more,
        "total_token_usage": _codex_counts(*(total or last)) | more,
    }
    return [
        codex_line("event_msg", at, type="task_started", turn_id=turn),
        codex_line("turn_context", at, model="gpt-5.6-terra"),
        codex_line("event_msg", at + 2, type="token_count", info=info),
        codex_line("event_msg", at + 2, type="task_complete", turn_id=turn),
    ]


def _codex_counts(input_tokens, output_tokens):
    return {"input_tokens": input_tokens, "output_tokens": output_tokens}


def redated(lines, at):
    """Copies of the lines with another time, as a fork writes them."""
    return [line | {"timestamp": stamp(at)} for line in lines]


def codex(home, thread, lines, *, at=0, folder="sessions/2026/12/02", **meta):
    """Write a thread's rollout, with `meta` in its first line, and return its path."""
    path = home / ".codex" / folder / f"rollout-2026-12-02T09-00-00-{thread}.jsonl"
    return append(
        path, codex_line("session_meta", at, id=thread, cli_version="0.120.0", **meta), *lines
    )
