"""Turns one agent's records into calls, tools and a state."""

from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from treetop.api import Agent, Call, Event, State, Stop, Tool, digest
from treetop_plugins.providers.claude_code import records
from treetop_plugins.providers.claude_code.records import Block, Line, Message, Sidecar

_STOPS: dict[str | None, Stop] = {
    "tool_use": "tool",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
}
_SPAWNING = ("Agent", "Task")
_WAITING = (*_SPAWNING, "TaskOutput", "AskUserQuestion", "ExitPlanMode")
_NOT_A_PROMPT = ("<local-command", "<command-name", "<command-message", "<bash-")


class Session:
    """What the transcripts of one session share, and the events that they have yet to give."""

    def __init__(self) -> None:
        self.calls: dict[str, Call] = {}
        self.tools: dict[str, Tool] = {}
        self.others: list[Event] = []
        self.owners: dict[str, Transcript] = {}
        """Whose each message is: side questions and forks repeat their parent's."""
        self.spawn_labels: dict[str, str] = {}
        self.logs_requests = False

    def take(self) -> list[Event]:
        events = [*self.others, *self.calls.values(), *self.tools.values()]
        self.calls, self.tools, self.others = {}, {}, []
        return events


class Request(NamedTuple):
    call: Call
    digest: str | None


