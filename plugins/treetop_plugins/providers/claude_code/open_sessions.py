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


class Sighting(NamedTuple):
    """A session's file as it was last read, and what is known of the session."""

    path: Path
    file: SessionFile
    presence: Presence
    found_gone_at: float | None = None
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
        earlier = self.by_id.get(file.session_id)
        was_alive = False
        if earlier is not None and earlier.path == path:
            if earlier.was_killed and earlier.file == file:
                return earlier
            was_alive = bool(earlier.presence.alive)
        process = liveness(file, was_alive=was_alive)
        if process.alive is not False:
            return Sighting(path, file, _with_status(process, file))
        since = now if was_alive else None
        killed = Presence(alive=False, status=file.presence_status, since=since)
        return Sighting(path, file, killed, found_gone_at=now, was_killed=True)


def _with_status(process: Presence, file: SessionFile) -> Presence:
    status = file.presence_status
    return structs.replace(
        process,
        status=status,
        since=file.status_since if status else None,
        interrupt_keys=("Escape",) if process.alive and file.has_terminal else (),
    )


def _without_file(earlier: Sighting, now: float, *, is_replaced: bool) -> Sighting:
    """Return what has become of a session whose file is gone, or names another after `/clear`."""
    presence = earlier.presence
    if presence.alive is False:
        return earlier
    if not is_replaced and liveness(earlier.file).alive:
        # It is about to exit. A later call outranks `prompt`, but no other status would ever end.
        if presence.status != "prompt":
            presence = structs.replace(presence, status=None, since=None)
        return earlier._replace(presence=presence)
    # It has left in good order, so it did not die in a turn, even if its log has yet to say so.
    left = Presence(alive=False, status="prompt", since=now)
    return earlier._replace(presence=left, found_gone_at=now)


def _rank(sighting: Sighting) -> tuple[bool, bool, float]:
    """Several files can name one session, as when it was killed and then resumed."""
    is_alive = bool(sighting.presence.alive)
    needs_user = sighting.presence.status in ("permission", "question")
    return is_alive, is_alive and needs_user, sighting.file.status_since or sighting.file.started
