"""Reads one Qwen Code session: its own transcript, and its subagents' with their sidecars."""

from collections.abc import Iterable
from pathlib import Path, PurePath

from treetop.api import AgentTracker, Event, Reader, State, epoch, join_label
from treetop_plugins.providers.qwen_code import records
from treetop_plugins.providers.qwen_code.records import Line, Sidecar, Telemetry
from treetop_plugins.providers.qwen_code.transcript import Transcript

_MESSAGE_TYPES = ("user", "assistant", "tool_result")
_SYSTEM_SUBTYPES = ("ui_telemetry", "chat_compression", "custom_title")
_CALL_EVENTS = ("qwen-code.api_response", "qwen-code.api_error")
# The agents that the program starts by itself, such as the one that keeps its memory.
_HOUSEKEEPING_PREFIX = "managed-"


class SessionReader(Reader):
    """Owns a `Transcript` for each agent of a session. Only the thread that reads logs calls it.

    The root is kept under None, and a subagent under the id that the program gives it. That id can
    repeat in another session, so treetop's id for it has the session's too.
    """

    global_ids = True

    def __init__(self) -> None:
        self._session_id = ""
        self._title: str | None = None
        self._transcripts: dict[str | None, Transcript] = {}
        self._sidecars: dict[str, Sidecar] = {}
        self._latest_events: dict[str, Telemetry] = {}

    def read(self, path: Path, line: bytes) -> Iterable[Event]:
        if path.suffix == ".json":
            self._read_sidecar(records.decode_sidecar(line))
            return ()
        try:
            record = records.decode_line(line)
        except ValueError:
            if records.decode_line_type(line).type in (*_MESSAGE_TYPES, "system"):
                raise
            return ()  # A line of an unknown type can have any shape.
        if record.forked_from:
            return ()  # A fork has copied it from the session in which it counts.
        at = epoch(record.timestamp)
        self._session_id = self._session_id or record.session_id
        if record.type in _MESSAGE_TYPES:
            self._transcript(record.agent_id).read_message(record, at)
        elif record.type == "system" and record.subtype in _SYSTEM_SUBTYPES:
            self._read_system_line(record, at)
        else:
            return ()
        agent = self._transcript(record.agent_id).tracker.agent
        agent.cwd = record.cwd or agent.cwd
        agent.branch = record.git_branch or agent.branch
        return ()

    def flush(self) -> list[Event]:
        events: list[Event] = []
        for name, transcript in self._transcripts.items():
            if name is None:
                self._describe_root(transcript)
            elif transcript.tracker.agent.at is not None:
                self._describe_subagent(name, transcript)
            else:
                continue
            events += transcript.tracker.events()
        return events

    def _agent_id(self, name: str | None) -> str:
        return f"{self._session_id}/{name}" if name else self._session_id

    def _transcript(self, name: str | None) -> Transcript:
        if name not in self._transcripts:
            parent = None if name is None else self._session_id
            self._transcripts[name] = Transcript(AgentTracker(self._agent_id(name), parent))
        return self._transcripts[name]

    def _read_sidecar(self, sidecar: Sidecar) -> None:
        self._session_id = self._session_id or sidecar.parent_session_id
        self._sidecars[sidecar.agent_id] = sidecar
        if sidecar.persisted_cli_flags is not None:
            model = sidecar.persisted_cli_flags.model
            self._transcript(sidecar.agent_id).set_requested_model(model)

    def _read_system_line(self, record: Line, at: float) -> None:
        payload = records.decode_payload(record.system_payload)
        tracker = self._transcript(record.agent_id).tracker
        if payload.ui_event is not None:
            self._read_event(payload.ui_event, record)
        elif payload.info is not None:
            tracker.compacted(at, payload.info.new_token_count)
        elif payload.custom_title is not None:
            self._title = payload.custom_title
        if record.agent_id is None and tracker.agent.state is None:
            tracker.turn_ended(at)  # It has had no prompt yet, as a new fork has not.

    def _read_event(self, event: Telemetry, record: Line) -> None:
        at = epoch(event.timestamp or record.timestamp)
        if event.name in _CALL_EVENTS:
            self._transcript(event.subagent_id).read_call(event, record.uuid, at)
            if event.subagent_id is not None:
                self._latest_events[event.subagent_id] = event
        elif event.name == "qwen-code.tool_call" and event.call_id is not None:
            tools = self._transcript(event.tool_owner).tools
            tools.end(event.call_id, at, failed=event.success is False)

    def _describe_root(self, transcript: Transcript) -> None:
        agent = transcript.tracker.agent
        project = PurePath(agent.cwd or "").name
        agent.label = join_label(project, self._title) or "main"

    def _describe_subagent(self, name: str, transcript: Transcript) -> None:
        sidecar = self._sidecars.get(name)
        event = self._latest_events.get(name, Telemetry())
        role = event.subagent_type
        task = event.subagent_task_name
        tracker = transcript.tracker
        agent = tracker.agent
        if sidecar is not None:
            agent.parent = self._agent_id(sidecar.parent_agent_id)
            role = sidecar.agent_type or role
            task = sidecar.description or task
        agent.label = join_label(role, task) or name
        agent.role = role
        agent.tags = (role,) if role else None
        agent.minor = True if (role or "").startswith(_HOUSEKEEPING_PREFIX) else None
        tracker.outcome, tracker.outcome_error = _outcome(transcript, sidecar)


def _outcome(transcript: Transcript, sidecar: Sidecar | None) -> tuple[State | None, str | None]:
    """Return how a subagent has ended, if it has, and the cause of a failure."""
    if sidecar is None:
        # The program's own agents have no files, and nothing tells when they are at work.
        is_over = transcript.has_answered or not transcript.has_lines
        return ("done" if is_over else None), None
    if sidecar.status == "completed":
        return "done", None
    if sidecar.status == "cancelled":
        return "failed", "cancelled"
    if sidecar.status == "failed":
        last_error = transcript.last_call.error if transcript.last_call else None
        return "failed", last_error or "task_failed"
    return None, None
