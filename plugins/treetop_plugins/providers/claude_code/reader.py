"""Reads one Claude Code session: its own transcript, and its subagents' with their sidecars."""

from collections.abc import Iterable
from pathlib import Path

from treetop.api import Event, Reader
from treetop_plugins.providers.claude_code import records
from treetop_plugins.providers.claude_code.transcript import Session, Transcript

_KNOWN = ("assistant", "user", "api-request")
_READ = {*_KNOWN, "fork-context-ref", "cost-state", "custom-title"}


class SessionReader(Reader):
    global_ids = True

    def __init__(self) -> None:
        self._session = Session()
        self._transcripts: dict[str, Transcript] = {}
        self._touched: dict[Transcript, None] = {}
        self._path: Path | None = None

    def read(self, path: Path, line: bytes) -> Iterable[Event]:
        if path is not self._path:
            if path.suffix == ".json":
                return self._read_sidecar(path, line)
            self._path = path
        try:
            record = records.decode_line(line)
        except ValueError:
            if records.decode_kind(line).type in _KNOWN:
                raise
            return ()  # a kind of record that we do not know, which uses one of our field names otherwise
        if record.type in _READ:
            transcript = self._transcripts.get(record.agent_id or "") or self._transcript_of(
                record, path
            )
            self._touched[transcript] = None
            transcript.read(record)
        elif record.timestamp and not record.agent_id and record.type == "queue-operation":
            # A fork's own first record: the lines that it copies keep their older times.
            self._transcript_of(record, path).note_start(record.timestamp.timestamp())
        return ()

    def flush(self) -> list[Event]:
        for transcript in self._touched:
            transcript.flush()
        self._touched.clear()
        return self._session.take()

    def _transcript(self, agent_id: str, session_id: str) -> Transcript:
        if (transcript := self._transcripts.get(agent_id)) is None:
            transcript = self._transcripts[agent_id] = Transcript(
                agent_id, session_id, self._session
            )
        self._touched[transcript] = None
        return transcript

    def _transcript_of(self, record: records.Line, path: Path) -> Transcript:
        if not path.name.startswith("agent-"):
            session_id = record.session_id or path.stem
            return self._transcript(record.agent_id or session_id, session_id)
        return self._transcript(
            record.agent_id or _agent_id(path), record.session_id or _session_id(path)
        )

    def _read_sidecar(self, path: Path, data: bytes) -> Iterable[Event]:
        sidecar = records.decode_sidecar(data)
        self._transcript(_agent_id(path), _session_id(path)).describe(sidecar)
        return ()


def _agent_id(path: Path) -> str:
    return path.name.removeprefix("agent-").partition(".")[0]


def _session_id(path: Path) -> str:
    return next(
        (folder.parent.name for folder in path.parents if folder.name == "subagents"),
        path.parent.name,
    )
