"""Who makes each call: an agent that the request's headers name, or else a conversation."""

import re
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote

from treetop.api import Agent, Event, State, Stop, Tool, canonical_model
from treetop_plugins.capture.tap.protocols.reply import Asked

# The tap cannot tell a tool that hangs from a program that has ended, so it lets go of a quiet caller.
_QUIET_S = 300.0
# A tree leaves the monitor's window only as a whole, so conversations must not join one for ever.
_GROUP_S = 3600.0
_MAX_CALLERS = 10_000
_MAX_NAME = 200
_CODEX_NAME = re.compile(r'"agent_name"\s*:\s*"(?:[^"]*/)?([^"/]+)"')


@dataclass(eq=False)
class Caller:
    agent: Agent
    seen_at: float
    in_flight: int = 0
    asked: Asked = field(default_factory=Asked)
    stop: Stop | None = None
    failures: int = 0
    """How often in a row its latest request has failed."""
    open_tools: list[str] = field(default_factory=list)
    gave: frozenset[str] = frozenset()
    """The vendor's ids for its latest response and that response's tool calls."""

    def begin(self, asked: Asked, now: float) -> Iterator[Event]:
        if (asked.opening, asked.turns) != (self.asked.opening, self.asked.turns):
            self.failures = 0
        self.asked, self.in_flight, self.seen_at = asked, self.in_flight + 1, now
        yield from (
            Tool(id=name, origin="wire", agent=self.agent.id, ended=now) for name in self.open_tools
        )
        self.open_tools = []
        yield self.event("running")

    def end(self, stop: Stop, now: float) -> Agent:
        self.stop, self.in_flight, self.seen_at = stop, self.in_flight - 1, now
        self.failures = self.failures + 1 if stop == "error" else 0
        if self.in_flight or stop == "tool":
            return self.event("running")
        return self.event("done" if stop == "end" and self.agent.parent else "waiting")

    def event(self, state: State) -> Agent:
        agent = self.agent
        return Agent(
            id=agent.id,
            origin="wire",
            parent=agent.parent,
            label=agent.label,
            provider=agent.provider,
            provisional=agent.provisional,
            state=state,
            at=self.seen_at,
        )


class Callers:
    def __init__(self, label: str) -> None:
        """`label` names the row that conversations hang under."""
        self._label, self._scope = label, secrets.token_hex(6)
        self._callers: dict[str, Caller] = {}
        self._group, self._group_began, self._conversations = "", 0.0, 0

    def identify(
        self, headers: Mapping[str, str], asked: Asked, now: float
    ) -> tuple[Caller, list[Event]]:
        """The caller, and the events for any row that is new above it."""
        if (agent := self._named(headers)) is not None:
            caller = self._callers.setdefault(agent.id, Caller(agent, now))
            caller.agent.parent = agent.parent or caller.agent.parent
            return caller, []
        if (continued := self._continued(asked)) is not None:
            return continued, []
        if now - self._group_began > _GROUP_S or not any(
            each.agent.provisional for each in self._callers.values()
        ):
            self._group, self._group_began = f"tap-{secrets.token_hex(4)}", now
        self._conversations += 1
        agent = Agent(
            id=f"{self._group}/{self._conversations}",
            parent=self._group,
            label=f"{canonical_model(asked.model or 'conversation')[:_MAX_NAME]} #{self._conversations}",
            provider="tap",
            provisional=True,
        )
        self._callers[agent.id] = Caller(agent, now)
        group = Agent(
            id=self._group, origin="wire", label=self._label, provider="tap", provisional=True
        )
        return self._callers[agent.id], [group]

    def release(self, now: float, last_state: State | None = None) -> Iterator[Agent]:
        """Let go of quiet callers. With `last_state`, of all."""
        for name, caller in list(self._callers.items()):
            crowded = len(self._callers) > _MAX_CALLERS
            if not caller.in_flight and (last_state or crowded or now - caller.seen_at > _QUIET_S):
                del self._callers[name]
                if caller.stop != "end" or not caller.agent.parent:
                    yield caller.event(last_state or "waiting")

    def _named(self, headers: Mapping[str, str]) -> Agent | None:
        """The agent programs' ids are those in their own logs, so that the two join."""

        def header(*names: str) -> str | None:
            return next(
                (value[:_MAX_NAME] for name in names if (value := headers.get(name, "").strip())),
                None,
            )

        if name := header("x-treetop-agent"):
            parent = header("x-treetop-parent")
            scoped = f"{self._scope}::{_text(name)}", parent and f"{self._scope}::{_text(parent)}"
            return Agent(id=scoped[0], parent=scoped[1], provider="tap")
        if session := header("x-claude-code-session-id"):
            if subagent := header("x-claude-code-agent-id"):
                parent = header("x-claude-code-parent-agent-id") or session
                return Agent(id=subagent, parent=parent, provider="claude-code")
            return Agent(id=session, label="claude-code", provider="claude-code")
        if thread := header("thread-id"):
            parent = header("x-codex-parent-thread-id")
            named = _CODEX_NAME.search(headers.get("x-codex-turn-metadata", ""))
            label = (named[1] if named else None) if parent else "codex"
            return Agent(id=thread, parent=parent, label=label, provider="codex")
        if (
            session := header("x-opencode-session-id", "x-opencode-session", "x-session-id")
        ) and session[:4] == "ses_":
            parent = header("x-opencode-parent-session-id", "x-parent-session-id")
            return Agent(
                id=session, parent=parent, label=None if parent else "opencode", provider="opencode"
            )
        return None

    def _continued(self, asked: Asked) -> Caller | None:
        """Workers can open alike, so ids decide first, and then how far each conversation has got."""
        resting = [
            each for each in self._callers.values() if each.agent.provisional and not each.in_flight
        ]
        answered = [each for each in resting if not each.gave.isdisjoint(asked.refers_to)]
        alike = [each for each in resting if each.asked.opening == asked.opening]
        if len(answered) == 1 and (answered[0] in alike or not asked.turns):
            return answered[0]
        # Only a request that got no whole answer is made again.
        fitting = [
            each
            for each in alike
            if each.asked.turns + (each.stop in ("end", "tool")) <= asked.turns
        ]
        return max(fitting, key=lambda each: (each in answered, each.asked.turns), default=None)


def _text(header: str) -> str:
    """Names come as UTF-8, raw or percent-encoded."""
    return unquote(header.encode("latin-1"))
