"""Only the user can read the history, and no prompt, answer or tool argument is in it."""

import json
import os
import sqlite3
from contextlib import closing

import pytest
import zstandard

from tests.support.cli import as_json, run
from tests.support.events import T0, append, call, write
from tests.support.history import ALL, history_path, run_sql, totals
from tests.support.transcripts import answer, claude, prompt
from tests.support.truth import copy_of
from treetop.api import Tool

MARKER = "s3cr3t"
CASES = [
    *(f"{name}/fanout" for name in ("claude-code", "codex", "gemini-cli", "muse-code", "opencode")),
    *("takt/claude", "verifiers/eval", "verifiers/eval-0.1"),
]
# Under these keys, the programs log prompts, answers, thoughts, and tools' arguments and results.
PRIVATE_KEYS = {
    *("prompt", "lastPrompt", "firstUserMessage", "systemPrompt", "userInstruction", "task"),
    *("instruction", "objective", "query", "content", "text", "message", "thinking", "subject"),
    *("response", "last_agent_message", "command", "cmd", "arguments", "args", "input"),
    *("file_path", "filePath", "pattern", "output", "aggregated_output", "result"),
    *("resultDisplay", "toolUseResult", "stdout", "error", "error_chain_str"),
}


def marked(value, key=""):
    """Add the marker to each private text in a JSON value, also in JSON that a string holds."""
    if isinstance(value, dict):
        return {name: marked(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [marked(each, key) for each in value]
    if not isinstance(value, str) or key not in PRIVATE_KEYS:
        return value
    try:
        return marked_json(value)
    except ValueError:
        return f"{MARKER} {value}"


def marked_json(text):
    return json.dumps(marked(json.loads(text)))


def plant_markers(folder):
    for path in [*folder.rglob("*.jsonl")]:
        path.write_text("".join(f"{marked_json(line)}\n" for line in path.read_text().splitlines()))
    for path in [*folder.rglob("*.json")]:
        path.write_text(marked_json(path.read_text()))
    for path in [*folder.rglob("opencode.db")]:
        with closing(sqlite3.connect(path, isolation_level=None)) as store:
            store.create_function("marked", 1, marked_json)
            store.execute("update message set data = marked(data)")
            store.execute("update part set data = marked(data)")


def stored_after_reading(*paths):
    """Run the commands that store anything, and return all that is stored, decompressed."""
    for command in ("report", "explain", "status", "snapshot"):
        run(command, "--details", *ALL, *paths)
    events = [zstandard.decompress(blob) for (blob,) in run_sql("select events from sources")]
    assert events
    files = [path.read_bytes() for path in history_path().parent.glob("history*")]
    return b"".join(events + files)


@pytest.mark.parametrize("case", CASES)
def test_no_text_of_any_provider_is_stored(case, home, monkeypatch):
    plant_markers(copy_of(case, home))
    monkeypatch.chdir(home)
    assert any(MARKER.encode() in path.read_bytes() for path in home.rglob("*.*") if path.is_file())
    assert MARKER.encode() not in stored_after_reading()
    assert as_json("history")["providers"][case.partition("/")[0]]["trees"] > 0


def test_a_summary_in_an_event_log_is_not_stored(log):
    write(log, call(), Tool(id="t", agent="w", name="bash", started=T0, summary=MARKER))
    stored = stored_after_reading(log)
    assert b"bash" in stored
    assert MARKER.encode() not in stored


def test_a_problem_that_quotes_a_log_is_not_stored(home, log):
    transcript = claude(home, prompt(), answer("m1"), answer("m2", output=MARKER))
    append(transcript, f'{{"type": "user", "text": {MARKER}\n'.encode())
    write(log, call())
    append(log, {"type": "call", "id": "c", "agent": "w", "stop": MARKER})
    assert MARKER in run("report", log).stderr
    assert MARKER.encode() not in stored_after_reading() + stored_after_reading(log)


def test_only_the_user_can_read_it_whatever_the_umask(home):
    claude(home, prompt(), answer("m1"))
    umask = os.umask(0)
    try:
        totals()
        run("status")
    finally:
        os.umask(umask)
    state = history_path().parent
    assert state.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in state.iterdir()} == {0o600}
