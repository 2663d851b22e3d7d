"""Marks a database as treetop's history, and brings it from an older format to today's."""

import sqlite3
import time
from collections.abc import Callable

from treetop.history.schema import FORMAT_VERSION, SCHEMA

APPLICATION_ID = int.from_bytes(b"TTOP")
MIGRATIONS: dict[int, Callable[[sqlite3.Connection], None]] = {}
"""For each older format, the step that turns it into the next. All steps share one transaction."""


class Damaged(Exception):
    """The file's content is not what treetop wrote."""


class Unusable(Exception):
    """The file is sound, but this process must leave it alone."""


def format_of(connection: sqlite3.Connection) -> int:
    """Return the file's format version, which is 0 for an empty file."""
    (application,) = connection.execute("pragma application_id").fetchone()
    (version,) = connection.execute("pragma user_version").fetchone()
    if application == APPLICATION_ID and version > FORMAT_VERSION:
        raise Unusable(
            f"a newer treetop wrote it in format {version}, and this one reads format "
            f"{FORMAT_VERSION}. It is left as it is"
        )
    if application == APPLICATION_ID and version > 0:
        return int(version)
    if connection.execute("select 1 from sqlite_master").fetchone():
        raise Damaged("it is not marked as treetop's")
    return 0


def upgrade(connection: sqlite3.Connection) -> None:
    """Create or migrate the tables. Another treetop may have done so while this one waited."""
    version = format_of(connection)
    if version == 0:
        for statement in SCHEMA:
            connection.execute(statement)
        connection.execute("create table created (at_ns integer not null)")
        connection.execute("insert into created values (?)", [time.time_ns()])
        connection.execute(f"pragma application_id = {APPLICATION_ID}")
    else:
        for older in range(version, FORMAT_VERSION):
            try:
                MIGRATIONS[older](connection)
            except sqlite3.OperationalError as error:
                # A fault in a step must not pass for damage, and have a sound file set aside.
                raise Unusable(f"it cannot be upgraded from format {older}: {error}") from error
    connection.execute(f"pragma user_version = {FORMAT_VERSION}")


def created_ns(connection: sqlite3.Connection) -> int:
    """Return what tells this history from one that replaces it. Inode numbers are used again."""
    row = connection.execute("select at_ns from created").fetchone()
    if row is None:
        raise Damaged("it does not say when it was created")
    return int(row[0])
