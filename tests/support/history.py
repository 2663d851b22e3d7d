"""Looks at the history of the test's home folder."""

import sqlite3
from contextlib import closing

import platformdirs

from tests.support.cli import as_json
from treetop.history.folder import HistoryFolder

ALL = ("--since", "all")


def history_path():
    return HistoryFolder(platformdirs.user_state_path("treetop")).database


def totals(*flags):
    """The totals of a report on all time."""
    return as_json("report", *ALL, *flags)["totals"]


def run_sql(statement, *parameters):
    with closing(sqlite3.connect(history_path(), isolation_level=None)) as connection:
        return connection.execute(statement, parameters).fetchall()


def set_format(version):
    run_sql(f"pragma user_version = {version}")
