"""Turns the lines of one Claude Code agent into calls, tools and a state.

- A `user` line is input for the model: a prompt, or a tool's result.
- An `api-request` line is one attempt at a call. Only newer versions write it, and never for a
  subagent that is a fork.
- An `assistant` line is one block of a response. Each repeats the response's id and its usage,
  and the last is right. A line whose model is `<synthetic>` is Claude Code's own, and no call.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple

from treetop.api import AgentTracker, Call, Event, Tool, digest
from treetop.api.usage import anthropic_stop
from treetop_plugins.providers.claude_code import records
from treetop_plugins.providers.claude_code.caps import default_cap
from treetop_plugins.providers.claude_code.records import Block, Line, Message, Sidecar

LINE_TYPES = frozenset(
    ("assistant", "user", "api-request", "fork-context-ref", "cost-state", "custom-title")
)
_SPAWNING_TOOLS = ("Agent", "Task")
_WAITING_TOOLS = (*_SPAWNING_TOOLS, "TaskOutput", "AskUserQuestion", "ExitPlanMode")


class Spawn(NamedTuple):
    """What a parent's transcript says of a child. The oldest versions have no sidecar to say it."""

    child_id: str
    parent_id: str
    session_id: str
    label: str


@dataclass
class Session:
    """What the transcripts of one session share. It belongs to their reader."""

    owners: dict[str, "Transcript"] = field(default_factory=dict)
    """Whose each response is, by its id. Side questions and forks repeat their parent's."""
    spawns: list[Spawn] = field(default_factory=list)
    """The spawns that the reader has yet to pass on to the children."""
    logs_requests: bool = False
    """Whether any `api-request` line has been seen."""


