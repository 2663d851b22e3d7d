"""How the OpenCode poller finds what a write has changed, in a store with many sessions."""

import json
import sqlite3
from contextlib import closing
from math import inf

import pytest

from treetop.api import Agent, Call
from treetop.api.sqlite import SweepSchedule
from treetop_plugins.providers.opencode.poller import OpenCodePoller

SCHEMA = """
    pragma journal_mode = wal;
    pragma synchronous = off;
    create table session (
        id text primary key, parent_id, title, agent, time_created, time_updated
    );
    create table message (id text primary key, session_id, time_created, time_updated, data);
    create table part (
        id text primary key, message_id, session_id, time_created, time_updated, data
    );
    create table event_sequence (aggregate_id text primary key, seq);
    create index session_parent on session (parent_id);
    create index message_session on message (session_id);
    create index part_session on part (session_id);
"""
OLD_MS = 1_700_000_000_000
NOW_MS = 1_800_000_000_000
YESTERDAY_S = NOW_MS / 1000 - 86_400


class OpenCodeWriter:
    """Makes a store with a number of old sessions, `ses_0` being the oldest, and writes to it."""

    def __init__(self, path, old_sessions):
        self.path = path
        self.db = sqlite3.connect(path, isolation_level=None)
        self.db.executescript(SCHEMA)
        self.db.execute("begin")
        for number in range(old_sessions):
            self.add_session(f"ses_{number}", OLD_MS + number)
            self.add_response(f"ses_{number}", f"old_{number}", OLD_MS + number)
        self.db.execute("commit")

    def close(self):
        self.db.close()

    def add_session(self, session, at, parent=None):
        row = [session, parent, at, at]
        self.db.execute("insert into session values (?, ?, '', 'build', ?, ?)", row)
        self.db.execute("insert into event_sequence values (?, 0)", [session])

    def add_response(self, session, name, at):
        self.put_message(session, name, at, completed=at + 900)
        self.add_part(session, name, at, type="step-finish", tokens={"input": 5, "output": 7})

    def put_message(self, session, name, at, completed=None, error=None):
        time = {"created": at, "completed": completed}
        data = json.dumps({"role": "assistant", "time": time, "error": error})
        self.db.execute(
            "insert into message values (?, ?, ?, ?, ?)"
            " on conflict (id) do update set data = excluded.data",
            [name, session, at, at, data],
        )
        self._touch(session, at)

    def add_part(self, session, message, at, **part):
        row = [f"part_of_{message}", message, session, at, at, json.dumps(part)]
        self.db.execute("insert into part values (?, ?, ?, ?, ?, ?)", row)
        self._touch(session, at)

    def _touch(self, session, at):
        self.db.execute("update event_sequence set seq = seq + 1 where aggregate_id = ?", [session])
        self.db.execute("update session set time_updated = ? where id = ?", [at, session])


@pytest.fixture(autouse=True)
def no_timed_sweeps(monkeypatch):
    monkeypatch.setattr(SweepSchedule, "interval_s", inf)


@pytest.fixture
def writer(tmp_path):
    with closing(OpenCodeWriter(tmp_path / "opencode.db", old_sessions=300)) as writer:
        yield writer


@pytest.fixture
def poller(writer):
    """A poller that has read all the old sessions."""
    with closing(OpenCodePoller(writer.path, since=None)) as poller:
        assert len(call_ids(poller)) == 300
        yield poller


def call_ids(poller):
    return sorted(event.id for event in poller.poll() if isinstance(event, Call))


def agents(poller):
    return {event.id: event for event in poller.poll() if isinstance(event, Agent)}


def steps_for_one_write(path, old_sessions, since, monkeypatch):
    """Count the instructions that SQLite runs for the poller after one new response."""
    steps = []
    connect = sqlite3.connect

    def counting_connect(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: steps.append(1), 1)
        return connection

    with closing(OpenCodeWriter(path, old_sessions)) as writer, monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", counting_connect)
        with closing(OpenCodePoller(path, since)) as poller:
            call_ids(poller)
            steps.clear()
            writer.add_response("ses_0", "new", NOW_MS)
            assert "new/0" in call_ids(poller)
    return len(steps)


@pytest.mark.parametrize("since", [None, YESTERDAY_S])
def test_the_work_for_a_write_does_not_grow_with_old_sessions(since, tmp_path, monkeypatch):
    few = steps_for_one_write(tmp_path / "few.db", 150, since, monkeypatch)
    many = steps_for_one_write(tmp_path / "many.db", 1500, since, monkeypatch)
    assert 0 < many < few * 1.2


def test_a_message_that_is_updated_in_place_is_followed(writer, poller):
    writer.put_message("ses_0", "new", NOW_MS)
    assert agents(poller)["ses_0"].state == "running"
    writer.put_message("ses_0", "new", NOW_MS, completed=NOW_MS + 900)
    assert agents(poller)["ses_0"].state == "waiting"


def test_rows_that_reuse_the_rowids_of_deleted_ones_are_found(writer, poller):
    for table in ("message", "part"):
        writer.db.execute(f"delete from {table} where session_id in ('ses_298', 'ses_299')")
    writer.add_response("ses_0", "new", NOW_MS)
    assert call_ids(poller) == ["new/0"]


def test_a_sweep_finds_a_change_that_added_no_row(writer, poller, monkeypatch):
    writer.db.execute("update session set agent = 'plan' where id = 'ses_0'")
    assert agents(poller) == {}
    monkeypatch.setattr(SweepSchedule, "interval_s", 0)
    assert agents(poller)["ses_0"].label == "plan"
    assert not poller.has_changed()


def test_rows_that_a_failed_read_passed_are_read_again(writer, poller):
    writer.add_response("ses_0", "new", NOW_MS)
    writer.db.execute("alter table part rename column data to hidden")
    assert "cannot be read for now" in next(poller.poll()).message
    writer.db.execute("alter table part rename column hidden to data")
    assert call_ids(poller) == ["new/0"]


def test_an_old_tree_that_is_taken_up_again_is_read_whole(writer):
    writer.db.execute("update session set parent_id = 'ses_0' where id in ('ses_1', 'ses_2')")
    writer.db.execute("update session set parent_id = 'ses_2' where id = 'ses_3'")
    with closing(OpenCodePoller(writer.path, since=YESTERDAY_S)) as poller:
        assert call_ids(poller) == []
        writer.add_response("ses_1", "new", NOW_MS)
        assert call_ids(poller) == ["new/0", "old_0/0", "old_1/0", "old_2/0", "old_3/0"]


def test_a_new_subagent_is_found(writer, poller):
    writer.add_session("ses_child", NOW_MS, parent="ses_0")
    assert agents(poller) == {}
    writer.add_response("ses_child", "new", NOW_MS)
    assert agents(poller)["ses_child"].parent == "ses_0"


def test_a_call_that_never_got_its_usage_keeps_its_agent_a_lower_bound(writer, poller):
    aborted = {"name": "MessageAbortedError"}
    writer.put_message("ses_0", "aborted", NOW_MS, completed=NOW_MS + 900, error=aborted)
    writer.add_part("ses_0", "aborted", NOW_MS, type="tool", tool="task")
    assert agents(poller)["ses_0"].partial
    for later_ms in (10_000, 20_000):
        writer.add_response("ses_0", f"later_{later_ms}", NOW_MS + later_ms)
        assert agents(poller)["ses_0"].partial
