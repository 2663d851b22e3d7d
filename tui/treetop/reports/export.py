"""Turns views back into events, in which every call is already counted once."""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from msgspec import structs

from treetop.api import Agent, AgentView, Call, CallView, Event, Quota, Tool, View
from treetop.reports.changes import changed_items

AnyEvent = TypeVar("AnyEvent", Agent, Call, Tool)
_QUOTA_CARRIER_ID = "quotas"


class _Exported(NamedTuple):
    """An agent as it was last exported: its view, and the event that was made from that."""

    view: AgentView
    event: Agent


class Exporter:
    """Compares each view with the one before, and returns the events that make up the difference.

    It remembers what it last exported of each agent. One thread calls it.
    """

    def __init__(self, *, keeps_presence: bool = False) -> None:
        """Only a live viewer may be given `presence`. Others get the states that follow from it."""
        self._keeps_presence = keeps_presence
        self._exported: dict[str, _Exported] = {}
        self._exported_quotas: set[tuple[str | None, Quota]] = set()

    def changes(self, view: View) -> list[Event]:
        """Return what a reader of all the earlier events needs to arrive at this view."""
        events: list[Event] = []
        for tree in view.trees:
            self._export_subtree(tree, None, tree.event.presence is not None, events)
        events += self._withdraw_missing_agents(view)
        events += self._new_quotas(view)
        # Withdrawals go first, or that of a call which moved to another agent would undo the move.
        return sorted(events, key=lambda event: not event.withdrawn)

    def _export_subtree(
        self, agent: AgentView, parent_id: str | None, is_probed: bool, events: list[Event]
    ) -> None:
        """Append the changes of an agent and its descendants to `events`.

        `is_probed` says whether the root of its tree has a `presence`.
        """
        before = self._exported.get(agent.event.id)
        if before is not None and before.view is agent:
            return
        event = _agent_event(agent, parent_id)
        if not self._keeps_presence:
            event.presence = None
            if is_probed:
                _record_activity(event, agent)
        self._exported[event.id] = _Exported(agent, event)
        if before is None:
            events += [event, *_events_of(agent.calls), *agent.tools]
        else:
            events += _revision(before.event, event)
            old_calls, new_calls = changed_items(before.view.calls, agent.calls)
            events += _differences(_events_of(old_calls), _events_of(new_calls))
            old_tools, new_tools = changed_items(before.view.tools, agent.tools)
            events += _differences(old_tools, new_tools)
        for child in agent.children:
            self._export_subtree(child, event.id, is_probed, events)

    def _new_quotas(self, view: View) -> list[Event]:
        """Return the changed quotas, which can outlast the agents that reported them."""
        changed = [each for each in view.quotas if each not in self._exported_quotas]
        self._exported_quotas = set(view.quotas)
        # A reader keeps the quotas of an agent that is withdrawn, and gives it no row.
        return [
            Agent(id=_QUOTA_CARRIER_ID, withdrawn=True, host=host, quotas=(quota,))
            for host, quota in changed
        ]

    def _withdraw_missing_agents(self, view: View) -> list[Event]:
        """Forget the agents that have left the view, and withdraw all that was said of them."""
        if len(self._exported) <= sum(tree.size for tree in view.trees):
            return []
        present_ids = {agent.event.id for agent in view.walk()}
        events: list[Event] = []
        for agent_id in self._exported.keys() - present_ids:
            agent = self._exported.pop(agent_id).view
            events.append(Agent(id=agent_id, withdrawn=True))
            events += _differences(_events_of(agent.calls), ())
            events += _differences(agent.tools, ())
        return events


def _agent_event(agent: AgentView, parent_id: str | None) -> Agent:
    """Return the agent's event, completed with what treetop worked out about it."""
    event = structs.replace(
        agent.event, parent=parent_id, provider=agent.provider, host=agent.host, claim=None
    )
    latest_call_time = agent.calls[-1].time if agent.calls else None
    if event.at is None and event.started is None and not latest_call_time:
        # Only the date of its file says when it was active, and the reader will not have that.
        event.at = agent.last_active
    return event


def _record_activity(event: Agent, agent: AgentView) -> None:
    """Give the event the state of an agent that has died or waits, which its log may not tell."""
    activity = agent.activity
    if activity.died:
        event.state = "failed"
        # Subagents end with their session, whose failure is the one to raise an alert.
        event.error = "process_died" if agent.event.presence else "cancelled"
    elif activity.doing == "done":
        event.state = "done"
    elif activity.doing == "idle" and activity.waiting_for and not activity.is_guess:
        event.state = "waiting"
    else:
        return
    event.waiting_for = activity.waiting_for
    # A reader takes a state that is older than the last call to be over.
    last_call_started = agent.calls[-1].event.started if agent.calls else None
    event.at = max(filter(None, (activity.since, last_call_started)), default=event.at)


def _events_of(calls: Iterable[CallView]) -> list[Call]:
    return [call.event for call in calls]


def _revision(before: AnyEvent, after: AnyEvent) -> list[AnyEvent]:
    """Return the events that turn what a reader holds as `before` into `after`."""
    if before == after:
        return []
    # An event cannot set a field back to None, so a field only goes by way of a withdrawal.
    for old, new in zip(structs.astuple(before), structs.astuple(after), strict=True):
        if old is not None and new is None:
            return [type(after)(id=after.id, withdrawn=True), after]
    return [after]


def _differences(before: Iterable[AnyEvent], after: Iterable[AnyEvent]) -> list[AnyEvent]:
    """Return the events that are new or revised, and a withdrawal for each that is gone."""
    unmatched = {event.id: event for event in before}
    differences = []
    for event in after:
        earlier = unmatched.pop(event.id, None)
        if earlier is None:
            differences.append(event)
        else:
            differences += _revision(earlier, event)
    for event in unmatched.values():
        differences.append(type(event)(id=event.id, withdrawn=True))
    return differences
