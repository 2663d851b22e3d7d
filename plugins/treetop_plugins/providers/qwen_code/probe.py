"""Says which interactive Qwen Code sessions are alive, from the files that name their processes.

`chats/SESSION.runtime.json` outlives its process, and may be another machine's. So a session is
called dead only if it was seen alive before.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

from treetop.api import Agent, Desk, Presence, Probe, decoder

if TYPE_CHECKING:
    import psutil

# The system gives the start of a process only to within a second.
_CLOCK_SLACK_S = 1.0


class _Runtime(Struct):
    """`SESSION.runtime.json`, which is written when a session opens."""

    pid: int
    session_id: Annotated[str, Meta(pattern=r"^[\w-]{1,200}\Z")]
    work_dir: str
    started_at: float


_decode_runtime = decoder(_Runtime)


class QwenProbe(Probe):
    """Owns what it has seen of the sessions' processes. Only the probes' thread calls it."""

    name = "qwen-code"

    def __init__(self, roots: list[Path]) -> None:
        self._roots = roots
        self._alive: set[str] = set()
        self._ended: dict[str, Presence] = {}
        self._registrations: dict[str, Path] = {}

    def look(self, desk: Desk) -> list[Agent]:
        import psutil

        logged = {tree.event.id: tree.event for tree in desk.trees if tree.event.state}
        events: dict[str, Agent] = {}
        for launcher in desk.processes("qwen"):
            try:
                for runtime, presence in self._sessions_of(launcher, desk):
                    event = Agent(id=runtime.session_id, presence=presence)
                    if event.id not in logged:
                        event.cwd = runtime.work_dir
                        event.label = PurePath(runtime.work_dir).name
                    events[event.id] = event
                    self._note_registration(runtime)
            except psutil.Error:
                continue  # It has just ended.

        for session_id in self._alive - events.keys():
            self._ended[session_id] = self._ending(session_id, desk.now)
        self._alive = set(events)
        for session_id, ending in self._ended.items():
            # A run without a screen can resume the session, and writes no such file.
            if session_id in logged and (logged[session_id].at or 0) <= (ending.since or 0):
                events.setdefault(session_id, Agent(id=session_id, presence=ending))
        return list(events.values())

    def _note_registration(self, runtime: _Runtime) -> None:
        """The program keeps `sessions/PID.json` until it exits in order. It is never opened."""
        for root in self._roots:
            path = root.parent / "sessions" / f"{runtime.pid}.json"
            if os.path.exists(path):
                self._registrations[runtime.session_id] = path

    def _ending(self, session_id: str, now: float) -> Presence:
        """Esc writes no line, so a session that the user has left can seem to be in a turn."""
        registration = self._registrations.pop(session_id, None)
        was_killed = registration is not None and os.path.exists(registration)
        has_moved_on = registration in self._registrations.values()
        status = None if was_killed and not has_moved_on else "prompt"
        return Presence(alive=False, since=now, status=status)

    def _sessions_of(
        self, launcher: "psutil.Process", desk: Desk
    ) -> Iterator[tuple[_Runtime, Presence]]:
        """Yield the session that a `qwen` command has open. One of its descendants runs it."""
        import psutil

        project = re.sub(r"[^a-zA-Z0-9]", "-", launcher.cwd())
        for root in self._roots:
            chats = root / project / "chats"
            desk.watch(chats)
            for runtime in _opened_since(chats, launcher.create_time() - _CLOCK_SLACK_S):
                try:
                    process = psutil.Process(runtime.pid)
                    is_its_own = launcher in (process, *process.parents())
                    started = process.create_time()
                except (psutil.Error, ValueError, OverflowError):
                    continue
                if is_its_own and started <= runtime.started_at + _CLOCK_SLACK_S:
                    desk.keep(chats / f"{runtime.session_id}.jsonl")
                    presence = Presence(
                        pid=runtime.pid,
                        process_started=started,
                        alive=True,
                        interrupt_keys=("Escape",),
                    )
                    yield runtime, presence


def _opened_since(chats: Path, since: float) -> Iterator[_Runtime]:
    for path in chats.glob("*.runtime.json"):
        try:
            if path.stat().st_mtime >= since:
                yield _decode_runtime(path.read_bytes())
        except (OSError, ValueError):
            continue
