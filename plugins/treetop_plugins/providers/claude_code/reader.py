"""Reads one Claude Code session: its own transcript, and its subagents' with their sidecars."""

from collections.abc import Iterable
from pathlib import Path

from treetop.api import Event, Reader
from treetop_plugins.providers.claude_code import records
from treetop_plugins.providers.claude_code.family import Family
from treetop_plugins.providers.claude_code.records import Line
from treetop_plugins.providers.claude_code.teams import LEAD_NAME, LeadSearch
from treetop_plugins.providers.claude_code.transcript import LINE_TYPES, Transcript

# A line of another type that does not fit our shape may just use a field's name in its own way.
_TYPES_THAT_MUST_FIT = ("assistant", "user", "api-request")


class SessionReader(Reader):
    """Decodes each line of a session, and hands it to the transcript of its agent.

    It owns the session's `Family`. Only the thread that reads the logs calls it.
    """

    global_ids = True

    def __init__(self) -> None:
        self._family = Family()
        self._lead_searches: dict[Transcript, LeadSearch] = {}
        # Nearly every line has the file and the agent of the one before, which saves look-ups.
        self._last_path: Path | None = None
        self._last_transcript: Transcript | None = None

    def read(self, path: Path, line: bytes) -> Iterable[Event]:
        if path is not self._last_path:
            if path.suffix == ".json":
                self._read_sidecar(path, line)
                return ()
            self._last_path = path
            self._last_transcript = None

        try:
            record = records.decode_line(line)
        except ValueError:
            if records.decode_line_type(line).type in _TYPES_THAT_MUST_FIT:
                raise
            return ()
        if record.type not in LINE_TYPES:
            return ()

        transcript = self._last_transcript
        if transcript is None or (record.agent_id or record.session_id) != transcript.id:
            transcript = self._transcript_for(record, path)
            self._last_transcript = transcript
        record.whole_line = line
        transcript.read(record)
        if record.data is not None:
            self._read_copied_line(record, record.data, transcript)
        if record.team_name is not None:
            self._note_team(record, record.team_name, path, transcript)
        return ()

    def flush(self) -> list[Event]:
        for teammate, search in list(self._lead_searches.items()):
            if lead_id := search.find():
                self._family.transcript(teammate.id, teammate.id).tracker.agent.parent = lead_id
                del self._lead_searches[teammate]
        self.reads_other_files = bool(self._lead_searches)
        self._last_transcript = None
        return self._family.events()

    def _read_sidecar(self, path: Path, content: bytes) -> None:
        sidecar = records.decode_sidecar(content)
        subagent = self._family.transcript(_agent_id(path), _session_id(path)).subagent
        if subagent is not None:
            subagent.sidecar = sidecar
            subagent.describe()

    def _read_copied_line(
        self, record: Line, progress: records.Progress, parent: Transcript
    ) -> None:
        """Read the line of a subagent that a `progress` line holds, if it holds one."""
        if not progress.agent_id or progress.agent_id == parent.id:
            return
        copied = records.decode_copied_line(progress.message)
        if copied is not None and copied.type in ("assistant", "user", "system"):
            copied.timestamp = copied.timestamp or record.timestamp
            copied.whole_line = bytes(progress.message)
            copied.version = record.version
            copy = self._family.progress_copy(progress.agent_id, parent, record.parent_tool_use_id)
            copy.read(copied)

    def _note_team(self, record: Line, team: str, path: Path, transcript: Transcript) -> None:
        """Begin to look for the lead, at the first line that shows a session to be a teammate."""
        if transcript.subagent is not None or transcript.teammate_name is not None:
            return
        name = record.details().agent_name
        if record.timestamp and name and name != LEAD_NAME:
            transcript.teammate_name = name
            # Each teammate has a job of its own, so that no two are alike.
            transcript.tracker.agent.role = f"teammate:{name}"
            transcript.tracker.agent.tags = ("teammate", name)
            self._lead_searches[transcript] = LeadSearch(path, team, record.timestamp.timestamp())

    def _transcript_for(self, record: Line, path: Path) -> Transcript:
        """Return the transcript of the agent that the line names, or else of the file's agent."""
        if path.name.startswith("agent-"):
            agent_id = record.agent_id or _agent_id(path)
            return self._family.transcript(agent_id, record.session_id or _session_id(path))
        session_id = record.session_id or path.stem
        return self._family.transcript(record.agent_id or session_id, session_id)


def _agent_id(path: Path) -> str:
    return path.name.removeprefix("agent-").partition(".")[0]


def _session_id(path: Path) -> str:
    for folder in path.parents:
        if folder.name == "subagents":
            return folder.parent.name
    return path.parent.name
