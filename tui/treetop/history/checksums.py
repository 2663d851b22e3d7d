"""Guards stored bytes. SQLite notices damage to its own structure, but not to a value."""

import zlib

import msgspec

_CHECKSUM_BYTES = 4


def with_checksum(value: bytes, *beside: object) -> bytes:
    """Return the bytes to store for a value. The checksum also covers the columns `beside` it."""
    return value + _checksum(value, beside)


def checked(stored: object, *beside: object) -> bytes:
    """Return the value that `with_checksum` was given. Raises `msgspec.DecodeError`."""
    if isinstance(stored, bytes):
        value = stored[:-_CHECKSUM_BYTES]
        if stored[-_CHECKSUM_BYTES:] == _checksum(value, beside):
            return value
    raise msgspec.DecodeError("a stored value does not match its checksum")


def _checksum(value: bytes, beside: tuple[object, ...]) -> bytes:
    start = zlib.crc32(msgspec.msgpack.encode(beside))
    return zlib.crc32(value, start).to_bytes(_CHECKSUM_BYTES)
