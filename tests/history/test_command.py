"""`treetop history`, `history forget`, the line in `doctor`, and turning the history off."""

import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.cli import as_json, pick, run, run_process
from tests.support.events import T0
from tests.support.history import ALL, history_path, set_format, totals
from tests.support.transcripts import answer, claude, codex, codex_turn, prompt
from tests.support.truth import copy_of

DAY = 86_400
READING_COMMANDS = [
    "snapshot",
    "top",
    "report",
    "explain",
    "timeline",
    "events",
    "status",
    "doctor",
]


@pytest.fixture
def stored(home, tmp_path):
    """Store three trees, one of whose logs is then deleted, and one from a named path."""
    old = claude(home, prompt(-DAY), answer("old", at=1 - DAY), session="old")
    claude(home, prompt(), answer("new"), session="new")
    codex(home, "thread", codex_turn(0, (100, 10)))
    totals()
    run("report", claude(tmp_path, prompt(), answer("named"), session="named"))
    old.unlink()
    return history_path()


def test_looking_makes_no_history():
    assert "no trees yet" in run("history").stdout
    assert "history: empty" in run("doctor").stdout
    assert "no history to delete" in run("history", "forget").stdout
    assert pick(as_json("history"), "bytes", "format", "providers") == (None, None, {})
    assert not history_path().parent.exists()


def test_it_says_what_it_holds(stored):
    rows = [line.split() for line in run("history").stdout.splitlines()]
    assert rows[0][-2:] == ["format", "1"]
    assert rows[3:6] == [
        ["claude-code", "2", "1", "2026-12-01", "2026-12-02"],
        ["codex", "1", "0", "2026-12-02", "2026-12-02"],
        ["total", "3", "1", "2026-12-01", "2026-12-02"],
    ]
    assert "history: 3 trees, 1 with deleted logs" in run("doctor").stdout


def test_its_json(stored):
    result = as_json("history")
    assert pick(result, "enabled", "path", "bytes") == (True, str(stored), stored.stat().st_size)
    assert pick(result, "named_trees", "set_aside") == (1, [])
    assert pick(result["totals"], "trees", "deleted") == (3, 1)
    wanted = {"trees": 2, "deleted": 1, "first_at": T0 - DAY, "last_at": T0 + 1}
    assert result["providers"]["claude-code"] == wanted


def test_a_session_that_a_store_has_lost_counts_as_deleted(home):
    store = next(copy_of("opencode/resume", home).rglob("opencode.db"))
    totals()
    with closing(sqlite3.connect(store, isolation_level=None)) as writer:
        (lost,) = writer.execute("select id from session where parent_id is null").fetchone()
        writer.execute("delete from session where ? in (id, parent_id)", [lost])
        for table in ("message", "part"):
            writer.execute(f"delete from {table} where session_id not in (select id from session)")
    totals()
    assert pick(as_json("history")["providers"]["opencode"], "trees", "deleted") == (2, 1)
    assert "deleted from a database" in run("history", "forget").stdout


def test_what_cannot_be_read_is_unknown_and_not_empty(stored):
    set_format(99)
    assert pick(as_json("history"), "totals", "providers", "named_trees") == (None, None, None)
    assert "a newer treetop wrote it in format 99" in run("history").stderr
    assert "history: cannot be read" in run("doctor").stdout


def test_forget_works_from_a_script_and_says_what_is_lost(stored):
    for suffix in ("-wal", "-shm"):
        stored.with_name(stored.name + suffix).touch()
    result = run_process("history", "forget", stdin=subprocess.DEVNULL)
    assert (result.returncode, result.stderr) == (0, "")
    assert "the deleted logs of 1 tree are lost" in result.stdout
    assert list(stored.parent.glob("history*")) == []
    assert totals()["calls"] == 2
    assert "No figures are lost" in run("history", "forget").stdout


@pytest.mark.parametrize(("reply", "is_kept"), [("n", True), ("y", False)])
def test_forget_asks_on_a_terminal(stored, reply, is_kept):
    keyboard, terminal = os.openpty()
    os.write(keyboard, f"{reply}\n".encode())
    result = run_process("history", "forget", stdin=terminal, stdout=terminal, stderr=terminal)
    assert b"Delete the history?" in os.read(keyboard, 4096)
    assert (stored.exists(), result.returncode) == (is_kept, int(is_kept))
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize(
    "spoil", [lambda path: path.write_text("x" * 999), lambda _: set_format(9)]
)
def test_forget_deletes_a_file_that_it_cannot_read(stored, spoil):
    spoil(stored)
    assert "It cannot be read" in run("history", "forget").stdout
    assert list(stored.parent.glob("history*")) == []


def test_forget_names_and_spares_what_was_set_aside(stored):
    stored.write_text("x" * 999)
    totals()
    for command in (["history"], ["history", "forget"], ["history", "forget"]):
        assert "history.damaged-1.sqlite" in run(*command).stdout
    assert "1 damaged file set aside" in run("doctor").stdout
    assert [path.read_text() for path in stored.parent.glob("history*")] == ["x" * 999]


@pytest.mark.parametrize("flags", [["--no-history"], []], ids=["flag", "setting"])
def test_when_it_is_off_no_command_reads_writes_or_makes_it(stored, configure, flags):
    if not flags:
        configure("history = false")
    assert totals(*flags)["calls"] == 2
    assert "The history is off" in run("history", *flags).stdout
    assert "history: off" in run("doctor", *flags).stdout

    # Any command that opened this would set it aside.
    stored.write_text("x" * 999)
    for command in READING_COMMANDS:
        assert run(command, *ALL, *flags).stderr == "", command
    assert [path.read_text() for path in stored.parent.glob("history*")] == ["x" * 999]

    stored.unlink()
    for command in READING_COMMANDS:
        run(command, *ALL, *flags)
    assert not stored.exists()


@pytest.mark.parametrize("command", ["watch", "compare"])
def test_the_other_reading_commands_take_the_flag(command):
    assert "--no-history" in run(command, "--help").stdout
