"""Follows a transcript, which Cline rewrites in place as a whole."""

import codecs
import time
from pathlib import Path

from treetop.api import Problem
from treetop_plugins.providers.cline.records import Message, decode_message, decode_transcript
from treetop_plugins.providers.files import Stamp, stamp_of

# A file that is broken for longer than this is not just being written.
_WRITE_S = 2.0


class TranscriptFile:
    """Owns what is known of one file. Only the poller's thread calls it.

    Attributes:
        has_messages: Whether the latest read found any. A subagent's file has none until it ends.
        problem: What was wrong with the file at the latest read.
    """

    def __init__(self, path: Path) -> None:
        self.has_messages = False
        self.problem: Problem | None = None
        self._path = path
        self._read_stamp: Stamp | None = None

    def has_changed(self) -> bool:
        """Return whether the file needs to be read."""
        return self._stamp() != self._read_stamp

    def read(self) -> list[Message]:
        """Return all its messages, or none if it cannot be read for now."""
        stamp = self._stamp()
        self.problem = None
        try:
            messages = self._decode(self._path.read_bytes().removeprefix(codecs.BOM_UTF8))
        except FileNotFoundError:
            messages = []
        except (OSError, ValueError) as error:
            if stamp is not None and abs(time.time() - stamp.modified_ns / 1e9) < _WRITE_S:
                return []
            self.problem = Problem(f"cannot be read: {error}", str(self._path))
            messages = []
        self._read_stamp = stamp
        self.has_messages = bool(messages)
        return messages

    def _decode(self, data: bytes) -> list[Message]:
        messages: list[Message] = []
        for number, raw in enumerate(decode_transcript(data).messages, 1):
            try:
                message = decode_message(raw)
            except ValueError as error:
                self.problem = Problem(f"skipped message {number}: {error}", str(self._path))
                continue
            if not message.ts and messages:
                message.ts = messages[-1].ts
            messages.append(message)
        return messages

    def _stamp(self) -> Stamp | None:
        try:
            return stamp_of(self._path)
        except (OSError, ValueError):
            return None
