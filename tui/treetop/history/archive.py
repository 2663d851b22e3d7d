"""Reads and writes the rows of the history."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from sqlite3 import Connection
from typing import Any

import msgspec

from treetop.history.checksums import checked, with_checksum
from treetop.history.file import HistoryFile, HistoryUnavailable
from treetop.history.records import Record, Source, StoredBatch, unpack

MAX_RESULT_BYTES = 32 * 2**20
# This is about what a result's key takes in the table and in its index.
_BYTES_PER_RESULT = 64
# Old versions of SQLite take fewer than 1,000 parameters.
_KEYS_PER_QUERY = 500
_decode_record = msgspec.msgpack.Decoder(Record).decode


class Outdated(Exception):
    """Another treetop has replaced a source's row since this one listed it."""


class Archive:
    """The stored sources of one kind, named or usual, and the results.

    It owns the writes that wait for `commit`. Without a file it is empty and keeps nothing. A
    failure to read raises `HistoryUnavailable`, while a failure to write only loses what was to be
    written. One thread calls it.
    """

    def __init__(self, file: HistoryFile | None, *, is_named: bool) -> None:
        self.file = file
        self.is_named = is_named
        self._sources_to_save: list[Source] = []
        self._rows_to_delete: list[int] = []
        self._results_to_save: dict[bytes, bytes] = {}

    def at_one_moment(self) -> AbstractContextManager[object]:
        """Have the reads inside share one transaction. Writers wait for it, so keep it short."""
        return nullcontext() if self.file is None else self.file.reading()

    def decoding(self) -> AbstractContextManager[None]:
        """Wrap the decoding of stored bytes, so that damage sets the file aside."""
        return nullcontext() if self.file is None else self.file.decoding()

    def sources(self, *, of_stores: bool | None = None) -> dict[str, Source]:
        """Return the stored sources by name, without their ids and events.

        `of_stores` chooses either the trees of stores or those of logs.
        """
        query = "select id, name, provider, modified_at, record from sources where is_named = ?"
        if of_stores is not None:
            # Only the name of a store's tree has a zero byte.
            query += " and instr(name, x'00')" if of_stores else " and not instr(name, x'00')"
        sources = {}
        with self.at_one_moment():
            for row, encoded, provider, modified_at, stored in self._select(query, self.is_named):
                record = _decode_record(checked(stored, encoded, provider, modified_at))
                name = os.fsdecode(encoded)
                sources[name] = Source(name, provider, modified_at, record, row)
        return sources

    def rows(self) -> set[int]:
        """Return the id of every stored source."""
        query = "select id from sources where is_named = ?"
        return {row for (row,) in self._select(query, self.is_named)}

    def ids(self, after_row: int = 0) -> Iterator[tuple[int, bytes]]:
        """Yield the row and the packed id hashes of each source that was stored after that one."""
        if self.file is not None:
            query = "select id, ids from sources where is_named = ? and id > ?"
            with self.file.reading() as connection:
                for row, stored in connection.execute(query, (self.is_named, after_row)):
                    yield row, checked(stored)

    def batches(self, source: Source) -> list[StoredBatch]:
        """Return a source's events, as new objects each time. Raises `Outdated`."""
        if source.events is not None:
            return unpack(source.events)
        found = self._select("select events from sources where id = ?", source.row)
        if not found:
            raise Outdated(source.name)
        with self.decoding():
            return unpack(found[0][0])

    def result(self, key: bytes) -> bytes | None:
        """Return one result, or None if it is not kept."""
        return self.results([key]).get(key)

    def results(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        """Return those of these results that are kept."""
        found: dict[bytes, bytes] = {}
        wanted = list(keys)
        with self.at_one_moment():
            for start in range(0, len(wanted), _KEYS_PER_QUERY):
                some = wanted[start : start + _KEYS_PER_QUERY]
                query = f"select key, value from results where key in ({','.join('?' * len(some))})"
                for key, stored in self._select(query, *some):
                    found[key] = checked(stored, key)
        return found

    def save(self, source: Source) -> None:
        """Have the next `commit` store a source, in place of the one with its name."""
        self._sources_to_save.append(source)

    def delete(self, source: Source) -> None:
        """Have the next `commit` remove a stored source, and not store one that is waiting."""
        if source in self._sources_to_save:
            self._sources_to_save.remove(source)
        if source.row is not None:
            self._rows_to_delete.append(source.row)

    def save_result(self, key: bytes, value: bytes) -> None:
        """Have the next `commit` keep a result."""
        self._results_to_save[key] = with_checksum(value, key)

    def commit(self) -> None:
        """Write all that is waiting in one transaction."""
        if self._sources_to_save or self._rows_to_delete or self._results_to_save:
            with suppress(HistoryUnavailable):
                self._write()
        self._sources_to_save = []
        self._rows_to_delete = []
        self._results_to_save = {}

    def _select(self, query: str, *parameters: object) -> list[Any]:
        if self.file is None:
            return []
        with self.file.reading() as connection:
            return connection.execute(query, parameters).fetchall()

    def _write(self) -> None:
        if self.file is None:
            return
        with self.file.writing() as connection:
            for row in self._rows_to_delete:
                connection.execute("delete from sources where id = ?", (row,))
            rows = [self._insert(connection, source) for source in self._sources_to_save]
            if self._results_to_save:
                query = "insert or replace into results values (?, ?)"
                connection.executemany(query, self._results_to_save.items())
                _drop_oldest_results(connection)
        for source, new_row in zip(self._sources_to_save, rows, strict=True):
            source.row = new_row

    def _insert(self, connection: Connection, source: Source) -> int | None:
        name = os.fsencode(source.name)
        record = msgspec.msgpack.encode(source.record)
        values = (
            name,
            self.is_named,
            source.provider,
            source.modified_at,
            with_checksum(record, name, source.provider, float(source.modified_at)),
            with_checksum(source.ids or b""),
            source.events,
        )
        query = "insert or replace into sources values (null, ?, ?, ?, ?, ?, ?, ?)"
        return connection.execute(query, values).lastrowid


def _drop_oldest_results(connection: Connection) -> None:
    """Halve the results until they fit. Those that are still wanted get worked out again."""
    while True:
        query = "select count(*), total(length(value)) from results"
        count, size = connection.execute(query).fetchone()
        if size + count * _BYTES_PER_RESULT <= MAX_RESULT_BYTES:
            return
        oldest = "select rowid from results order by rowid limit ?"
        connection.execute(f"delete from results where rowid in ({oldest})", (count // 2 + 1,))
