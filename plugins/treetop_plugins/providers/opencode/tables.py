"""Which tables a store has, and the rows of its table of sessions."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from treetop.api.sqlite import Store, has_columns, where_in

# The store also holds accounts and credentials, which must never be read.
READABLE = (
    "event",
    "event_sequence",
    "message",
    "part",
    "project",
    "session",
    "session_message",
    "session_part",
    "session_v2",
)


class SessionRow(NamedTuple):
    """A row of `session` or `session_v2`. Times are epoch milliseconds."""

    id: str
    parent_id: str | None
    title: str | None
    agent: str | None
    directory: str | None
    version: str | None
    time_created: float
    time_updated: float | None
    seq: int | None
    """From `event_sequence`: a number that grows with each change to a message or a part."""
    repository: str | None
    """From `project`: the main checkout of the repository that the directory belongs to."""
    is_version_2: bool
    # Only version 2 has these, apart from the sums, which are not needed for version 1.
    time_busy: float | None
    time_idle: float | None
    idle_outcome: str | None
    fork_session_id: str | None
    cost: float | None
    tokens_input: int | None
    tokens_output: int | None
    tokens_reasoning: int | None
    tokens_cache_read: int | None
    tokens_cache_write: int | None

    def token_counts(self) -> list[int]:
        """Return the sums of the session's own tokens."""
        return [
            self.tokens_input or 0,
            self.tokens_output or 0,
            self.tokens_reasoning or 0,
            self.tokens_cache_read or 0,
            self.tokens_cache_write or 0,
        ]


class Layout(NamedTuple):
    """The tables and columns to read. A store that was upgraded has those of both versions."""

    has_version_1: bool
    has_events: bool
    has_session_parts: bool
    session_queries: list[str]
    """One for each table of sessions, the older first."""
    session_columns: dict[str, str]
    """For each table that grows as sessions do, its column that names the session."""
    skip: Callable[[str, Exception], None]
    """Lists a broken row under problems."""

    @classmethod
    def of(cls, store: Store, skip: Callable[[str, Exception], None]) -> "Layout | None":
        """Return a store's layout, or None if OpenCode has not made its tables yet."""
        listed = store.rows("select name from sqlite_master where type = 'table'")
        tables = {row["name"] for row in listed}
        if not tables:
            return None
        has_version_1 = "session_v2" not in tables or {"session", "message", "part"} <= tables
        has_events = has_version_1 and "event" in tables
        session_columns: dict[str, str] = {}
        session_queries = []
        if has_version_1:
            session_columns |= {"session": "id", "message": "session_id", "part": "session_id"}
            session_queries.append(_session_query(store, "session", tables))
        if "session_v2" in tables:
            session_columns |= {"session_v2": "id", "session_message": "session_id"}
            session_queries.append(_session_query(store, "session_v2", tables))
        if has_events:
            session_columns |= {"event": "aggregate_id"}
        return cls(
            has_version_1=has_version_1,
            has_events=has_events,
            has_session_parts="session_part" in tables,
            session_queries=session_queries,
            session_columns=session_columns,
            skip=skip,
        )

    def sessions(self, store: Store) -> list[SessionRow]:
        """Return every session."""
        return self._select(store, "", [])

    def sessions_where(self, store: Store, column: str, ids: Iterable[str]) -> list[SessionRow]:
        """Return the sessions whose `id` or `parent_id` is one of these. Both have an index."""
        return self._select(store, *where_in(column, ids))

    def _select(self, store: Store, condition: str, parameters: list[str]) -> list[SessionRow]:
        """A session that is in both tables has its newer row, and the later time of the two."""
        found: dict[str, SessionRow] = {}
        for query in self.session_queries:
            for values in store.rows(f"{query} {condition}", parameters):
                try:
                    row = msgspec.convert(tuple(values), SessionRow, strict=False)
                except msgspec.ValidationError as error:
                    self.skip(f"session {values['id']}", error)
                    continue
                older = found.get(row.id)
                if older is not None and (older.time_updated or 0) > (row.time_updated or 0):
                    row = row._replace(time_updated=older.time_updated)
                found[row.id] = row
        return list(found.values())

    def whole_trees(self, store: Store, rows: list[SessionRow]) -> list[SessionRow]:
        """Return these sessions, with all others that are in the same trees."""
        found: dict[str, SessionRow] = {}
        while rows:
            found.update((row.id, row) for row in rows)
            parent_ids = [row.parent_id for row in rows if row.parent_id]
            parents = self.sessions_where(store, "id", parent_ids)
            children = self.sessions_where(store, "parent_id", [row.id for row in rows])
            rows = [row for row in parents + children if row.id not in found]
        return list(found.values())


def has_sessions(path: Path) -> bool:
    """Return whether a file is a store of OpenCode's kind, in either version."""
    return any(has_columns(path, table, "parent_id") for table in ("session", "session_v2"))


def is_kilo_store(path: Path) -> bool:
    """Return whether a file is a store of Kilo, a fork that has also used OpenCode's file names."""
    if has_columns(path, "kilo_board"):
        return True
    # A store can be older than that table.
    is_in_its_folder = path.parent.name == "kilo" and path.name.startswith("opencode-")
    return (path.name.startswith("kilo-") or is_in_its_folder) and has_sessions(path)


def _session_query(store: Store, table: str, tables: set[str]) -> str:
    """Select the fields of `SessionRow`, with null for those that this version lacks."""
    columns = store.columns(table)
    has_projects = "project_id" in columns and "worktree" in store.columns("project")
    selected = []
    for name in SessionRow._fields:
        if name == "seq" and "event_sequence" in tables:
            selected.append(f"(select seq from event_sequence where aggregate_id = {table}.id)")
        elif name == "repository" and has_projects:
            # All folders that are in no repository share the project `global`.
            is_own = f"project.id = {table}.project_id and project.id != 'global'"
            selected.append(f"(select worktree from project where {is_own})")
        elif name == "is_version_2":
            selected.append(str(table == "session_v2"))
        elif name in columns:
            selected.append(name)
        else:
            selected.append(f"null as {name}")
    return f"select {', '.join(selected)} from {table}"
