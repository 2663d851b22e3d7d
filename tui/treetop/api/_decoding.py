"""Helpers for providers that read JSON logs."""

import codecs
import json
import zlib
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")

_VENDOR_BY_SIGNATURE_FIELD = {"signature": "anthropic", "thoughtSignature": "google"}


def decoder(shape: type[T]) -> Callable[[bytes | msgspec.Raw], T]:
    """Return a fast function that decodes JSON into `shape`, which is any type that msgspec knows.

    The function accepts `1.0` or `"1"` for an integer, and reads NaN and Infinity as null. It
    raises ValueError for data that is not JSON or does not fit the shape.
    """
    typed: msgspec.json.Decoder[T] | None = None

    def decode(data: bytes | msgspec.Raw) -> T:
        nonlocal typed
        # It is built on first use, so that unused providers cost no start-up time.
        if typed is None:
            typed = msgspec.json.Decoder(shape, strict=False)
        try:
            try:
                return typed.decode(data)
            except msgspec.ValidationError:
                raise
            except msgspec.DecodeError:
                return typed.decode(_as_strict_json(bytes(data)))
        except RecursionError:
            raise ValueError("nested too deeply") from None

    return decode


def _as_strict_json(data: bytes) -> bytes:
    """Replace NaN and halves of surrogate pairs, which msgspec refuses even in skipped fields."""
    value = json.loads(data.decode(), parse_constant=lambda _: None)
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def head(path: Path, size: int = 4096) -> bytes:
    """Return up to `size` bytes from the start of a file, without a byte order mark.

    It is meant for a provider's `recognise` and `tree`. It raises OSError if the file cannot be
    read, and treetop then names the file under problems.
    """
    with path.open("rb") as file:
        return file.read(size).removeprefix(codecs.BOM_UTF8)


def epoch(timestamp: str) -> float:
    """Return the epoch seconds of an RFC 3339 time, or raise ValueError if it is not one.

    A time without an offset is taken as local time.
    """
    return datetime.fromisoformat(timestamp).timestamp()


def digest(arguments: bytes | str) -> str:
    """Return a short hash of a tool call's arguments, for `Tool.digest`.

    It lets treetop notice repeated calls without keeping what they said.
    """
    if isinstance(arguments, str):
        arguments = arguments.encode(errors="replace")
    return zlib.crc32(arguments).to_bytes(4).hex()


def signature_class(field: str, signature: str) -> str | None:
    """Return the vendor whose reasoning signature this looks like, for `Call.signature_class`.

    A reasoning signature is the opaque text that a response carries in place of its reasoning, and
    `field` is the JSON key that held it. The result is `openai`, `meta`, `anthropic`, `google` or
    `other`, or None for an empty signature.
    """
    if not signature:
        return None
    if signature.startswith("gAAAAA"):
        return "openai"
    if signature.startswith("Q-PaDg"):
        return "meta"
    return _VENDOR_BY_SIGNATURE_FIELD.get(field, "other")
