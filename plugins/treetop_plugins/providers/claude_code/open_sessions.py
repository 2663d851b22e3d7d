"""Follows each session from the file that first names it to the end of its process."""

from collections import defaultdict
from collections.abc import Container, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from treetop.api import Presence
from treetop_plugins.providers.claude_code.processes import liveness
from treetop_plugins.providers.claude_code.session_files import SessionFile

# The transcript of a short run can be read some time after its process has ended.
_READ_WITHIN_S = 60.0
# Claude Code deletes its file a moment before its process ends.
_EXITS_WITHIN_S = 10.0
# It writes its first status a moment after it has made the file.
_STARTS_WITHIN_S = 10.0


class Sighting(NamedTuple):
    """A session's file as it was last read, and what is known of the session."""

    path: Path
    file: SessionFile
    presence: Presence
    found_gone_at: float | None = None
    """When the session was first seen to have ended."""
    file_gone_at: float | None = None
    """When the file was first missed, if its process still ran."""
    was_killed: bool = False
    """Whether its process ended and left the file behind."""


class OpenSessions:
    """Owns the latest sighting of each session. Only the probes' thread calls it."""

    def __init__(self) -> None:
        self.by_id: dict[str, Sighting] = {}

    def update(self, files: Mapping[Path, SessionFile], shown: Container[str], now: float) -> None:
        """Take in the files as they are now. An ended session is remembered while it is `shown`."""
        candidates: defaultdict[str, list[Sighting]] = defaultdict(list)
        for path, file in files.items():
            candidates[file.session_id].append(self._see(path, file, now))
        for session_id, earlier in self.by_id.items():
            if any(sighting.path == earlier.path for sighting in candidates.get(session_id, ())):
                continue
            sighting = _without_file(earlier, now, is_replaced=earlier.path in files)
            if session_id in shown or now - (sighting.found_gone_at or now) < _READ_WITHIN_S:
                candidates[session_id].append(sighting)
        self.by_id = {
            session_id: max(sightings, key=_rank) for session_id, sightings in candidates.items()
        }

    def _see(self, path: Path, file: SessionFile, now: float) -> Sighting:
        before = Presence()
        earlier = self.by_id.get(file.session_id)
        if earlier is not None and earlier.path == path:
            if earlier.was_killed and earlier.file == file:
                return earlier
            before = earlier.presence

        process = liveness(file, was_alive=bool(before.alive))
        presence = _with_status(process, file, before, now)
        if presence.alive is not False:
            return Sighting(path, file, presence)
        killed = structs.replace(presence, since=now if before.alive else None)
        return Sighting(path, file, killed, found_gone_at=now, was_killed=True)


def _with_status(process: Presence, file: SessionFile, before: Presence, now: float) -> Presence:
    if process.alive and file.has_terminal:
        process = structs.replace(process, interrupt_keys=("Escape",))
        if file.status is None and now - file.started < _STARTS_WITHIN_S:
            # Without this, a resumed session would go on for a moment where it was killed.
            return structs.replace(process, status="prompt", since=file.started)
    if file.shows_dialog and before.status == "prompt":
        return structs.replace(process, status="prompt", since=before.since)
    if file.presence_status is None:
        return process
    return structs.replace(process, status=file.presence_status, since=file.status_since)


def _without_file(earlier: Sighting, now: float, *, is_replaced: bool) -> Sighting:
    """Return what has become of a session whose file is gone, or names another after `/clear`."""
    if earlier.presence.alive is False:
        return earlier
    if is_replaced or not liveness(earlier.file).alive:
        # It has left in good order, so it did not die in a turn, even if its log has yet to say so.
        left = Presence(alive=False, status="prompt", since=now)
        return earlier._replace(presence=left, found_gone_at=now)
    if earlier.file_gone_at is None:
        return earlier._replace(file_gone_at=now)
    if now - earlier.file_gone_at < _EXITS_WITHIN_S:
        return earlier
    # Someone else has deleted the file, so its last status would never end.
    return earlier._replace(presence=structs.replace(earlier.presence, status=None, since=None))


def _rank(sighting: Sighting) -> tuple[bool, bool, float]:
    """Several files can name one session, as when it was killed and then resumed."""
    is_alive = bool(sighting.presence.alive)
    needs_user = sighting.presence.status in ("permission", "question")
    return is_alive, is_alive and needs_user, sighting.file.status_since or sighting.file.started
