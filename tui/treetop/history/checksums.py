"""Guards stored bytes. SQLite notices damage to its own structure, but not to a value."""

import zlib

import msgspec

_CHECKSUM_BYTES = 4


def with_checksum(value: bytes) -> bytes:
    """Return the bytes to store for a value: the value, followed by its CRC-32."""
    return value + zlib.crc32(value).to_bytes(_CHECKSUM_BYTES)


def checked(stored: object) -> bytes:
    """Return the value that `with_checksum` was given. Raises `msgspec.DecodeError`."""
    if isinstance(stored, bytes) and len(stored) >= _CHECKSUM_BYTES:
        value = stored[:-_CHECKSUM_BYTES]
        if zlib.crc32(value) == int.from_bytes(stored[-_CHECKSUM_BYTES:]):
            return value
    raise msgspec.DecodeError("a stored value does not match its checksum")
