"""Typed rows of a store, and the choice of whole trees."""

import sqlite3
from contextlib import closing

import pytest
from msgspec import Struct

from treetop.api.sqlite import SqlitePoller, where_in, whole_trees


class Row(Struct):
    id: int
    tokens: int = 0
    is_cut: bool = False
    added_later: str | None = None


class RowPoller(SqlitePoller):
    name = "rows"
    tables = ("calls", "absent")

    def read(self):
        return []


def test_select_fills_in_defaults_and_lists_a_row_that_does_not_fit(tmp_path):
    path = tmp_path / "store.db"
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript("""
            create table calls (id, tokens, is_cut, other);
            insert into calls values (1, 5, 0, 0), (2, 7, 1, 0), (3, 'x', 0, 0), (4, null, 0, 0);
        """)
    with closing(RowPoller(path)) as poller:
        assert list(poller.poll()) == []
        assert poller.select(Row, "calls", "where id > ?", [1]) == [Row(2, 7, True), Row(4)]
        assert poller.select(Row, "calls", *where_in("id", range(4, 300_000))) == [Row(4)]
        assert poller.select(Row, "calls", *where_in("id", [])) == []
        assert poller.select(Row, "absent") == []
        [problem] = poller.poll()
    assert problem.message.startswith("skipped calls 3: Expected `int`")


@pytest.mark.parametrize("error", [ValueError, RecursionError])
def test_skipping_lists_a_broken_row_and_goes_on(tmp_path, error):
    poller = RowPoller(tmp_path / "store.db")
    with poller.skipping("calls 3"):
        raise error("it is broken")
    assert [problem.message for problem in poller.poll()] == ["skipped calls 3: it is broken"]


def test_skipping_does_not_hide_a_bug(tmp_path):
    with pytest.raises(KeyError), RowPoller(tmp_path / "store.db").skipping("calls 3"):
        raise KeyError("tokens")


def test_whole_trees_reach_up_and_down():
    parents = {"a": None, "b": "a", "c": "b", "d": "a", "other": None}
    assert whole_trees(parents, ["b", "unknown"]) == {"a", "b", "c", "d"}


def test_whole_trees_hold_together_without_a_root():
    parents = {"a": "deleted", "b": "deleted", "x": "y", "y": "x", "z": "y"}
    assert whole_trees(parents, ["a"]) == {"a", "b"}
    assert whole_trees(parents, ["z"]) == {"x", "y", "z"}
