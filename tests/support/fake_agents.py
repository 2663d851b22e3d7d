"""Stand-ins for Claude Code and Codex, which leave the same traces as the real programs.

Run it as `fake_agents.py PROGRAM SESSION CALLS [FLAG...]`. Each call has 1,000 output tokens.
After its calls, it creates `SESSION.ready` and waits until the file `SESSION.go` exists.
"""

import json
import os
import signal
import sys
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path


def write_line(log, **fields):
    print(json.dumps({"timestamp": datetime.now(UTC).isoformat(), **fields}), file=log, flush=True)


def session_file(session):
    """Return what Claude Code writes to `sessions/PID.json` for this process."""
    fields = {"pid": os.getpid(), "sessionId": session, "startedAt": time.time() * 1000}
    if sys.platform == "linux":
        fields["procStart"] = Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]
        fields["pidDomain"] = "linux:0123:" + os.readlink("/proc/self/ns/pid")
    return fields


def claude(session, calls, flags):
    folder = Path.home() / ".claude"
    (folder / "sessions").mkdir(parents=True, exist_ok=True)
    (folder / "projects/-srv-app").mkdir(parents=True, exist_ok=True)
    fields = session_file(session)
    if "stale" in flags:
        fields |= {"procStart": "1", "startedAt": 1000}
    (folder / f"sessions/{os.getpid()}.json").write_text(json.dumps(fields))
    with open(folder / f"projects/-srv-app/{session}.jsonl", "a") as log:
        common = {"sessionId": session, "isSidechain": False}
        write_line(log, type="user", message={"role": "user", "content": "go"}, **common)
        for _ in range(calls):
            message = {
                "id": f"msg_{uuid.uuid4().hex}",
                "model": "made-up-model" if "unpriced" in flags else "claude-sonnet-4-6",
                "stop_reason": "max_tokens" if "truncated" in flags else "end_turn",
                "usage": {"input_tokens": 0, "output_tokens": 1000},
                "content": [],
            }
            write_line(log, type="assistant", message=message, **common)
    wait_until_released(session)


def codex(session, calls, flags):
    folder = Path.home() / ".codex/sessions/2026/12/02"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / f"rollout-2026-12-02T09-00-00-{session}.jsonl", "a") as log:
        write_line(log, type="session_meta", payload={"id": session, "cli_version": "0.120.0"})
        write_line(log, type="turn_context", payload={"model": "gpt-5.6-terra"})
        for number in range(1, calls + 1):
            info = {
                "last_token_usage": {"input_tokens": 10, "output_tokens": 1000},
                "total_token_usage": {"input_tokens": 10 * number, "output_tokens": 1000 * number},
            }
            write_line(log, type="event_msg", payload={"type": "token_count", "info": info})
        wait_until_released(session)


def wait_until_released(session):
    Path(f"{session}.ready").write_text(str(os.getpid()))
    deadline = time.monotonic() + 20
    while not Path(f"{session}.go").exists() and time.monotonic() < deadline:
        time.sleep(0.02)


if __name__ == "__main__":
    program, session, calls, *flags = sys.argv[1:]
    if "stubborn" in flags:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    {"claude": claude, "codex": codex}[program](session, int(calls), flags)