class Transcript:
    """Follows one agent. It owns the agent's tracker and the response that is being read.

    Only the thread that reads the logs calls it.
    """

    def __init__(self, agent_id: str, session_id: str, session: Session) -> None:
        self.id = agent_id
        self.is_root = agent_id == session_id
        self._session_id = session_id
        self._session = session
        self._tracker = AgentTracker(agent_id, None if self.is_root else session_id)
        self._sidecar = Sidecar()
        self._spawn: Spawn | None = None
        self._is_fork = False
        self._in_copied_history = False
        self._last_input_at: float | None = None
        self._last_request_id = ""
        self._last_request_digest: str | None = None
        self._call: Call | None = None
        self._last_usage_and_stop: object = None
        self._calls_without_requested_model: list[str] = []
        self._labels_by_spawning_tool: dict[str, str] = {}

    def read(self, line: Line) -> None:
        """Take in a line of one of the `LINE_TYPES`."""
        tracker = self._tracker
        message = line.message
        at = line.timestamp.timestamp() if line.timestamp else tracker.agent.at
        if line.type == "assistant" and isinstance(message, Message):
            self._read_assistant(line, message, at)
        elif line.type == "user" and isinstance(message, Message):
            self._read_user(line, message, at)
        elif line.type == "api-request":
            self._read_request(line, at)
        elif line.type == "fork-context-ref":
            # A copy of the parent's last response follows, up to the fork's first `user` line.
            self._is_fork = True
            self._in_copied_history = True
        elif line.type == "cost-state" and tracker.agent.state is not None:
            # It is written at exit. Its totals repeat those of the whole tree, and are not read.
            tracker.exited(None)
        elif line.type == "custom-title" and line.custom_title:
            tracker.agent.label = line.custom_title

    def note_start(self, at: float) -> None:
        """Take `at` as the start of the session, unless an earlier line has given one."""
        if self._tracker.agent.started is None:
            self._tracker.agent.started = at

    def events(self) -> list[Event]:
        """Return what has changed since the last time."""
        tracker = self._tracker
        if self.is_root and tracker.agent.state is None:
            return []  # The session has had no prompt.
        self._fill_in_requested_models()
        # A subagent that has finished can be sent a new task, while its sidecar stays as it is.
        is_between_calls = tracker.agent.state == "running" and not tracker.in_flight()
        tracker.outcome = "done" if self._sidecar.finished and is_between_calls else None
        return tracker.events()

    # What other files say of a subagent

    def read_sidecar(self, sidecar: Sidecar) -> None:
        """Take in the subagent's sidecar."""
        self._sidecar = sidecar
        self._describe_subagent()

    def note_spawn(self, spawn: Spawn) -> None:
        """Take in what the parent's transcript says of this subagent."""
        self._spawn = spawn
        self._describe_subagent()

    def _describe_subagent(self) -> None:
        """The sidecar outranks the parent's transcript, whichever is read first."""
        agent = self._tracker.agent
        sidecar = self._sidecar
        spawn_label = None
        if self._spawn is not None:
            agent.parent = self._spawn.parent_id
            spawn_label = self._spawn.label
        agent.parent = sidecar.parent_agent_id or agent.parent
        agent.label = sidecar.description or spawn_label or sidecar.agent_type
        agent.tags = (sidecar.agent_type,) if sidecar.agent_type else None

    def _fill_in_requested_models(self) -> None:
        """Where no line names the model that was asked for, the sidecar does."""
        model = self._sidecar.model
        if model in (None, "inherit"):
            return
        for call_id in self._calls_without_requested_model:
            if self._session.owners[call_id] is self:
                self._tracker.record(Call(id=call_id, requested_model=model))
        self._calls_without_requested_model.clear()

    # `user` lines

    def _read_user(self, line: Line, message: Message, at: float | None) -> None:
        tracker = self._tracker
        self._in_copied_history = False
        if self.is_root and tracker.agent.label is None and line.cwd:
            tracker.agent.label = PurePath(line.cwd).name
        if line.is_compact_summary or message.is_local_command():
            return

        for block in message.blocks():
            if block.tool_use_id is not None:
                self._end_tool(block.tool_use_id, block, line, at)

        self._last_input_at = at
        if message.is_interruption():
            tracker.close_tools()
            tracker.interrupted(at)
        elif self._session.logs_requests and not self._is_fork:
            tracker.working(at)  # An `api-request` line will announce the call.
        else:
            model = self._call.model if self._call else None
            cap = default_cap(line.version, model)
            tracker.prompted(at, requested_model=model, default_cap=cap)

    def _end_tool(self, tool_id: str, result: Block, line: Line, at: float | None) -> None:
        if self._tracker.tool_ended(tool_id, at, bool(result.is_error)) is None:
            return
        label = self._labels_by_spawning_tool.pop(tool_id, None)
        if not label:
            return
        with suppress(ValueError):  # A spawn that fails has a string for its result.
            child_id = records.decode_spawn_result(line.tool_use_result).agent_id
            if child_id:
                self._session.spawns.append(Spawn(child_id, self.id, self._session_id, label))

    # `api-request` lines

    def _read_request(self, line: Line, at: float | None) -> None:
        params = line.params or records.Params()
        effort = params.output_config.effort if params.output_config else None
        request = Call(
            id=str(line.id),
            started=at,
            requested_model=params.model,
            cap=params.max_tokens or None,
            effort=None if effort is None else str(effort),
        )
        # An agent has one request at a time. A retry has a new id and the same digest.
        unanswered = self._tracker.requests.get(self._last_request_id)
        if unanswered is not None:
            self._tracker.drop_in_flight(unanswered.id)
            if line.request_digest and line.request_digest == self._last_request_digest:
                request.retries = (unanswered.retries or 0) + 1

        self._tracker.requested(request)
        self._last_request_id = request.id
        self._last_request_digest = line.request_digest
        self._session.logs_requests = True

    # `assistant` lines

    def _read_assistant(self, line: Line, message: Message, at: float | None) -> None:
        if self._in_copied_history:
            return
        if message.model == "<synthetic>":
            self._read_synthetic(line, at)
        elif message.id is not None and self._claim(message.id, line):
            self._read_response(message.id, message, line, at)

    def _read_response(
        self, message_id: str, message: Message, line: Line, at: float | None
    ) -> None:
        call = self._call
        if call is None or call.id != message_id:
            call = self._begin_response(message_id, message.model, line, at)
        else:
            self._tracker.record(call)
            if at is not None and at > (call.ended or 0):
                call.ended = at
        if (message.usage, message.stop_reason) != self._last_usage_and_stop:
            self._read_usage(call, message)
        self._read_blocks(call, message, at)

        if call.stop == "end" or (call.stop is None and self._looks_final(message)):
            self._tracker.turn_ended(at)
        else:
            self._tracker.working(at)

    def _read_synthetic(self, line: Line, at: float | None) -> None:
        if line.is_api_error_message:
            self._tracker.request_failed(at, str(line.api_error_status or "API error"))
            self._tracker.failed(at)
        else:
            self._tracker.turn_ended(at)

    def _claim(self, message_id: str, line: Line) -> bool:
        """Take a response as this agent's. Return False if the line is a copy of another's."""
        if line.request_session_id not in (None, line.session_id):
            return False  # A forked session has copied it from its source.
        owners = self._session.owners
        owner = owners.setdefault(message_id, self)
        if owner is self:
            return True
        # A child that repeats its parent's response can be read first.
        if self.is_root or owner._tracker.agent.parent == self.id:
            owners[message_id] = self
            return True
        return False

    def _begin_response(
        self, message_id: str, model: str | None, line: Line, at: float | None
    ) -> Call:
        tracker = self._tracker
        request_id = line.request_ref or self._last_request_id
        request = tracker.requests.get(request_id)
        call = Call(
            id=message_id,
            model=model,
            requested_model=line.requested_model,
            effort=None if line.effort is None else str(line.effort),
            started=request.started if request else self._last_input_at,
            ended=at,
        )
        tracker.responded(call, request_id)
        tracker.close_tools()
        if call.cap is None:
            call.default_cap = default_cap(line.version, model)
        if call.requested_model is None and not self.is_root:
            self._calls_without_requested_model.append(call.id)
        self._call = call
        self._last_usage_and_stop = None
        return call

    def _read_usage(self, call: Call, message: Message) -> None:
        self._last_usage_and_stop = (message.usage, message.stop_reason)
        counts = records.decode_usage(message.usage)
        stop = anthropic_stop(message.stop_reason)
        # A line with no stop reason has a placeholder for its output, which a final line outranks.
        if counts is None or (stop is None and call.stop is not None):
            return

        call.usage = counts.usage()
        call.service_tier = counts.service_tier
        call.stop = stop
        call.basis = "lower_bound" if stop is None else None
        for side in counts.side_calls():
            side_call = Call(
                id=f"{call.id}/{side.position}",
                model=side.model or call.model,
                ended=call.ended,
                stop="end",
                usage=side.usage,
            )
            self._tracker.record(side_call)

    def _read_blocks(self, call: Call, message: Message, at: float | None) -> None:
        for block in message.blocks():
            if block.type == "tool_use" and block.id:
                self._begin_tool(block.id, block, at)
            elif block.type == "thinking" and len(block.signature) > len('""'):
                call.signature_class = "anthropic"

    def _begin_tool(self, tool_id: str, block: Block, at: float | None) -> None:
        arguments = bytes(block.input)
        tool = Tool(id=tool_id, name=block.name, started=at, digest=digest(arguments))
        if block.name in _WAITING_TOOLS:
            tool.waits = True
        self._tracker.tool_started(tool)
        if block.name in _SPAWNING_TOOLS:
            with suppress(ValueError):  # The model can write arguments of any shape.
                description = records.decode_spawn_input(arguments).description
                self._labels_by_spawning_tool[tool_id] = description or ""

    def _looks_final(self, message: Message) -> bool:
        """The oldest versions log no stop reason. There, text with no tool call ends the turn."""
        blocks = message.blocks()
        return bool(blocks) and blocks[-1].type == "text" and not self._tracker.open_tools
