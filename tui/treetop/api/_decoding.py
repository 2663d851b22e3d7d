"""Helpers for reading logs."""

import codecs
import json
import zlib
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")


def decoder(shape: type[T]) -> Callable[[bytes | msgspec.Raw], T]:
    """A fast JSON decoder for a msgspec type. It takes `1.0` for a count, and raises ValueError."""
    typed: msgspec.json.Decoder[T] | None = None

    def decode(data: bytes | msgspec.Raw) -> T:
        nonlocal typed
        if typed is None:  # built on first use, so that unused providers cost no start-up time
            typed = msgspec.json.Decoder(shape, strict=False)
        try:
            return typed.decode(data)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # Programs do write NaN and halves of surrogate pairs, which msgspec refuses even in skipped fields.
            value = json.loads(bytes(data).decode(), parse_constant=lambda _: None)
            return typed.decode(json.dumps(value, ensure_ascii=False).encode(errors="replace"))

    return decode


def head(path: Path, size: int = 4096) -> bytes:
    """The first bytes of a file, for `recognise` and `tree`."""
    with path.open("rb") as file:
        return file.read(size).removeprefix(codecs.BOM_UTF8)


def epoch(timestamp: str) -> float:
    """Epoch seconds for an RFC 3339 time. One without an offset is local time."""
    return datetime.fromisoformat(timestamp).timestamp()


def digest(arguments: bytes | str) -> str:
    """A short hash that tells whether two tool calls had the same arguments, without keeping them."""
    data = arguments.encode(errors="replace") if isinstance(arguments, str) else arguments
    return f"{zlib.crc32(data):08x}"


def signature_class(field: str, signature: str) -> str | None:
    """Whose reasoning signature this looks like, from the name of its field and its first characters."""
    if not signature:
        return None
    if signature.startswith("gAAAAA"):
        return "openai"
    if signature.startswith("Q-PaDg"):
        return "meta"
    return {"signature": "anthropic", "thoughtSignature": "google"}.get(field, "other")
