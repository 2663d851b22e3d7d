"""Which tables a store has, and the rows of its table of sessions."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from treetop.api.sqlite import Store

# The store also holds accounts and credentials, which must never be read.
READABLE = (
    "event",
    "event_sequence",
    "message",
    "part",
    "project",
    "session",
    "session_message",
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


class Layout(NamedTuple):
    """The tables and columns to read, which differ between versions of OpenCode."""

    is_version_2: bool
    has_events: bool
    session_query: str
    session_columns: dict[str, str]
    """For each table that grows as sessions do, its column that names the session."""

    @classmethod
    def of(cls, store: Store) -> "Layout | None":
        """Return a store's layout, or None if OpenCode has not made its tables yet."""
        listed = store.rows("select name from sqlite_master where type = 'table'")
        tables = {row["name"] for row in listed}
        if not tables:
            return None
        # Version 2 copies the old rows into its own tables, so only one generation may be read.
        is_version_2 = "session_v2" in tables and bool(
            store.rows("select 1 from session_message limit 1")
        )
        table = "session_v2" if is_version_2 else "session"
        has_events = "event" in tables and not is_version_2
        session_columns = {table: "id"}
        if is_version_2:
            session_columns |= {"session_message": "session_id"}
        else:
            session_columns |= {"message": "session_id", "part": "session_id"}
        if has_events:
            session_columns |= {"event": "aggregate_id"}
        return cls(
            is_version_2=is_version_2,
            has_events=has_events,
            session_columns=session_columns,
            session_query=_session_query(store, table, tables),
        )

    def sessions(self, store: Store) -> list[SessionRow]:
        """Return every session."""
        return [SessionRow(*row) for row in store.rows(self.session_query)]

    def sessions_where(self, store: Store, column: str, ids: Iterable[str]) -> list[SessionRow]:
        """Return the sessions whose `id` or `parent_id` is one of these. Both have an index."""
        query = f"{self.session_query} where {column} in (select value from json_each(?))"
        return [SessionRow(*row) for row in store.rows(query, [json.dumps(list(ids))])]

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
        elif name in columns:
            selected.append(name)
        else:
            selected.append(f"null as {name}")
    return f"select {', '.join(selected)} from {table}"
