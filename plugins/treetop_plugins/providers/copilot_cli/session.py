"""Says what each line of a log means for a session and its subagents."""

from collections.abc import Callable
from pathlib import Path, PurePath

from treetop.api import AgentTracker, Call, Event, Usage, join_label
from treetop.api.usage import is_unique_id
from treetop_plugins.providers.copilot_cli import records
from treetop_plugins.providers.copilot_cli.conversation import Conversation
from treetop_plugins.providers.copilot_cli.records import Data, Line, Place
from treetop_plugins.providers.copilot_cli.stored_usage import StoredUsage
from treetop_plugins.providers.copilot_cli.title import Title


class Session:
    """Owns a `Conversation` for each agent, and passes each line to the one that it belongs to."""

    def __init__(self, path: Path, line: Line) -> None:
        start = records.decode_start(line.data)
        self._started = max(0, min(start.start_time.timestamp(), line.at))
        self._last_line_at = self._started
        self._root = Conversation(start.session_id)
        self._root.model = start.selected_model
        self._root.tracker.agent.started = self._started
        self._root.tracker.turn_ended(line.at)
        self._move_to(start.context)
        # The keys are the log's ids of the agents, in which the root has none.
        self._agents: dict[str | None, Conversation] = {None: self._root}
        self._agent_by_tool_call: dict[str | None, str] = {}
        self._changed = {self._root.id: self._root}
        self._title = Title(path.with_name("workspace.yaml"))
        self._stored = StoredUsage(path, self._root.id, self._started)

    def read(self, line: Line) -> None:
        """Read any line after the first."""
        if line.type == "session.context_changed" and line.agent_id is None:
            if line.at >= self._started:
                self._move_to(records.decode_place(line.data))
            return
        handler = _HANDLERS.get(line.type)
        if handler is None:
            return
        data = records.decode_data(line.data)
        if line.type == "user.message" and line.agent_id is None:
            self._title.note_prompt(data.content)
        if line.at < self._started:
            # A fork begins with a copy of its source's lines, which keep their times.
            self._stored.is_fork = True
            return
        handler(self, self._agent_of(line, data), line, data)
        self._last_line_at = max(self._last_line_at, line.at)

    def events(self) -> list[Event]:
        """Return what has changed, in the log or in the files that go with it."""
        root = self._root.tracker.agent
        folder = PurePath(root.cwd or "").name
        root.label = join_label(root.project or folder, self._title.current()) or "main"
        changed = self._changed.values()
        self._changed = {self._root.id: self._root}
        events = AgentTracker.events_of(agent.tracker for agent in changed)
        return events + self._stored.events(self._agents)

    def _move_to(self, place: Place | None) -> None:
        if place is not None and place.cwd:
            root = self._root.tracker.agent
            root.cwd = place.cwd
            root.project = PurePath(place.git_root or "").name or None
            root.branch = place.branch

    # Agents

    def _agent_of(self, line: Line, data: Data) -> Conversation:
        key = line.agent_id or None
        if key is None and line.type.startswith("subagent."):
            key = self._agent_by_tool_call.get(data.tool_call_id, data.tool_call_id)
        elif key is None and data.parent_tool_call_id:
            key = self._agent_by_tool_call.get(data.parent_tool_call_id, data.parent_tool_call_id)
        if key is not None and key not in self._agents:
            # One that has no start here can be inherited from the source of a fork.
            is_unique = line.type == "subagent.started" and is_unique_id(key)
            agent_id = key if is_unique else f"{self._root.id}/{key}"
            self._agents[key] = Conversation(agent_id, self._root.id)
        if key is not None and line.type == "subagent.started" and data.tool_call_id:
            self._agent_by_tool_call[data.tool_call_id] = key
        return self._touch(self._agents[key])

    def _touch(self, agent: Conversation) -> Conversation:
        """Note that an agent may have new events, and return it."""
        self._changed[agent.id] = agent
        return agent

    def _caller_of(self, tool_call_id: str | None) -> Conversation | None:
        for agent in self._agents.values():
            if agent.tool_id(tool_call_id) in agent.tracker.open_tools:
                return agent
        return None

    def _busy_subagents(self) -> list[Conversation]:
        agents = self._agents.values()
        return [agent for agent in agents if agent.is_in_turn and agent is not self._root]

    def _subagent_started(self, agent: Conversation, line: Line, data: Data) -> None:
        if agent is self._root:
            return
        parent = self._agents.get(data.parent_id or "") or self._caller_of(data.tool_call_id)
        event = agent.tracker.agent
        if parent is not None and parent is not agent:
            event.parent = parent.id
        event.label = data.agent_display_name or data.agent_name
        event.tags = (data.agent_name,) if data.agent_name else None
        agent.model = data.model
        agent.tracker.working(line.at)

    def _subagent_ended(self, agent: Conversation, line: Line, data: Data) -> None:
        if data.cancelled:
            agent.cut_off(line.at)
        elif line.type == "subagent.failed":
            agent.tracker.failed(line.at, agent.tracker.agent.error)
        else:
            agent.tracker.exited(line.at)
        agent.abandon_tools(line.at)
        self._settle_idle_root(line.at)

    def _settle_idle_root(self, at: float) -> None:
        """Between its turns, the root waits for any subagents at work, and then for a prompt."""
        tracker = self._root.tracker
        if tracker.agent.state != "waiting" or self._root.is_in_turn:
            return
        if self._busy_subagents():
            tracker.paused(at, "children")
        else:
            tracker.turn_ended(at)

    # Calls

    def _user_message(self, agent: Conversation, line: Line, data: Data) -> None:
        if not agent.tracker.in_flight():
            agent.prompted(line.at)

    def _turn_start(self, agent: Conversation, line: Line, data: Data) -> None:
        agent.abandon_tools(None)
        agent.prompted(line.at)

    def _model_change(self, agent: Conversation, line: Line, data: Data) -> None:
        agent.model = data.new_model

    def _usage_record(self, agent: Conversation, line: Line, data: Data) -> None:
        if data.usage is None:
            raise ValueError("a usage record has no usage")
        call = data.usage.call(self._call_id(line, data.usage.api_call_id), line.at)
        if data.usage.initiator == "compaction":
            return  # `session.compaction_complete` has the same call.
        self._stored.note_usage_record(call)
        agent.responded(call)
        root = self._root.tracker.agent
        root.quotas = data.usage.quotas(line.at) or root.quotas

    def _assistant_message(self, agent: Conversation, line: Line, data: Data) -> None:
        has_usage_records = self._stored.run_has_usage_records
        if not has_usage_records:
            self._response_without_record(agent, line, data)
        agent.tracker.seen(line.at)
        is_last_chunk = data.chunk_index + 1 >= data.chunk_count
        # After a response that was cut off, the program asks again by itself.
        is_cut_off = agent.last_call is not None and agent.last_call.stop == "length"
        if data.tool_requests or is_cut_off or not is_last_chunk:
            return
        # Without a record, a cut cannot be told. A subagent then ends with `subagent.completed`.
        if has_usage_records or agent is self._root:
            agent.tracker.turn_ended(line.at)
            self._settle_idle_root(line.at)

    def _response_without_record(self, agent: Conversation, line: Line, data: Data) -> None:
        call = agent.last_call
        call_id = self._call_id(line, data.api_call_id)
        if call is None or (call.id != call_id and data.chunk_index == 0):
            call = Call(id=call_id, requested_model=data.model or agent.model, ended=line.at)
            call.basis = "lower_bound"
            agent.responded(call)
            self._stored.note_message(call)
        if data.output_tokens is not None and call.basis == "lower_bound":
            call.usage = Usage(output=data.output_tokens)
            agent.tracker.record(call)

    def _compaction(self, agent: Conversation, line: Line, data: Data) -> None:
        if data.compaction_tokens_used is not None:
            call = data.compaction_tokens_used.call(self._call_id(line, None), line.at)
            call.requested_model = call.requested_model or data.model or agent.model
            call.context_tokens = 0
            agent.tracker.record(call)
            self._stored.note_compaction(call)
        elif data.success:
            agent.tracker.agent.partial = True
        if data.success:
            agent.tracker.compacted(line.at, data.post_compaction_tokens)
        agent.tracker.seen(line.at)

    def _context_cleared(self, agent: Conversation, line: Line, data: Data) -> None:
        agent.tracker.compacted(line.at)

    def _info(self, agent: Conversation, line: Line, data: Data) -> None:
        """A rewind deletes the latest turns from the log, although their tokens were spent."""
        if data.info_type == "rewind":
            self._stored.note_rewind(self._last_line_at, line.at)
            if not self._stored.rows.store_exists():
                agent.tracker.agent.partial = True
            agent.tracker.compacted(line.at)

    def _call_id(self, line: Line, response_id: str | None) -> str:
        """Prefer the vendor's id, by which a call that the tap saw too counts once."""
        if response_id and is_unique_id(response_id):
            return response_id
        return f"{self._root.id}/{line.id or line.at}"

    # Tools

    def _tool_start(self, agent: Conversation, line: Line, data: Data) -> None:
        agent.tool_started(line.at, data)

    def _tool_complete(self, agent: Conversation, line: Line, data: Data) -> None:
        agent.tool_ended(line.at, data)

    def _permission_requested(self, agent: Conversation, line: Line, data: Data) -> None:
        if data.resolved_by_hook:
            return
        tool_call_id = data.permission_request.tool_call_id if data.permission_request else None
        agent = self._touch(self._caller_of(tool_call_id) or agent)
        tool = agent.tracker.open_tools.get(agent.tool_id(tool_call_id))
        agent.permission_requested(line.at, data.request_id, tool)

    def _permission_completed(self, agent: Conversation, line: Line, data: Data) -> None:
        for asker in self._agents.values():
            if data.request_id in asker.permissions:
                self._touch(asker).permission_completed(line.at, data.request_id)

    # Ends

    def _error(self, agent: Conversation, line: Line, data: Data) -> None:
        error = str(data.status_code or data.error_type or "error")
        if agent.tracker.in_flight():
            agent.tracker.request_failed(line.at, error)
        agent.permissions = {}
        agent.tracker.failed(line.at, error)

    def _abort(self, agent: Conversation, line: Line, data: Data) -> None:
        """Its subagents go on in the background, until the user stops them too."""
        agent.cut_off(line.at)
        self._settle_idle_root(line.at)

    def _shutdown(self, agent: Conversation, line: Line, data: Data) -> None:
        if agent is not self._root:
            agent.tracker.exited(line.at)
            return
        self._cut_off_all(line.at)
        if data.shutdown_type == "error":
            agent.tracker.failed(line.at, agent.tracker.agent.error)
        agent.tracker.exited(line.at)
        self._stored.note_totals(line.at, data.model_metrics or {})

    def _resume(self, agent: Conversation, line: Line, data: Data) -> None:
        if agent is not self._root or data.already_in_use or data.session_was_active:
            return
        # Whatever is still at work was killed, at a time that no line tells.
        self._cut_off_all(None)
        agent.tracker.turn_ended(line.at)
        self._move_to(data.context)
        self._stored.note_new_run(line.at)

    def _cut_off_all(self, at: float | None) -> None:
        for agent in self._agents.values():
            if agent.is_in_turn:
                self._touch(agent).cut_off(at)


# The running totals in `subagent.completed` and `session.usage_checkpoint` are never counted.
_HANDLERS: dict[str, Callable[[Session, Conversation, Line, Data], None]] = {
    "abort": Session._abort,
    "assistant.message": Session._assistant_message,
    "assistant.turn_start": Session._turn_start,
    "permission.completed": Session._permission_completed,
    "permission.requested": Session._permission_requested,
    "session.compaction_complete": Session._compaction,
    "session.context_cleared": Session._context_cleared,
    "session.error": Session._error,
    "session.info": Session._info,
    "session.model_change": Session._model_change,
    "session.resume": Session._resume,
    "session.shutdown": Session._shutdown,
    "session.usage_record": Session._usage_record,
    "subagent.completed": Session._subagent_ended,
    "subagent.failed": Session._subagent_ended,
    "subagent.started": Session._subagent_started,
    "tool.execution_complete": Session._tool_complete,
    "tool.execution_start": Session._tool_start,
    "user.message": Session._user_message,
}