class Transcript:
    def __init__(self, agent_id: str, session_id: str, session: Session) -> None:
        self._id, self._session = agent_id, session
        self._is_root = agent_id == session_id
        self._agent = Agent(id=agent_id, parent=None if self._is_root else session_id)
        self._sidecar = Sidecar()
        self._has_lines = False
        self._version: str | None = None
        self._is_fork = self._inherits = False
        self._request: Request | None = None
        self._prompted_at: float | None = None
        self._last_input_at: float | None = None
        self._call: Call | None = None
        self._counted: object = None
        self._open_tools: dict[str, Tool] = {}
        self._announced: str | None = None
        self._unrequested: list[str] = []

    def describe(self, sidecar: Sidecar) -> None:
        self._sidecar = sidecar
        self._agent.label = sidecar.description or sidecar.agent_type
        self._agent.parent = sidecar.parent_agent_id or self._agent.parent
        self._agent.tags = (sidecar.agent_type,) if sidecar.agent_type else None

    def _ask_for(self, model: str | None) -> None:
        """Where no line names the model asked for, the sidecar does: by id, or by an alias such as `haiku`."""
        if model not in (None, "inherit"):
            own = (name for name in self._unrequested if self._session.owners[name] is self)
            self._session.others += [Call(id=name, requested_model=model) for name in own]
            self._unrequested.clear()

    def note_start(self, at: float) -> None:
        if self._agent.started is None:
            self._agent.started = at

    def read(self, line: Line) -> None:
        kind, message = line.type, line.message
        at = line.timestamp.timestamp() if line.timestamp else self._agent.at
        if kind == "assistant":
            if isinstance(message, Message) and not self._inherits:
                self._read_response(line, message, at)
        elif kind == "user":
            if isinstance(message, Message):
                self._read_input(line, message, at)
        elif kind == "api-request":
            self._read_request(line, at)
        elif kind == "fork-context-ref":
            self._is_fork = self._inherits = True
        elif kind == "cost-state" and self._agent.state != "failed":  # written at exit
            self._request = self._prompted_at = None
            self._agent.state = "done"
        elif kind == "custom-title":
            self._agent.label = line.custom_title

    def flush(self) -> None:
        """Give the agent as it stands, and the call that it has in flight, if any."""
        if not self._has_lines and self._is_root:
            return
        self._ask_for(self._sidecar.model)
        flying = self._in_flight()
        if self._announced is not None and (flying is None or flying.id != self._announced):
            self._session.others.append(Call(id=self._announced, withdrawn=True))
        self._announced = flying.id if flying else None
        self._session.others += [self._agent, flying] if flying else [self._agent]
        if self._sidecar.finished and self._agent.state == "running" and flying is None:
            self._session.others.append(Agent(id=self._id, state="done"))

    def _in_flight(self) -> Call | None:
        if self._request is not None:
            return self._request.call
        if (
            self._prompted_at is None
            or self._open_tools
            or (self._session.logs_requests and not self._is_fork)
        ):
            return None
        model = self._call.model if self._call else None
        return Call(
            id=f"{self._id}@{self._prompted_at}",
            agent=self._id,
            started=self._prompted_at,
            requested_model=model,
            default_cap=_default_cap(self._version, model),
        )

    def _set_state(self, state: State, at: float | None) -> None:
        agent = self._agent
        agent.state, self._has_lines = state, True
        if at is not None and at > (agent.at or 0):  # lines are not in the order of their times
            agent.at, agent.started = at, agent.started or at

    def _read_request(self, line: Line, at: float | None) -> None:
        params, earlier = line.params or records.Params(), self._request
        effort = params.output_config and params.output_config.effort
        call = Call(
            id=str(line.id),
            agent=self._id,
            started=at,
            requested_model=params.model,
            cap=params.max_tokens or None,
            effort=None if effort is None else str(effort),
        )
        if (
            earlier is not None
            and earlier.digest is not None
            and earlier.digest == line.request_digest
        ):
            call.retries = (earlier.call.retries or 0) + 1
        self._request, self._session.logs_requests = Request(call, line.request_digest), True
        self._set_state("running", at)

    def _read_response(self, line: Line, message: Message, at: float | None) -> None:
        if message.model == "<synthetic>":
            return self._read_error(line, at)
        session = self._session
        if message.id is None or line.request_session_id not in (None, line.session_id):
            return None  # a fork's copy
        owner = session.owners.setdefault(message.id, self)
        if owner is not self and not (self._is_root or self._id == owner._agent.parent):
            return None
        session.owners[message.id] = self
        call = (
            self._call
            if self._call is not None and self._call.id == message.id
            else self._begin(line, message)
        )
        session.calls[call.id] = call
        if at is not None and at > (call.ended or 0):
            call.ended = at
        if (counted := (message.usage, message.stop_reason)) != self._counted:
            self._counted = counted
            self._read_usage(call, message)
        for block in message.content if isinstance(message.content, list) else ():
            if block.type == "tool_use" and block.id:
                self._begin_tool(block.id, block, at)
            elif block.type == "thinking" and len(block.signature) > len('""'):
                call.signature_class = "anthropic"
        # The oldest versions log no stop reason: there, a response with no tool call ends the turn.
        turn_over = call.stop == "end" or (
            call.stop is None and not self._open_tools and _ends_in_text(message)
        )
        self._set_state(("waiting" if self._is_root else "done") if turn_over else "running", at)
        return None

    def _begin(self, line: Line, message: Message) -> Call:
        assert message.id is not None
        self._version, self._counted = line.version, None
        request = (
            self._request.call
            if self._request and line.request_ref in (None, self._request.call.id)
            else None
        )
        call = self._call = Call(
            id=message.id,
            agent=self._id,
            model=message.model,
            requested_model=line.requested_model or (request.requested_model if request else None),
            effort=None if line.effort is None else str(line.effort),
            started=request.started if request else self._last_input_at,
        )
        if request is not None:
            call.cap, call.retries = request.cap, request.retries
        if call.requested_model is None and not self._is_root:
            self._unrequested.append(call.id)
        if call.cap is None:
            call.default_cap = _default_cap(line.version, message.model)
        flown = self._in_flight() if self._announced else None
        if flown is not None and flown.id == self._announced and (request or self._request is None):
            call.aliases, self._announced = (flown.id,), None
        if request is not None:
            self._request = None
        self._prompted_at = None
        self._open_tools.clear()
        return call

    def _read_usage(self, call: Call, message: Message) -> None:
        counts, reason = records.decode_usage(message.usage), message.stop_reason
        if counts is None or (reason is None and call.stop is not None):
            return
        call.usage = counts.usage()
        call.service_tier = "fast" if counts.speed == "fast" else None
        if reason is not None:
            call.stop, call.basis = _STOPS.get(reason, "end"), None
        else:
            call.basis = "lower_bound"  # a placeholder, which a later line may correct
        for index, extra in enumerate(counts.iterations or ()):
            if extra.type in ("compaction", "advisor_message"):
                name, model = f"{call.id}/{index}", extra.model or call.model
                self._session.calls[name] = Call(
                    id=name,
                    agent=self._id,
                    model=model,
                    ended=call.ended,
                    stop="end",
                    usage=extra.usage(),
                )

    def _read_error(self, line: Line, at: float | None) -> None:
        if line.is_api_error_message:
            failed = self._in_flight() or Call(id=f"{self._id}@{at}", agent=self._id)
            failed.ended, failed.stop, failed.error = (
                at,
                "error",
                str(line.api_error_status or "API error"),
            )
            self._session.calls[failed.id] = failed
            self._announced = None if self._announced == failed.id else self._announced
        self._request = self._prompted_at = None
        self._set_state(
            "failed" if line.is_api_error_message else "waiting" if self._is_root else "done", at
        )

    def _begin_tool(self, tool_id: str, block: Block, at: float | None) -> None:
        arguments = bytes(block.input)
        tool = Tool(
            id=tool_id, agent=self._id, name=block.name, started=at, digest=digest(arguments)
        )
        self._session.tools[tool_id] = self._open_tools[tool_id] = tool
        tool.waits = block.name in _WAITING or None
        if block.name in _SPAWNING:
            with suppress(ValueError):
                self._session.spawn_labels[tool_id] = (
                    records.decode_spawn_input(arguments).description or ""
                )

    def _read_input(self, line: Line, message: Message, at: float | None) -> None:
        self._inherits, self._version, content = False, line.version, message.content
        if self._is_root and self._agent.label is None and line.cwd:
            self._agent.label = PurePath(line.cwd).name
        if line.is_compact_summary or (
            isinstance(content, str) and content.startswith(_NOT_A_PROMPT)
        ):
            return
        for block in content if isinstance(content, list) else ():
            if block.tool_use_id is not None:
                self._end_tool(block.tool_use_id, block, line, at)
        self._last_input_at = at
        if _is_interruption(content):
            self._request = self._prompted_at = None
            self._open_tools.clear()
            self._set_state("waiting" if self._is_root else "failed", at)
        else:
            self._prompted_at = at
            self._set_state("running", at)

    def _end_tool(self, tool_id: str, block: Block, line: Line, at: float | None) -> None:
        if (tool := self._open_tools.pop(tool_id, None)) is None:
            return
        tool.ended, tool.failed = at, bool(block.is_error)
        self._session.tools[tool_id] = tool
        if label := self._session.spawn_labels.pop(tool_id, None):
            with suppress(ValueError):
                if child := records.decode_spawn_result(bytes(line.tool_use_result)).agent_id:
                    self._session.others.append(Agent(id=child, parent=self._id, label=label))


def _is_interruption(content: list[Block] | str | None) -> bool:
    if isinstance(content, list):  # after any results of the tools that it cut short
        return (
            bool(content and content[-1].text)
            and b"[Request interrupted" in bytes(content[-1].text)[:32]
        )
    return (content or "").startswith("[Request interrupted")


def _ends_in_text(message: Message) -> bool:
    return isinstance(message.content, list) and [block.type for block in message.content[-1:]] == [
        "text"
    ]


def _default_cap(version: str | None, model: str | None) -> int | None:
    """What the CLI asks for. Only the versions that were observed are sure; those between take the older's."""
    try:
        number = tuple(map(int, (version or "").split(".")))
    except ValueError:
        return None
    if number < (2, 1, 222) or (model or "").startswith("claude-haiku-4"):
        return 32_000
    return 64_000 if number < (2, 1, 358) else 128_000
