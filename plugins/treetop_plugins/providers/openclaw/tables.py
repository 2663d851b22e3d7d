"""The queries on OpenClaw's store. Its times are epoch milliseconds.

An agent is a row of `session_nodes`, and is named by its session key. Each reset gives it a further
row of `session_windows`, with a transcript of its own. The transcript of a deleted agent moves to
`session_transcript_archives`.
"""

import sqlite3
from typing import NamedTuple

import zstandard

from treetop.api.sqlite import Store

# The store also holds credentials, which must never be read.
READABLE = (
    "session_nodes",
    "session_transcript_archives",
    "session_transcript_cold_archives",
    "session_windows",
    "transcript_events",
)

_WINDOWS = """
    select session_id, session_key, max(updated_at, coalesce(transcript_updated_at, 0)),
        (select max(seq) from transcript_events where session_id = session_windows.session_id)
    from session_windows order by created_at
"""
_NODE = """
    select node.spawned_by, node.label, node.fork_source_session_key, node.status,
        current.started_at, current.ended_at, node.updated_at,
        case when json_valid(entry_json) then json_extract(entry_json, '$.contextTokens') end
    from session_nodes as node
    left join session_windows as current on current.session_id = node.current_session_id
    where node.session_key = ?
"""
_EVENTS = "select * from transcript_events where session_id = ? and seq >= ? order by seq limit ?"
_PAGE_ROWS = 500


class Window(NamedTuple):
    """One transcript of an agent. Any write to it changes one of these fields."""

    id: str
    key: str
    updated_ms: float
    last_seq: int | None


class Archive(NamedTuple):
    """The transcript of a window that has been deleted."""

    id: str
    generation: str
    key: str


class Node(NamedTuple):
    """An agent. Its status and its times describe only its latest run."""

    parent_key: str | None
    label: str | None
    fork_source_key: str | None
    status: str | None
    started_ms: float | None
    ended_ms: float | None
    updated_ms: float
    context_window: object


def windows(store: Store) -> list[Window]:
    """Return every window, the oldest first."""
    return [Window(*row) for row in store.rows(_WINDOWS)]


def update_times(store: Store) -> dict[str, float]:
    """Return when each agent's row last changed. An index has that, so no large row is read."""
    return dict(map(tuple, store.rows("select session_key, updated_at from session_nodes")))


def parent_keys(store: Store) -> dict[str, str]:
    """Return the key of each subagent's parent."""
    query = "select session_key, spawned_by from session_nodes where spawned_by is not null"
    return dict(map(tuple, store.rows(query)))


def node(store: Store, key: str) -> Node | None:
    """Return an agent's row, or None if it has been deleted."""
    rows = store.rows(_NODE, [key])
    return Node(*rows[0]) if rows else None


def events(store: Store, window: Window, first_seq: int) -> list[sqlite3.Row]:
    """Return the next few hundred rows of a transcript."""
    return store.rows(_EVENTS, [window.id, first_seq, _PAGE_ROWS])


def event_json(row: sqlite3.Row) -> bytes:
    """Return a row's entry, which is compressed if it is long. Raise ValueError if it is broken."""
    if isinstance(row["event_json"], str):
        return row["event_json"].encode()
    return _decompress(dict(row).get("event_zstd"))


def archives(store: Store) -> list[Archive]:
    """Return every archive."""
    if not store.columns("session_transcript_archives"):
        return []
    query = "select session_id, generation, session_key from session_transcript_archives"
    return [Archive(*row) for row in store.rows(query)]


def archived_ms(store: Store, archive: Archive) -> float:
    """Return when an archive was made."""
    rows = _archive_rows(store, archive, "created_at")
    return float(rows[0][0]) if rows else 0.0


def archived_lines(store: Store, archive: Archive) -> list[bytes]:
    """Return the entries of an archive. Raise ValueError if it is broken."""
    for encoding, blob in _archive_rows(store, archive, "encoding, cast(archive_blob as blob)"):
        text: bytes = _decompress(blob) if encoding == "zstd" else blob
        return [line for line in text.splitlines() if line.strip()]
    return []


def is_in_cold_storage(store: Store, window: Window) -> bool:
    """Return whether OpenClaw has moved a window's transcript away, because it was long unused."""
    table = "session_transcript_cold_archives"
    if not store.columns(table):
        return False
    return bool(store.rows(f"select 1 from {table} where session_id = ?", [window.id]))


def _archive_rows(store: Store, archive: Archive, columns: str) -> list[sqlite3.Row]:
    query = f"select {columns} from session_transcript_archives"
    query += " where session_id = ? and generation = ?"
    return store.rows(query, [archive.id, archive.generation])


def _decompress(data: object) -> bytes:
    if not isinstance(data, bytes):
        raise ValueError("it is empty")
    try:
        return zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read()
    except zstandard.ZstdError as error:
        raise ValueError("it is no Zstandard frame") from error
