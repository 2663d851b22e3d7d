"""What the shims and treetop say to each other.

A shim opens one connection to treetop's Unix socket for each request that may be a model call.
Both sides send frames. A frame is one ASCII letter, a big-endian length of four bytes, and a
payload of that length. Each side ignores the letters that it does not know.
"""

import struct
from enum import Enum
from typing import Literal

import msgspec

from treetop_plugins.capture.recording.callers import CallerName

SOCKET_VARIABLE = "TREETOP_CAPTURE_SOCKET"
PATHS_VARIABLE = "TREETOP_CAPTURE_PATHS"
HEADERS_VARIABLE = "TREETOP_CAPTURE_HEADERS"
"""The only headers that a shim copies, in lower case and with commas between them."""

_MODEL_PATH_ENDINGS = (
    r"/completions",
    r"/(responses|interactions)(/[^/]+(/cancel)?)?",
    # A bare `/messages` is also where MCP clients and chat bots post.
    r"/(v1|anthropic)/messages",
    r":(generateContent|streamGenerateContent|rawPredict|streamRawPredict)",
    r"/model/.+/invoke(-with-response-stream)?",
    # No parser reads these. They cost money, so the summary says that they passed unread.
    r"/model/.+/converse(-stream)?",
    r"/(embeddings|images/generations|audio/speech)",
    r":(embedContent|batchEmbedContents)",
)
MODEL_PATHS = f"({'|'.join(_MODEL_PATH_ENDINGS)})/?$"
"""The shims copy a request if this is found in its path. It is valid in Python and JavaScript."""

MAX_PAYLOAD_BYTES = 64 * 2**20
_HEADER = struct.Struct(">cI")


class FromShim(bytes, Enum):
    """The frames that a shim sends. A connection that closes before `END` is a cancelled call."""

    BEGIN = b"B"
    """A `Begin`, as JSON."""
    REQUEST_BYTES = b"Q"
    REQUEST_ENDED = b"E"
    RESPONSE_HEAD = b"H"
    """A `ResponseHead`, as JSON."""
    RESPONSE_BYTES = b"D"
    END = b"Z"
    """An `End`, as JSON."""
    NOT_WRAPPED = b"W"
    """A `NotWrapped`, as JSON. It needs no `BEGIN`, and gets no answer."""
    UNSEEN = b"U"
    """An `Unseen`, as JSON. It needs no `BEGIN`, and gets no answer."""


class ToShim(bytes, Enum):
    """The frames that treetop sends. It answers `REQUEST_ENDED` with `GO` or `REFUSE`."""

    GO = b"G"
    REFUSE = b"R"
    """A recorder's `Refusal`, as JSON. The shim returns it in place of sending the request."""
    CANCEL = b"X"
    """The shim hangs up on the upstream. This can come at any time."""


class Begin(msgspec.Struct):
    """A request's start. The path has no query, and the headers hold no credentials."""

    method: str
    path: str
    headers: dict[str, str] = {}
    pid: int | None = None
    name: CallerName | None = None


class ResponseHead(msgspec.Struct):
    """A response's start. It names a content encoding only if the bytes are still encoded."""

    status: int
    headers: dict[str, str] = {}


class End(msgspec.Struct):
    """How a call ended. `error` is the name of an exception's type."""

    cancelled: bool = False
    error: str | None = None


class NotWrapped(msgspec.Struct):
    """A shim's complaint that a client library has changed, so that it leaves the library alone."""

    library: str
    version: str | None = None


class Unseen(msgspec.Struct):
    """Says that some calls are not copied.

    The cause is `files` if a program has too few left, or `nested` if another capture takes them.
    """

    cause: Literal["files", "nested"]


def encode_frame(kind: bytes, payload: bytes = b"") -> bytes:
    """Return the bytes of one frame."""
    return _HEADER.pack(kind, len(payload)) + payload


def take_frame(buffer: bytearray) -> tuple[bytes, bytes] | None:
    """Remove the first frame from the buffer, and return its letter and its payload.

    Returns None if the frame is not whole yet. Raises ValueError if the bytes are no frame.
    """
    if len(buffer) < _HEADER.size:
        return None
    kind, length = _HEADER.unpack_from(buffer)
    if not kind.isalpha() or length > MAX_PAYLOAD_BYTES:
        raise ValueError("a frame with no letter, or one that is too long")
    end = _HEADER.size + length
    if len(buffer) < end:
        return None
    payload = bytes(buffer[_HEADER.size : end])
    del buffer[:end]
    return kind, payload
