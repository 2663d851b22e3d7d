"""Gives one id to a call that several recorders on this machine see, when the vendor gives none.

A failed attempt has no response id, and a gateway's id may be too short to trust. When such a call
ends, its recorder adds a line to a short-lived file that is named after a checksum of the request
and of the outcome. If a recorder in front of it or behind it has put a line there for the same
moment, the two have seen one call.
"""

import fcntl
import logging
import os
import time
from collections import defaultdict
from pathlib import Path
from typing import IO

import msgspec

from treetop_plugins.capture.brake.control import socket_links
from treetop_plugins.capture.faults import log_fault

logger = logging.getLogger(__name__)

_KEEP_S = 60.0
_TAIL_BYTES = 2**16
_LOCK_TRIES = 100
_LOCK_PAUSE_S = 0.001


class Position(msgspec.Struct, frozen=True, array_like=True):
    """Where a recorder stands, which tells whose calls can pass through it."""

    pid: int
    """The process that the user started."""
    ancestors: tuple[int, ...] = ()
    serves_anyone: bool = False
    """Whether it is a proxy to which any program can be pointed."""

    def can_share_calls(self, other: "Position") -> bool:
        """Say whether one call can pass both recorders. Two runs side by side share none."""
        if self.pid == other.pid:
            return False
        if self.serves_anyone or other.serves_anyone:
            return True
        return self.pid in other.ancestors or other.pid in self.ancestors


class _Sighting(msgspec.Struct, array_like=True):
    """One line of a file: a call that a recorder has seen end."""

    call_id: str
    position: Position
    started: float
    ended: float

    def can_be_same_call(self, other: "_Sighting") -> bool:
        """Say whether the two overlap in time, in recorders that one call can pass."""
        overlaps = self.started <= other.ended and other.started <= self.ended
        return overlaps and self.position.can_share_calls(other.position)


class Sightings:
    """Owns one recorder's part in the shared files. It is used only under the recorder's lock.

    `own_link` is the link to that recorder's control socket, which lies among those of the others.
    """

    def __init__(self, own_link: Path, position: Position) -> None:
        self._own_link = own_link
        self._folder = own_link.parent / "calls"
        self._position = position
        self._swept_at = 0.0

    def shared_id(self, checksum: str, call_id: str, started: float, ended: float) -> str:
        """Return the id that another recorder gave to this call, or else `call_id`."""
        sighting = _Sighting(call_id, self._position, started, ended)
        try:
            self._sweep()
            if socket_links(self._own_link.parent) != [self._own_link]:
                self._exchange(checksum, sighting)
        except (OSError, msgspec.DecodeError) as error:
            log_fault(logger, "A call could not be compared with other recorders'.", error)
        return sighting.call_id

    def _exchange(self, checksum: str, sighting: _Sighting) -> None:
        """Give the sighting the id of its match, if it has one, and add it to the file."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        with (self._folder / checksum).open("a+b") as file:
            _lock(file)
            sighting.call_id = _matching_id(sighting, _latest(file)) or sighting.call_id
            file.write(msgspec.json.encode(sighting) + b"\n")

    def _sweep(self) -> None:
        now = time.time()
        if now - self._swept_at < _KEEP_S:
            return
        self._swept_at = now
        for path in self._folder.glob("*"):
            if now - path.stat().st_mtime > _KEEP_S:
                path.unlink(missing_ok=True)


def _lock(file: IO[bytes]) -> None:
    """Wait only briefly, since the holder may be suspended."""
    for _ in range(_LOCK_TRIES):
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(_LOCK_PAUSE_S)
    raise TimeoutError


def _latest(file: IO[bytes]) -> list[_Sighting]:
    size = file.seek(0, os.SEEK_END)
    file.seek(max(0, size - _TAIL_BYTES))
    if size > _TAIL_BYTES:
        file.readline()
    return msgspec.json.Decoder(_Sighting).decode_lines(file.read())


def _matching_id(sighting: _Sighting, earlier: list[_Sighting]) -> str | None:
    """Each recorder sees a call once, so an id that this one has used is never a match."""
    by_id = defaultdict(list)
    for other in earlier:
        by_id[other.call_id].append(other)
    matches = [group[0] for group in by_id.values() if all(map(sighting.can_be_same_call, group))]
    if not matches:
        return None
    return min(matches, key=lambda other: abs(other.started - sighting.started)).call_id
