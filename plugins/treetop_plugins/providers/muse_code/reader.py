"""Reads one Muse session with its children, whose labels and roll-ups lie in their parents' logs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

from treetop.api import Agent, Call, Event, EventDiffer, Reader, State
from treetop_plugins.providers.muse_code import records, session
from treetop_plugins.providers.muse_code.records import Counts, Envelope, Payload, Record
from treetop_plugins.providers.muse_code.session import Session

_LINKS = ("memory_reminder_child_session_linked", "workflow_child_lifecycle")
_CONTROL = (
    "spawn_accepted",
    "child_session_bound",
    "start_attested",
    "runtime_observed",
    "result_ready",
)
_SETTINGS = (
    "runtime.session.metadata",
    "run.model.configured",
    "session.name.changed",
    "session.end",
)


@dataclass
class Child:
    """What a parent's log says of a child."""

    parent: str
    started: float
    session_id: str | None = None
    label: str | None = None
    is_reminder: bool = False
    outcome: State | None = None
    at: float = 0.0
    roll_up: Counts | None = None


class SessionReader(Reader):
    global_ids = True

    def __init__(self) -> None:
        self._sessions: dict[Path, Session] = {}
        self._children: dict[tuple[str, str], Child] = {}
        self._unlogged: set[str] = set()
        self._limits: dict[str, records.CatalogueRow] | None = None
        self._standing = EventDiffer()

    def read(self, path: Path, line: bytes) -> Iterator[Event]:
        if path not in self._sessions:
            self._limits = records.catalogue_near(path) if self._limits is None else self._limits
            parent = path.parents[2].name if path.parts[-3:-2] == ("subagent",) else None
            self._sessions[path] = Session(path.parent.name, parent, self._limits)
        log, envelope = self._sessions[path], records.decode_envelope(line)
        for each in [
            records.decode_envelope(child.record_json.encode()) for child in envelope.children
        ] or [envelope]:
            # A child's run can also be copied into its parent's file.
            if each.stream is not None and each.stream.id == log.id:
                yield from self._read_record(log, each)

    def flush(self) -> list[Event]:
        return self._standing.update(self._present())

    def _read_record(self, log: Session, envelope: Envelope) -> Iterator[Event]:
        kind = envelope.payload_type
        at = envelope.recorded_at / 1e6 if envelope.recorded_at else None
        if kind == "session.fork.created":
            log.forked_at = at or log.at or 0.0
        if log.forked_at is not None and (at is None or at < log.forked_at):
            return  # replayed from the fork's source
        if (at := at or log.at) is None:
            return
        log.started, log.at = log.started or at, max(at, log.at or at)
        if kind == "runtime.session":
            yield from self._read_event(log, envelope, at)
        elif kind.removeprefix("subagent.control.") in _CONTROL:
            self._read_control(
                log, kind, records.decode_payload(envelope.payload).record or Record(), at
            )
        elif kind in _SETTINGS:
            _read_setting(log, kind, records.decode_payload(envelope.payload))

    def _read_event(self, log: Session, envelope: Envelope, at: float) -> Iterator[Event]:
        kinds = records.decode_kinds(envelope.payload)
        name = kinds.event.kind if kinds.event else ""
        if name not in _LINKS and name not in session.EVENTS.get(kinds.kind, ()):
            return
        payload = records.decode_payload(envelope.payload)
        assert payload.event is not None
        if name in _LINKS:
            self._read_link(log, payload.event, at)
            return
        for event in log.read(kinds.kind, payload, payload.event, envelope.id or str(at), at):
            if name == "model_completed" and isinstance(event, Call) and log.landed is not None:
                announced = self._standing.release(Call, log.landed.id)
                event.aliases = (
                    (log.landed.id, *(event.aliases or ())) if announced else event.aliases
                )
            yield event

    def _read_control(self, log: Session, kind: str, record: Record, at: float) -> None:
        child = self._children.setdefault((log.id, record.subagent_id or ""), Child(log.id, at))
        child.parent = record.parent_session_id or child.parent
        child.session_id = record.child_session_id or record.subagent_session_id or child.session_id
        child.label, child.roll_up, child.at = (
            record.role or child.label,
            record.usage or child.roll_up,
            at,
        )
        if kind.endswith("result_ready"):
            child.outcome = "failed" if record.error_kind else "done"

    def _read_link(self, log: Session, event: records.Event, at: float) -> None:
        session_id = event.child_session_id or (event.session_stream and event.session_stream.id)
        if event.reminder_agent_id and not event.child_session_log_path:
            self._unlogged.add(log.id)
        elif session_id:
            child = self._children.setdefault((log.id, session_id), Child(log.id, at, session_id))
            child.label, child.at = event.reminder_agent_id or event.label or child.label, at
            child.is_reminder, child.roll_up = (
                bool(event.reminder_agent_id),
                event.usage or child.roll_up,
            )
            child.outcome = "done" if event.status in ("completed", "terminal") else child.outcome

    def _present(self) -> Iterator[Event]:
        logs = {log.id: log for log in self._sessions.values() if log.at}
        children: dict[str, Child] = {}
        # A workflow child has two entries. Its own label is better than its role, and it has one roll-up.
        for (_, key), child in sorted(
            self._children.items(), key=lambda item: item[0][1] == item[1].session_id
        ):
            earlier = children.get(child.session_id or key, child)
            child.label, child.roll_up = (
                child.label or earlier.label,
                child.roll_up or earlier.roll_up,
            )
            child.outcome = child.outcome or earlier.outcome
            children[child.session_id or key] = child
        for log in logs.values():
            yield from self._logged(log, children.get(log.id))
        for name, child in children.items():
            if name not in logs and not child.is_reminder:
                state = child.outcome or "running"
                label, partial = child.label or "subagent", child.roll_up is None or None
                yield Agent(
                    id=name,
                    parent=child.parent,
                    label=label,
                    state=state,
                    started=child.started,
                    at=child.at,
                    partial=partial,
                )
            if child.roll_up is not None and not (name in logs and logs[name].has_calls):
                yield Call(
                    id=f"{name}/roll-up",
                    agent=name,
                    ended=child.at,
                    usage=child.roll_up.usage(),
                    responses=None,
                )

    def _logged(self, log: Session, child: Child | None) -> Iterator[Event]:
        parent = child.parent if child else log.parent
        state = (
            log.state if log.state in ("done", "failed") else (child and child.outcome) or log.state
        )
        agent = Agent(id=log.id, parent=parent, state=state, started=log.started, at=log.at)
        agent.partial = log.id in self._unlogged or None
        if parent is not None:
            agent.label = (child and child.label) or "subagent"
        elif (
            log.state is not None or log.has_calls
        ):  # else it may be a child's shadow, which only holds approvals
            agent.label = log.title or "main"
        if parent is not None and (log.is_reminder or (child and child.is_reminder)):
            agent.parent, agent.minor = f"{parent}/reminders", True
            yield Agent(id=agent.parent, parent=parent, label="reminders", minor=True)
        yield agent
        yield from log.flights.values()


def _read_setting(log: Session, kind: str, payload: Payload) -> None:
    record = payload.record or Record()
    if record.model_id not in (None, "same-as-main"):
        run = record.run_stream
        log.models[run.id if isinstance(run, records.Stream) else run] = record.model_id
    log.title = payload.new_name or log.title or PurePath(record.workspace_root or "").name or None
    if kind == "session.end" and log.state not in (None, "failed"):
        log.state = "done"
        log.flights.clear()
