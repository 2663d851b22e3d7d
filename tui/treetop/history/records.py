"""What the history keeps about one source, and how its events are packed."""

from _blake2 import blake2b  # `hashlib` gives the same function, but only after loading OpenSSL.
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from treetop.api import Agent, Call, Event, Problem, Tool
from treetop.history.id_hashes import hash_ids
from treetop.ingest.batch import Batch
from treetop.ingest.other_files import FileStamp


class StoredBatch(Struct, kw_only=True, omit_defaults=True):
    """The events that came from one run of a file's lines. Their ids are scoped already."""

    written_at: float
    events: list[Event]
    path: bytes = b""
    is_earlier: bool = False
    """Whether it was kept from an earlier reading, because a file has been deleted since."""

    @staticmethod
    def of(batch: Batch) -> "StoredBatch":
        """Return what is stored of a batch. The two share their events."""
        return StoredBatch(written_at=batch.written_at, events=batch.events, path=batch.path)


class FileRecord(Struct, frozen=True, gc=False):
    """One of a source's files, as it was just before it was read."""

    path: bytes
    stamp: FileStamp | None
    """None if the file was gone already when the others were last read."""
    size: int = 0
    """This and the checksums are 0 unless the file is a log."""
    first_line: int = 0
    """A checksum of its first line, by which it is looked up after a move."""
    edges: int = 0
    """A checksum of its first and last bytes, which tells an append from a rewrite."""


class Reading(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The circumstances in which a source's events were read."""

    version: str = ""
    """A digest of the code and settings that turned the files into events."""
    is_final: bool = False
    """Whether reading the same files again would give the same events and problems."""
    files: tuple[FileRecord, ...] = ()
    other_files: tuple[FileRecord, ...] = ()
    """What the reader looked at by itself. A file that it found missing has no stamp."""
    problems: tuple[Problem, ...] = ()


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that is known of a source without unpacking its events."""

    reading: Reading
    revision: bytes
    """A digest of the source's name and events."""
    first_at: float | None = None
    last_at: float | None = None
    """The earliest and the latest time in any event."""
    has_wire_or_trace: bool = False
    models: tuple[str, ...] = ()


class Source(Struct, eq=False):
    """A source of events that is stored, has just been read, or both."""

    name: str
    provider: str
    modified_at: float
    record: Record
    row: int | None = None
    """Its id in the table, if it is stored."""
    ids: bytes | None = None
    events: bytes | None = None
    """These two are held only for a source that has just been read."""
    host: str | None = None
    is_live: bool = False
    """Whether it is a poller's, so that neither it nor any result from it may be stored."""
    deleted_paths: tuple[bytes, ...] = ()


_decode_batches = msgspec.msgpack.Decoder(list[StoredBatch]).decode


def digest(*parts: object) -> bytes:
    """Return a digest of anything that msgspec can encode."""
    return blake2b(msgspec.msgpack.encode(parts, order="deterministic"), digest_size=16).digest()


def new_source(
    name: str, provider: str, modified_at: float, batches: Sequence[StoredBatch], reading: Reading
) -> Source:
    """Pack the batches. Tools lose their `summary` in place, so that it reaches no file."""
    events = [event for batch in batches for event in batch.events]
    calls = [event for event in events if type(event) is Call]
    tools = [event for event in events if type(event) is Tool]
    agents = [event for event in events if type(event) is Agent]
    for tool in tools:
        tool.summary = None
    packed = pack(batches)
    times = _times(agents, calls, tools)
    models = {call.model for call in calls} | {call.requested_model for call in calls}
    origins = {call.origin for call in calls}
    record = Record(
        reading=reading,
        revision=digest(name.encode(errors="backslashreplace"), packed),
        first_at=min(times, default=None),
        last_at=max(times, default=None),
        has_wire_or_trace=bool(origins - {None, "file"}),
        models=tuple(sorted(filter(None, models))),
    )
    ids = hash_ids(agents, calls, tools)
    return Source(name, provider, modified_at, record, ids=ids, events=packed)


def pack(batches: Sequence[StoredBatch]) -> bytes:
    """Return a compact copy of the batches."""
    import zstandard

    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    packed = compressor.compress(msgspec.msgpack.encode(batches))
    # The result holds on to as much memory as the uncompressed data took, which a copy does not.
    return bytes(memoryview(packed))


def unpack(events: bytes) -> list[StoredBatch]:
    """Return the batches in a source's packed events. Raises `msgspec.DecodeError`."""
    import zstandard

    try:
        return _decode_batches(zstandard.decompress(events))
    except zstandard.ZstdError as error:
        raise msgspec.DecodeError(str(error)) from error


def _times(agents: list[Agent], calls: list[Call], tools: list[Tool]) -> list[float]:
    times = [at for each in agents for at in (each.started, each.at) if at]
    times += [at for each in calls for at in (each.started, each.at, each.ended) if at]
    times += [at for each in tools for at in (each.started, each.ended) if at]
    return times
