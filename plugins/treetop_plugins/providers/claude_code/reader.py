"""Reads one Claude Code session: its own transcript, and its subagents' with their sidecars."""

from collections.abc import Iterable
from pathlib import Path

from treetop.api import Event, Reader
from treetop_plugins.providers.claude_code import records
from treetop_plugins.providers.claude_code.records import Line
from treetop_plugins.providers.claude_code.transcript import LINE_TYPES, Session, Transcript

# A line of another type that does not fit our shape may just use a field's name in its own way.
_TYPES_THAT_MUST_FIT = ("assistant", "user", "api-request")


class SessionReader(Reader):
    """Owns a `Transcript` for each agent of a session, and hands each line to its agent's.

    Only the thread that reads the logs calls it.
    """

    global_ids = True

    def __init__(self) -> None:
        self._session = Session()
        self._transcripts: dict[str, Transcript] = {}
        self._changed: dict[Transcript, None] = {}
        # Nearly every line has the file and the agent of the one before, which saves look-ups.
        self._last_path: Path | None = None
        self._last_transcript: Transcript | None = None

    def read(self, path: Path, line: bytes) -> Iterable[Event]:
        if path is not self._last_path:
            if path.suffix == ".json":
                sidecar = records.decode_sidecar(line)
                self._transcript(_agent_id(path), _session_id(path)).read_sidecar(sidecar)
                return ()
            self._last_path = path
            self._last_transcript = None

        try:
            record = records.decode_line(line)
        except ValueError:
            if records.decode_line_type(line).type in _TYPES_THAT_MUST_FIT:
                raise
            return ()

        if record.type in LINE_TYPES:
            transcript = self._last_transcript
            if transcript is None or (record.agent_id or record.session_id) != transcript.id:
                transcript = self._transcript_for(record, path)
                self._last_transcript = transcript
            transcript.read(record)
        elif record.type == "queue-operation" and record.timestamp and not record.agent_id:
            # This is a fork's first line of its own. The lines that it copies have older times.
            self._transcript_for(record, path).note_start(record.timestamp.timestamp())
        return ()

    def flush(self) -> list[Event]:
        for spawn in self._session.spawns:
            self._transcript(spawn.child_id, spawn.session_id).note_spawn(spawn)
        self._session.spawns.clear()

        events: list[Event] = []
        # The root goes last, so that it keeps a call that a subagent repeats.
        for transcript in sorted(self._changed, key=lambda transcript: transcript.is_root):
            events += transcript.events()
        self._changed.clear()
        self._last_transcript = None
        return events

    def _transcript_for(self, record: Line, path: Path) -> Transcript:
        """Return the transcript of the agent that the line names, or else of the file's agent."""
        if path.name.startswith("agent-"):
            agent_id = record.agent_id or _agent_id(path)
            return self._transcript(agent_id, record.session_id or _session_id(path))
        session_id = record.session_id or path.stem
        return self._transcript(record.agent_id or session_id, session_id)

    def _transcript(self, agent_id: str, session_id: str) -> Transcript:
        """Return an agent's transcript, and note it for the next flush."""
        transcript = self._transcripts.get(agent_id)
        if transcript is None:
            transcript = Transcript(agent_id, session_id, self._session)
            self._transcripts[agent_id] = transcript
        self._changed[transcript] = None
        return transcript


def _agent_id(path: Path) -> str:
    return path.name.removeprefix("agent-").partition(".")[0]


def _session_id(path: Path) -> str:
    for folder in path.parents:
        if folder.name == "subagents":
            return folder.parent.name
    return path.parent.name
