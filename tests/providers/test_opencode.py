import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.cli import eventually, snapshot
from tests.support.events import settle
from tests.support.truth import RECORDINGS, assert_exact, copy_of, true_agents
from treetop.api import EventLog
from treetop.api.sqlite import StoreError
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop_plugins.providers.opencode.poller import OpenCodePoller

TRUTH = true_agents(RECORDINGS / "opencode/fanout")
OUTPUT = sum(agent["output"] for agent in TRUTH)


@pytest.fixture
def store(tmp_path):
    return next(copy_of("opencode/fanout", tmp_path / "logs").rglob("opencode.db"))


@pytest.fixture
def writer(store):
    with closing(sqlite3.connect(store, timeout=0, isolation_level=None)) as connection:
        connection.execute("pragma journal_mode = wal")
        yield connection


def add_response(writer, output):
    session, at = writer.execute("select session_id, max(time_updated) + 1000 from part").fetchone()
    message = {
        "role": "assistant",
        "time": {"created": at, "completed": at + 900},
        "finish": "stop",
    }
    finish = {"type": "step-finish", "reason": "stop", "tokens": {"input": 5, "output": output}}
    writer.execute(
        "insert into message values ('msg_new', ?, ?, ?, ?)", (session, at, at, json.dumps(message))
    )
    writer.execute(
        "insert into part values ('prt_new', 'msg_new', ?, ?, ?, ?)",
        (session, at, at, json.dumps(finish)),
    )
    writer.execute("update event_sequence set seq = seq + 1 where aggregate_id = ?", (session,))


def test_it_follows_a_live_wal_and_never_blocks_the_writer(store, writer):
    monitor = Runtime(Config()).monitor([store])
    eventually(lambda: settle(monitor).totals().output == OUTPUT)
    add_response(writer, 777)
    eventually(lambda: settle(monitor).totals().output == OUTPUT + 777)
    eventually(lambda: writer.execute("pragma wal_checkpoint(truncate)").fetchone()[0] == 0)
    monitor.stop()


def test_a_locked_store_is_named_and_read_once_it_is_free(store):
    with closing(sqlite3.connect(store, isolation_level=None)) as other:
        other.execute("begin exclusive")
        monitor = Runtime(Config()).monitor([store])
        assert "locked" in eventually(lambda: settle(monitor).problems)[0].message
    eventually(lambda: settle(monitor).totals().output == OUTPUT and not monitor.view.problems)
    monitor.stop()


def apply_event(writer, kind, data):
    """Write the row of which one of OpenCode's events is a copy."""
    change = json.loads(data)
    session = change["sessionID"]
    if kind == "message.updated.1":
        message = change["info"]
        at = message["time"]["created"]
        row = [
            message["id"],
            session,
            at,
            message["time"].get("completed", at),
            json.dumps(message),
        ]
        insert = "insert into message values (?, ?, ?, ?, ?)"
    else:
        part = change["part"]
        at = change["time"]
        row = [part["id"], part["messageID"], session, at, at, json.dumps(part)]
        insert = "insert into part values (?, ?, ?, ?, ?, ?)"
    update = "update set data = excluded.data, time_updated = excluded.time_updated"
    writer.execute(f"{insert} on conflict (id) do {update}", row)
    writer.execute("update event_sequence set seq = seq + 1 where aggregate_id = ?", [session])


def test_following_each_write_gives_the_same_as_reading_once(store, writer, log):
    history = writer.execute(
        "select type, data from event where type like 'message%updated.1' order by rowid"
    ).fetchall()
    writer.executescript("pragma synchronous = off; delete from message; delete from part")
    with closing(OpenCodePoller(store, since=None)) as poller:
        for kind, data in history:
            apply_event(writer, kind, data)
            EventLog(log, global_ids=True).write(*poller.poll())
    followed = snapshot(log)
    assert_exact(followed, TRUTH)
    read_once = snapshot(store)
    assert followed["totals"] == read_once["totals"]
    assert states(followed) == states(read_once)


def states(seen):
    return {agent["id"]: agent["state"] for agent in seen["agents"]}


def test_credentials_cannot_be_read(store):
    with (
        closing(OpenCodePoller(store, since=None)) as poller,
        pytest.raises(StoreError, match="prohibited"),
    ):
        poller.store.rows("select value from credential")


def test_a_store_with_a_wal_opens_in_a_read_only_folder(store, writer, tmp_path, unprivileged):
    add_response(writer, 777)
    folder = tmp_path / "read-only"
    folder.mkdir()
    for name in ("opencode.db", "opencode.db-wal"):
        shutil.copyfile(store.with_name(name), folder / name)
        (folder / name).chmod(0o400)
    folder.chmod(0o500)
    assert unprivileged(folder)["totals"]["output"] == OUTPUT + 777
    assert len(list(folder.iterdir())) == 2


def test_a_broken_row_is_named_and_the_rest_is_read(store, writer):
    writer.execute(
        "insert into part select 'prt_bad', message_id, session_id, 1, 1, '{' from part limit 1"
    )
    seen = snapshot(store)
    assert "prt_bad" in seen["problems"][0]["message"]
    assert_exact(seen | {"problems": []}, TRUTH)


def test_a_file_that_is_no_database_is_named(store):
    store.write_bytes(b"not a database" * 100)
    assert "not a database" in snapshot(store)["problems"][0]["message"]
