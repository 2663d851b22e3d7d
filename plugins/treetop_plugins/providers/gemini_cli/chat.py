"""Turns the messages of one Gemini CLI file into calls, tools and a state."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from treetop.api import Agent, Call, Event, State, Tool, digest, epoch
from treetop_plugins.providers.gemini_cli import records
from treetop_plugins.providers.gemini_cli.records import Message, ToolCall

_FINISHED = ("success", "error", "cancelled")


@dataclass
class Spawn:
    """A parent's call of a subagent."""

    label: str
    prompt: str
    at: float
    agent_id: str | None
    outcome: State | None
    ended: float | None


class Chat:
    def __init__(self, agent_id: str, parent: str | None, started: float | None) -> None:
        self.id, self.parent, self.started = agent_id, parent, started
        self.first_text: str | None = None
        self.spawns: dict[str, Spawn] = {}
        self.state: State | None = None
        self.at = 0.0
        self.model: str | None = None
        self.prompted_at: float | None = None
        self._last_input_at: float | None = None
        self._seen: set[str] = set()

    def agent(self) -> Agent:
        return Agent(
            id=self.id, parent=self.parent, state=self.state, at=self.at, started=self.started
        )

    def read(self, message: Message) -> Iterator[Event]:
        if message.id is None or message.timestamp is None:
            return
        at = epoch(message.timestamp)
        if self.started is not None and at < self.started:
            return  # copied from another session
        is_new = message.id not in self._seen
        if message.type == "user" and is_new:
            self._read_prompt(message, at)
        elif message.type == "gemini" and (message.tokens or message.tool_calls):
            yield from self._read_response(message.id, message, at, is_new)
        elif message.type in ("gemini", "error") and is_new and at >= self.at:
            self.prompted_at, self.at = None, at
            self.state = "failed" if message.type == "error" and self.parent else "waiting"
        self._seen.add(message.id)

    def _read_prompt(self, message: Message, at: float) -> None:
        text = (
            records.text_of(message)
            if self.first_text is None or len(message.content) < 200_000
            else ""
        )
        # A root's context record starts no call. A subagent's task can follow project memory.
        if self.parent is None and text.startswith(("<session_context>", "<state_snapshot>")):
            return
        if self.first_text is None:
            self.first_text = text if self.parent else ""
        if at >= self.at:
            self.prompted_at = self._last_input_at = self.at = at
            self.state = "running"

    def _read_response(
        self, message_id: str, message: Message, at: float, is_new: bool
    ) -> Iterator[Event]:
        if message.tokens is not None:
            started = self._last_input_at if is_new and (self._last_input_at or at) <= at else None
            usage = message.tokens.usage()
            yield Call(
                id=message_id,
                agent=self.id,
                requested_model=message.model,
                started=started,
                ended=at,
                usage=usage,
            )
        tools = [self._tool(call, at) for call in message.tool_calls or ()]
        yield from tools
        latest = max([at, *(tool.ended or at for tool in tools)])
        if latest < self.at:
            return
        self.model, self.at, self.prompted_at = message.model, latest, None
        if any(tool.name == "complete_task" and tool.ended and not tool.failed for tool in tools):
            self.state = "done"
        else:
            self.state = "running" if tools or self.parent else "waiting"
        if tools and all(tool.ended for tool in tools):
            self._last_input_at = latest  # before 0.44, tool results have no record of their own

    def _tool(self, call: ToolCall, at: float) -> Tool:
        ended = epoch(call.timestamp) if call.status in _FINISHED and call.timestamp else None
        display = call.result_display if isinstance(call.result_display, dict) else {}
        spawns = call.name == "invoke_agent" or bool(display.get("isSubagentProgress"))
        # The status of a spawning call says success even when the subagent failed.
        failed = call.status != "success" or display.get("state") in ("error", "cancelled")
        if spawns:
            with suppress(ValueError):
                asked = records.decode_spawn_arguments(bytes(call.args))
                outcome: State | None = None if ended is None else "failed" if failed else "done"
                label, prompt = (
                    asked.agent_name or call.name or "",
                    asked.prompt or asked.query or "",
                )
                self.spawns[call.id] = Spawn(label, prompt, at, call.agent_id, outcome, ended)
        return Tool(
            id=f"{self.id}::{call.id}",
            agent=self.id,
            name=call.name,
            started=at,
            ended=ended,
            failed=failed if ended else None,
            digest=digest(b"".join(bytes(call.args).split())),  # the old format is indented
            waits=spawns or call.name == "ask_user" or None,
        )
