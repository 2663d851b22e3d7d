"""No damage to what describes an open session raises out of a probe or the status line."""

import re
import shutil
import subprocess
import time
from random import Random

import pytest

from tests.support.cli import ROOT
from tests.support.events import T0
from tests.support.fuzz import (
    ABSURD_NUMBERS,
    ABSURD_TEXTS,
    as_bytes,
    assert_no_internal_error,
    every_seed,
    spoiled,
)
from treetop.api import Tool
from treetop.testing import run_probe
from treetop_plugins.providers.codex import panes
from treetop_plugins.providers.codex.locks import Locks
from treetop_plugins.providers.copilot_cli.locks import holders
from treetop_plugins.providers.qwen_code.probe import QwenProbe
from treetop_plugins.status.line import status_line
from treetop_plugins.status.notes import Notes
from treetop_plugins.status.probe import StatusLineProbe


@every_seed
def test_claude_codes_session_files(seed, home):
    random = Random(seed)
    shutil.copytree(ROOT / "tests/cases/claude-needs-you/home", home, dirs_exist_ok=True)
    for path in sorted(home.glob(".claude/sessions/*.json")):
        path.write_bytes(spoiled(path.read_bytes(), random))
    assert assert_no_internal_error("--since", "all")["totals"]["calls"]


@pytest.fixture
def qwen(tmp_path):
    """Run a shell as a stand-in for the program."""
    program = tmp_path / "qwen"
    program.symlink_to(shutil.which("sh"))
    with subprocess.Popen([program], stdin=subprocess.PIPE, cwd=tmp_path) as process:
        yield process


@every_seed
def test_qwen_codes_runtime_files(seed, qwen, tmp_path):
    random = Random(seed)
    chats = tmp_path / "projects" / re.sub(r"[^a-zA-Z0-9]", "-", str(tmp_path)) / "chats"
    chats.mkdir(parents=True)
    runtime = {"pid": qwen.pid, "session_id": "s", "work_dir": "/src", "started_at": time.time()}
    for number in range(20):
        (chats / f"{number}.runtime.json").write_bytes(spoiled(as_bytes(runtime), random))
    (chats / "intact.runtime.json").write_bytes(as_bytes(runtime | {"session_id": "intact"}))
    events = run_probe(QwenProbe([tmp_path / "projects"]))
    assert "intact" in [event.id for event in events]


@every_seed
def test_lock_files(seed, tmp_path):
    random = Random(seed)
    (tmp_path / f"inuse.{str(random.choice(ABSURD_NUMBERS))[:200]}.lock").touch()
    assert holders(tmp_path) == []

    daemon_file = tmp_path / "app-server-daemon/daemon.pid"
    daemon_file.parent.mkdir()
    for _ in range(20):
        daemon_file.write_bytes(spoiled(as_bytes({"processIdentity": {"bootId": "b"}}), random))
        assert Locks(tmp_path).ended({"thread"}) == set()


@every_seed
def test_pane_titles(seed):
    random = Random(seed)
    titles = ("⠹ Fix the tests | api", "[ ! ] Action Required | api", *ABSURD_TEXTS)
    for title in titles:
        text = spoiled(title.encode(), random).decode(errors="replace")
        assert panes.status_in(text, Tool(id="tool")) in ("busy", "permission", None)


@every_seed
def test_the_status_lines_input_and_notes(seed, tmp_path):
    random = Random(seed)
    usage = {"input_tokens": 700, "cache_read_input_tokens": 150_000}
    window = {"context_window_size": 10**6, "current_usage": usage, "used_percentage": 38}
    redraw = {
        "session_id": "s",
        "transcript_path": str(tmp_path),
        "model": {"display_name": "Opus"},
        "cost": {"total_cost_usd": 1.5},
        "context_window": window,
        "rate_limits": {"five_hour": {"used_percentage": 40, "resets_at": T0 + 600}},
    }
    notes = Notes(tmp_path)
    probe = StatusLineProbe(notes)
    status_line(as_bytes(redraw), tmp_path, T0)
    note = notes.folder / "s.json"
    intact_note = note.read_bytes()
    for _ in range(40):
        note.write_bytes(spoiled(intact_note, random))
        run_probe(probe)
        assert status_line(spoiled(as_bytes(redraw), random), tmp_path, T0)
