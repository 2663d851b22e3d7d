"""Says which Claude Code sessions are alive and which wait for the user, from their own files."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from treetop.api import Agent, AgentView, Desk, Probe
from treetop_plugins.providers.claude_code import projects
from treetop_plugins.providers.claude_code.session_files import SessionFiles

if TYPE_CHECKING:
    from treetop_plugins.providers.claude_code.open_sessions import OpenSessions, Sighting

# A session whose transcript is older than the window keeps its row this long after it has ended.
_KEEP_ENDED_S = 600.0


class SessionProbe(Probe):
    """Owns what it has seen of the sessions' files. Only the probes' thread calls it."""

    name = "claude-code"

    def __init__(self, config_folders: Sequence[Path]) -> None:
        self._config_folders = config_folders
        self._files = SessionFiles()
        self._sessions: OpenSessions | None = None
        self._transcripts: dict[tuple[str, bool], list[Path]] = {}

    def look(self, desk: Desk) -> list[Agent]:
        folders = self._session_folders(desk.paths)
        for folder in folders:
            desk.watch(folder)
        files = self._files.read(folders)
        if self._sessions is None:
            if not files:
                return []
            # It imports psutil, which takes time that a user with no open session need not spend.
            from treetop_plugins.providers.claude_code.open_sessions import OpenSessions

            self._sessions = OpenSessions()

        logged = _logged_sessions(desk.trees)
        self._sessions.update(files, logged, desk.now)
        sightings = self._sessions.by_id
        if not desk.paths:
            self._keep_transcripts(desk, sightings.values(), logged)
        events = []
        for session_id, sighting in sightings.items():
            if session_id not in logged:
                if sighting.presence.alive and sighting.file.has_terminal:
                    events.append(_new_session(sighting))
            elif not _is_outdated(sighting, logged[session_id]):
                events.append(Agent(id=session_id, presence=sighting.presence))
        return events

    def _session_folders(self, paths: Sequence[Path]) -> list[Path]:
        homes = [home for path in paths for home in _config_folders_near(path)]
        if not paths:
            homes = list(self._config_folders)
        return [home / "sessions" for home in dict.fromkeys(homes)]

    def _keep_transcripts(
        self, desk: Desk, sightings: Iterable["Sighting"], logged: dict[str, AgentView]
    ) -> None:
        """Have each open session read, however long ago it last wrote a line."""
        known = self._transcripts
        self._transcripts = {}
        for sighting in sightings:
            presence = sighting.presence
            has_just_ended = (
                presence.alive is False and desk.now - (presence.since or 0) < _KEEP_ENDED_S
            )
            if not presence.alive and not has_just_ended:
                continue
            # The search goes through every project, so it is repeated only after the first prompt.
            key = (sighting.file.session_id, sighting.file.session_id in logged)
            self._transcripts[key] = known[key] if key in known else _find_transcripts(sighting)
            for transcript in self._transcripts[key]:
                desk.keep(transcript)


def _config_folders_near(path: Path) -> list[Path]:
    """Return the folders that hold `projects` and `sessions`, for a path on the command line."""
    # A transcript lies at `projects/PROJECT/SESSION.jsonl`.
    above = [folder.parent for folder in (path, *path.parents[:2]) if folder.name == "projects"]
    below = [path, path / ".claude", path / ".config/claude"]
    return above + [folder for folder in below if os.path.isdir(folder / "projects")]


def _find_transcripts(sighting: "Sighting") -> list[Path]:
    config_folder = sighting.path.parent.parent
    return list(config_folder.glob(f"projects/*/{sighting.file.session_id}.jsonl"))


def _logged_sessions(trees: Sequence[AgentView]) -> dict[str, AgentView]:
    """Return the sessions that have had a prompt, by id. A teammate is a child of its lead."""
    sessions = {}
    for tree in trees:
        for agent in (tree, *tree.children):
            if agent.event.state is not None:
                sessions[agent.event.id] = agent
    return sessions


def _is_outdated(sighting: "Sighting", session: AgentView) -> bool:
    """Whether the transcript shows that some other process has since resumed the session."""
    if sighting.presence.alive is None:
        return session.event.state == "done"  # The process that exited deleted its own file.
    if sighting.found_gone_at is None or not session.calls:
        return False
    last_own_work_at = sighting.found_gone_at
    if sighting.presence.since is None and sighting.presence.status == "prompt":
        last_own_work_at = sighting.file.status_since or last_own_work_at
    return (session.calls[-1].event.started or 0) > last_own_work_at


def _new_session(sighting: "Sighting") -> Agent:
    """Return a row for a session that has had no prompt. Its transcript takes the row over."""
    file = sighting.file
    return Agent(
        id=file.session_id,
        label=projects.label(file.cwd, file.title or "new session"),
        cwd=file.cwd,
        project=projects.repository_name(file.cwd or ""),
        started=file.started or None,
        presence=sighting.presence,
    )
