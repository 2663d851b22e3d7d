"""The history's file: its format, its privacy, and each way in which it can fail."""

import os
import signal
import sqlite3
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from treetop.api._gate import is_unread
from treetop.history import file, file_format, folder
from treetop.history.file import HistoryUnavailable, open_history
from treetop.history.folder import HistoryFolder

KILLED_WRITER = """
import os, pathlib, signal, sys
from treetop.history.file import open_history

with open_history(pathlib.Path(sys.argv[1]), print).writing() as connection:
    connection.execute("pragma cache_size = 1")
    connection.execute("delete from notes")
    connection.executemany("insert into notes values (?)", [["x" * 3000]] * 200)
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state folder?#"


@pytest.fixture
def problems():
    reported = []
    yield reported
    assert not any(is_unread(problem) for problem in reported), "it would fail --fail-on"


@pytest.fixture
def history(state, problems):
    """A history with one note in it."""
    opened = open_history(state, problems.append)
    with opened.writing() as connection:
        connection.execute("create table notes (text)")
    add_note(opened, "kept")
    return opened


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(folder, "LOCK_TIMEOUT_S", 0.02)


def add_note(history, text):
    with history.writing() as connection:
        connection.execute("insert into notes values (?)", [text])


def notes(history):
    with history.reading() as connection:
        return [text for (text,) in connection.execute("select text from notes")]


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def only_message(problems):
    (problem,) = problems
    return problem.message


def test_only_the_user_can_read_the_folder_the_file_and_its_journal(state, history):
    state.chmod(0o755)
    history.path.chmod(0o644)
    with open_history(state, print).writing() as connection:
        connection.execute("delete from notes")
        modes = {path.name: path.stat().st_mode & 0o777 for path in state.iterdir()}
    assert state.stat().st_mode & 0o777 == 0o700
    assert modes == {"history.sqlite": 0o600, "history.sqlite-journal": 0o600}


def test_the_file_names_its_application_and_its_format(history):
    assert run_sql(history.path, "pragma application_id") == [(file_format.APPLICATION_ID,)]
    assert run_sql(history.path, "pragma user_version") == [(file_format.FORMAT_VERSION,)]


def test_nothing_is_made_without_create(state, problems):
    assert open_history(state, problems.append, create=False) is None
    assert not state.exists()
    assert problems == []


def test_an_error_in_the_caller_undoes_its_writes_and_passes_through(history, problems):
    def write_and_fail():
        with history.writing():
            add_note(history, "undone")
            raise KeyError

    with pytest.raises(KeyError):
        write_and_fail()
    assert notes(history) == ["kept"]
    assert problems == []


def test_a_kill_in_mid_write_loses_nothing_stored(state, history, problems):
    size = history.path.stat().st_size
    writer = subprocess.run([sys.executable, "-c", KILLED_WRITER, state], check=False)
    assert writer.returncode == -signal.SIGKILL
    assert history.path.stat().st_size > size
    assert notes(open_history(state, problems.append)) == ["kept"]
    assert problems == []


@pytest.mark.parametrize("is_damaged", [False, True])
def test_treetops_that_start_together_share_one_file(state, problems, is_damaged):
    if is_damaged:
        state.mkdir()
        HistoryFolder(state).database.write_text("rubbish" * 100)

    def start_and_write(name):
        with open_history(state, problems.append).writing() as connection:
            connection.execute("create table if not exists notes (text)")
            connection.execute("insert into notes values (?)", [name])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(start_and_write, "abcdef"))
    assert sorted(notes(open_history(state, problems.append))) == list("abcdef")
    expected = 1 if is_damaged else 0
    assert len(HistoryFolder(state).set_aside_databases()) == expected
    assert len(problems) == expected


def test_each_damaged_file_is_kept_under_a_name_of_its_own(state, history, problems):
    for content in ("first" * 100, "second" * 100):
        history.path.write_text(content)
        assert open_history(state, problems.append) is not None
    kept = HistoryFolder(state).set_aside_databases()
    assert [path.read_text() for path in kept] == ["first" * 100, "second" * 100]
    assert "set aside as history.damaged-2.sqlite" in problems[1].message


def test_a_write_ahead_log_is_set_aside_with_its_database(state, history):
    (state / "history.sqlite-wal").write_text("log")
    HistoryFolder(state).set_aside()
    assert (state / "history.damaged-1.sqlite-wal").read_text() == "log"


def test_the_database_of_another_program_is_set_aside(state, problems):
    state.mkdir()
    run_sql(HistoryFolder(state).database, "create table theirs (x)")
    assert open_history(state, problems.append) is not None
    assert run_sql(state / "history.damaged-1.sqlite", "select * from theirs") == []


def test_damage_found_in_mid_read_sets_the_file_aside(state, history, problems):
    damaged = history.path.read_bytes()[:-4096] + b"\xff" * 4096
    history.path.write_bytes(damaged)
    for _ in range(2):
        with pytest.raises(HistoryUnavailable):
            notes(history)
    assert "deleted logs may be missing" in only_message(problems)
    assert (state / "history.damaged-1.sqlite").read_bytes() == damaged


def test_text_that_is_damaged_sets_the_file_aside(state, history, problems):
    run_sql(history.path, "update notes set text = cast(x'ff' as text)")
    with pytest.raises(HistoryUnavailable):
        notes(history)
    assert "set aside" in only_message(problems)


@pytest.mark.parametrize("block", ["reading", "writing", "decoding"])
def test_a_damaged_blob_sets_the_file_aside(history, problems, block):
    with pytest.raises(HistoryUnavailable), getattr(history, block)():
        zlib.decompress(b"rubbish")
    assert "set aside" in only_message(problems)
    assert not history.path.exists()


def test_late_news_of_damage_spares_the_file_that_took_its_place(state, history, problems):
    HistoryFolder(state).set_aside()
    open_history(state, problems.append)
    with pytest.raises(HistoryUnavailable), history.decoding():
        zlib.decompress(b"rubbish")
    assert history.path.exists()


def test_a_newer_format_is_left_untouched(state, history, problems):
    run_sql(history.path, f"pragma user_version = {file_format.FORMAT_VERSION + 1}")
    before = history.path.read_bytes()
    assert open_history(state, problems.append) is None
    assert "a newer treetop" in only_message(problems)
    with pytest.raises(HistoryUnavailable):
        add_note(history, "from a treetop that was running already")
    assert history.path.read_bytes() == before


def test_an_older_format_is_migrated_whole_or_not_at_all(state, history, problems, monkeypatch):
    first = file_format.FORMAT_VERSION
    for module in (file, file_format):
        monkeypatch.setattr(module, "FORMAT_VERSION", first + 2)
    steps = {
        first: lambda connection: connection.execute("update notes set text = text || '!'"),
        first + 1: lambda connection: connection.execute("drop table missing"),
    }
    monkeypatch.setattr(file_format, "MIGRATIONS", steps)
    assert open_history(state, problems.append) is None

    steps[first + 1] = lambda connection: connection.execute("update notes set text = upper(text)")
    assert notes(open_history(state, problems.append)) == ["KEPT!"]


def test_a_full_disk_leaves_the_history_readable(history, problems):
    def write_with_no_room():
        with history.writing() as connection:
            connection.execute("pragma max_page_count = 1")
            add_note(history, "x" * 100_000)

    with pytest.raises(HistoryUnavailable):
        write_with_no_room()
    assert "disk is full" in only_message(problems)
    assert notes(history) == ["kept"]


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write anywhere")
def test_a_read_only_history_is_still_read(state, history, problems):
    history.path.chmod(0o400)
    state.chmod(0o500)
    reopened = open_history(state, problems.append)
    with pytest.raises(HistoryUnavailable):
        add_note(reopened, "refused")
    assert notes(reopened) == ["kept"]
    state.chmod(0o700)


def test_a_state_folder_that_cannot_be_made_is_named(state, problems):
    state.touch()
    assert open_history(state / "treetop", problems.append) is None
    assert "Not a directory" in only_message(problems)
    assert "deleted logs may be missing" in only_message(problems)


@pytest.mark.usefixtures("impatient")
def test_a_locked_file_is_reported_once_and_tried_again_later(history, problems, monkeypatch):
    monkeypatch.setattr(file, "_RETRY_AFTER_S", 0)
    with closing(sqlite3.connect(history.path)) as other:
        other.execute("begin exclusive")
        for _ in range(2):
            with pytest.raises(HistoryUnavailable):
                notes(history)
    assert "locked" in only_message(problems)
    assert notes(history) == ["kept"]


@pytest.mark.usefixtures("impatient")
def test_deleting_waits_for_a_transaction(state, history):
    with history.reading(), pytest.raises(TimeoutError):
        HistoryFolder(state).delete()
    assert notes(history) == ["kept"]


def test_a_running_treetop_does_not_bring_back_what_was_forgotten(state, history, problems):
    HistoryFolder(state).delete()
    with pytest.raises(HistoryUnavailable):
        add_note(history, "old")
    assert not history.path.exists()

    open_history(state, problems.append)
    with pytest.raises(HistoryUnavailable):
        notes(history)
    assert "replaced" in problems[-1].message
