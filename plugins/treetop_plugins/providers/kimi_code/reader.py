"""Reads one Kimi Code session: its `state.json`, and the `wire.jsonl` of each of its agents."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePath

from treetop.api import AgentTracker, Event, Reader, join_label
from treetop_plugins.providers.kimi_code import STATE, records, session_folder
from treetop_plugins.providers.kimi_code.records import Line, ListedAgent, SessionState
from treetop_plugins.providers.kimi_code.wire import HANDLERS, Wire

_ROOT = "main"


class SessionReader(Reader):
    """Owns a `Wire` for each agent of a session. Only the thread that reads the logs calls it.

    An agent's name, such as `agent-0`, repeats in every session, so its id has the session's too.
    """

    global_ids = True

    def __init__(self) -> None:
        self._session_id = ""
        self._state = SessionState()
        self._wires: dict[str, Wire] = {}
        # What each agent has given, in case its lines turn out to be a fork's copies.
        self._given: dict[str, dict[str, type[Event]]] = defaultdict(dict)

    def read(self, path: Path, line: bytes) -> Iterable[Event]:
        self._session_id = self._session_id or session_folder(path).name
        if path.name == STATE:
            self._state = records.decode_state(line)
            return ()
        line_type = records.decode_line_type(line).type
        if line_type == "forked":
            return self._start_fork(path.parent.name, records.decode_line(line).at)
        if line_type in HANDLERS:
            self._wire(path.parent.name).read(records.decode_line(line))
        return ()

    def flush(self) -> list[Event]:
        spawns: dict[str, Line] = {}
        failures: dict[str, float] = {}
        for _, wire in sorted(self._wires.items()):
            spawns.update(wire.spawns)
            failures.update(wire.failures)

        events: list[Event] = []
        for name, wire in self._wires.items():
            if name == _ROOT:
                self._describe_root(wire)
            else:
                self._describe_subagent(name, wire, spawns.get(name))
                _set_outcome(wire, failures.get(name))
            changes = wire.tracker.events()
            self._given[name].update((event.id, type(event)) for event in changes)
            events += changes
        return events

    def _agent_id(self, name: str) -> str:
        return self._session_id if name == _ROOT else f"{self._session_id}/{name}"

    def _wire(self, name: str) -> Wire:
        if name not in self._wires:
            parent = None if name == _ROOT else self._session_id
            self._wires[name] = Wire(AgentTracker(self._agent_id(name), parent))
        return self._wires[name]

    def _start_fork(self, name: str, at: float) -> list[Event]:
        """Take back all of an agent's lines so far, which were copied from another session."""
        self._wires.pop(name, None)
        if name == _ROOT:
            self._wire(name).tracker.turn_ended(at)
        given = self._given.pop(name, {})
        return [kind(id=event_id, withdrawn=True) for event_id, kind in reversed(given.items())]

    def _describe_root(self, wire: Wire) -> None:
        agent = wire.tracker.agent
        agent.cwd = self._state.cwd or self._state.work_dir
        project = PurePath(agent.cwd or "").name
        agent.label = join_label(project, self._state.name) or "main"

    def _describe_subagent(self, name: str, wire: Wire, spawn: Line | None) -> None:
        labels = self._state.agents.get(name, ListedAgent()).labels
        parent = labels.parent_agent_id
        role = labels.profile_name
        task = None
        if spawn is not None:
            parent = parent or spawn.parent_agent_id
            role = role or spawn.subagent_name
            task = spawn.description
        agent = wire.tracker.agent
        agent.parent = self._agent_id(parent or _ROOT)
        agent.label = join_label(role, task) or name
        agent.role = role
        agent.tags = (role,) if role else None


def _set_outcome(wire: Wire, failed_at: float | None) -> None:
    """A subagent that was cut off logs a normal end, so only its parent tells that it failed."""
    tracker = wire.tracker
    is_latest_turn = failed_at is not None and failed_at >= wire.prompted_at
    if is_latest_turn and tracker.agent.state != "failed":
        tracker.outcome = "failed"
        tracker.outcome_error = "max_tokens" if wire.was_truncated else "task_failed"
    else:
        tracker.outcome = None
        tracker.outcome_error = None
