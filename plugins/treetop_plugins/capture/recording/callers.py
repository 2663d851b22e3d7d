"""Tells who makes each call: an agent that the headers or a shim name, or else a conversation."""

import secrets
from collections.abc import Mapping

from msgspec import Struct, structs

from treetop.api import Agent, Event, canonical_model
from treetop_plugins.capture.recording.agent_headers import MAX_NAME_LENGTH, named_agent
from treetop_plugins.capture.recording.caller import STOPPED_ON_PURPOSE, Caller, Ending
from treetop_plugins.capture.recording.lineage import Lineage
from treetop_plugins.capture.recording.protocols.base import RequestSummary

# On the wire, a tool that hangs looks like a program that has ended. A caller that is quiet for
# this long is therefore released, and is not left to look stalled.
QUIET_S = 300.0
# A tree leaves the monitor's window only as a whole, so conversations must not join one for ever.
_GROUP_LIFETIME_S = 3600.0
_MAX_CALLERS = 10_000


class CallerName(Struct, frozen=True):
    """Who makes a call, as a shim has worked it out. The ids need be unique only in one run."""

    id: str
    label: str | None = None
    parent_id: str | None = None
    parent_label: str | None = None


class Callers:
    """Owns the callers that were active lately. It is used only under the recorder's lock.

    Callers that no header names hang under a row that groups them, which is called `group_label`.
    """

    def __init__(self, group_label: str) -> None:
        self.lineage = Lineage()
        self._group_label = group_label
        self._scope = secrets.token_hex(6)
        self._callers: dict[str, Caller] = {}
        self._group_id = ""
        self._group_began = 0.0
        self._conversation_count = 0

    def identify(
        self,
        headers: Mapping[str, str],
        name: CallerName | None,
        request: RequestSummary,
        now: float,
    ) -> tuple[Caller, list[Event]]:
        """Return who makes this request, and the events for any new rows above it."""
        agent = named_agent(headers, self._scope)
        if agent is not None:
            return self._named_caller(agent, now), []
        if name is not None:
            return self._shim_named_caller(name, now)
        continued = self._continued_conversation(request)
        if continued is not None:
            return continued, []
        group = self._current_group(now)
        return self._new_conversation(group, request, now), [group]

    def known_among(self, agent_ids: frozenset[str], call_ids: frozenset[str]) -> set[str]:
        """Return the ids of the agents here that are among these, or that made these calls."""
        known = {agent_id for agent_id in agent_ids if agent_id in self.lineage}
        known.update(name for name, caller in self._callers.items() if caller.made_only(call_ids))
        return known

    def stop(self, agent_ids: set[str], now: float) -> list[Event]:
        """Stop these agents and their descendants, and return the events that show it."""
        self.lineage.stop(agent_ids)
        events = []
        for agent_id, caller in self._callers.items():
            has_ended = caller.agent.state in ("done", "failed")
            if not has_ended and self.lineage.is_within(agent_id, agent_ids):
                events += caller.halt(STOPPED_ON_PURPOSE, now)
        return events

    def release_quiet(self, now: float) -> list[Event]:
        """Forget the callers that are long quiet or too many, and return their last events."""
        events = []
        for caller in list(self._callers.values()):
            # A stopped conversation must be recognised whenever it comes back.
            if caller.is_conversation and self.lineage.is_stopped(caller.agent.id):
                continue
            is_crowded = len(self._callers) > _MAX_CALLERS
            if is_crowded or now - caller.seen_at > QUIET_S:
                events += self._release(caller, Ending())
        return events

    def release_all(self, ending: Ending) -> list[Event]:
        """Forget every caller, and return the events that give them this ending."""
        events = []
        for caller in list(self._callers.values()):
            events += self._release(caller, ending)
        return events

    def _release(self, caller: Caller, ending: Ending) -> list[Event]:
        if caller.calls_in_flight:
            return []
        del self._callers[caller.agent.id]
        return caller.leave(ending)

    def _named_caller(self, agent: Agent, now: float) -> Caller:
        if agent.id not in self._callers:
            self._callers[agent.id] = Caller(agent, now)
        caller = self._callers[agent.id]
        if agent.parent is not None:
            caller.set_parent(agent.parent)
        self.lineage.add(agent.id, agent.parent)
        return caller

    def _shim_named_caller(self, name: CallerName, now: float) -> tuple[Caller, list[Event]]:
        agent = self._shim_named_agent(name.id, name.label)
        if agent.id in self._callers:
            return self._callers[agent.id], []
        events: list[Event] = []
        top = agent
        if name.parent_id and name.parent_id != name.id:
            top = self._shim_named_agent(name.parent_id, name.parent_label)
            agent.parent = top.id
        if top.id not in self.lineage:
            group = self._current_group(now)
            top.parent = group.id
            self.lineage.add(top.id, group.id)
            events += [group, structs.replace(top)]
        agent.parent = agent.parent or self.lineage.parent_of(agent.id)
        return self._named_caller(agent, now), events

    def _shim_named_agent(self, name_id: str, label: str | None) -> Agent:
        """A shim's name is a guess, so it gives way to one from the program's own log or spans."""
        return Agent(
            id=f"{self._scope}/{name_id[:MAX_NAME_LENGTH]}",
            origin="wire",
            label=(label or name_id)[:MAX_NAME_LENGTH],
            provider="tap",
            provisional=True,
        )

    def _continued_conversation(self, request: RequestSummary) -> Caller | None:
        """Workers can open alike, so ids decide first, and then how far each one has got."""
        idle = [caller for caller in self._conversations() if not caller.calls_in_flight]
        referred_to = [caller for caller in idle if caller.is_referred_to_by(request)]
        if len(referred_to) == 1:
            caller = referred_to[0]
            opens_alike = request.opening_hash == caller.last_request.opening_hash
            # A request that continues a stored response carries no history to compare.
            if opens_alike or request.turns == 0:
                return caller

        def likelihood(caller: Caller) -> tuple[bool, int, bool]:
            # In a tie, a sibling must not be refused in a stopped agent's place.
            may_go_on = not self.lineage.is_stopped(caller.agent.id)
            return caller.is_referred_to_by(request), caller.last_request.turns, may_go_on

        candidates = [caller for caller in idle if caller.could_send(request)]
        return max(candidates, key=likelihood, default=None)

    def _conversations(self) -> list[Caller]:
        return [caller for caller in self._callers.values() if caller.is_conversation]

    def _current_group(self, now: float) -> Agent:
        """Return the row for new callers. A new one starts hourly, and after a lull."""
        is_old = now - self._group_began > _GROUP_LIFETIME_S
        is_empty = not any(caller.agent.provisional for caller in self._callers.values())
        # A new row would let a stopped program carry on.
        if (is_old or is_empty) and not self.lineage.is_stopped(self._group_id):
            self._group_id = f"tap-{secrets.token_hex(4)}"
            self._group_began = now
        return Agent(
            id=self._group_id,
            origin="wire",
            label=self._group_label,
            provider="tap",
            provisional=True,
        )

    def _new_conversation(self, group: Agent, request: RequestSummary, now: float) -> Caller:
        self._conversation_count += 1
        model = canonical_model(request.model or "conversation")[:MAX_NAME_LENGTH]
        agent = Agent(
            id=f"{group.id}/{self._conversation_count}",
            parent=group.id,
            label=f"{model} #{self._conversation_count}",
            provider="tap",
            provisional=True,
        )
        caller = Caller(agent, now, is_conversation=True)
        self.lineage.add(agent.id, group.id)
        self._callers[agent.id] = caller
        return caller
