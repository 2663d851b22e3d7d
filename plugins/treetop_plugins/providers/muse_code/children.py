"""What the parents' logs say of their children, whose own logs have no label and may be missing.

There are three kinds of child: subagents, the agents of a workflow, and reminders, which are
watchers that Muse starts by itself.
"""

from dataclasses import dataclass, replace

from treetop.api import State
from treetop_plugins.providers.muse_code.records import Counts, Event, Record

CONTROL_TYPES = (
    "subagent.control.spawn_accepted",
    "subagent.control.child_session_bound",
    "subagent.control.start_attested",
    "subagent.control.runtime_observed",
    "subagent.control.result_ready",
)
LINK_EVENTS = ("memory_reminder_child_session_linked", "workflow_child_lifecycle")


@dataclass
class Child:
    """What a parent's log says of one child."""

    parent: str
    started: float
    last_active: float = 0.0
    session_id: str | None = None
    label: str | None = None
    is_reminder: bool = False
    outcome: State | None = None
    error: str | None = None
    roll_up: Counts | None = None
    """The sum of its calls. It counts only if the child's own log has none."""


class Children:
    """Collects the children that a tree's logs mention. Only the reader's thread calls it."""

    def __init__(self) -> None:
        self.parents_of_unlogged: set[str] = set()
        """The sessions that ran a reminder which has no log, and whose tokens are nowhere."""
        # Control records know a child by a subagent id, and link events by its session id.
        self._controlled: dict[tuple[str, str], Child] = {}
        self._linked: dict[tuple[str, str], Child] = {}

    def read_control(self, parent: str, payload_type: str, record: Record, at: float) -> None:
        """Read a record of one of the `CONTROL_TYPES` from the log of `parent`."""
        child = self._controlled.setdefault((parent, record.subagent_id or ""), Child(parent, at))
        child.last_active = at
        child.parent = record.parent_session_id or child.parent
        child.session_id = record.child_session_id or record.subagent_session_id or child.session_id
        # The model makes up a role for each child, so it is a name and not an `Agent.role`.
        child.label = record.role or child.label
        child.roll_up = record.usage or child.roll_up
        if payload_type == "subagent.control.result_ready":
            child.outcome = "failed" if record.error_kind else "done"
            child.error = record.error_kind

    def read_link(self, parent: str, event: Event, at: float) -> None:
        """Read one of the `LINK_EVENTS` from the log of `parent`."""
        if event.reminder_agent_id and not event.child_session_log_path:
            self.parents_of_unlogged.add(parent)
            return
        session_id = event.child_session_id
        if not session_id and event.session_stream:
            session_id = event.session_stream.id
        if not session_id:
            return
        child = self._linked.setdefault((parent, session_id), Child(parent, at))
        child.last_active = at
        child.label = event.reminder_agent_id or event.label or child.label
        child.is_reminder = bool(event.reminder_agent_id)
        child.roll_up = event.usage or child.roll_up
        if event.status in ("completed", "terminal"):
            child.outcome = "done"

    def by_id(self) -> dict[str, Child]:
        """Return each child once, under its session id or, until that is known, its subagent id."""
        children: dict[str, Child] = {}
        for (_, subagent_id), child in self._controlled.items():
            _merge_into(children, child.session_id or subagent_id, child)
        # A workflow's agent has records of both kinds, and its link has the better label.
        for (_, session_id), child in self._linked.items():
            _merge_into(children, session_id, child)
        return children


def _merge_into(children: dict[str, Child], child_id: str, child: Child) -> None:
    """Add a child. An earlier entry for it only fills in what this one lacks."""
    earlier = children.get(child_id)
    if earlier is not None:
        child = replace(
            child,
            label=child.label or earlier.label,
            error=child.error or earlier.error,
            outcome=child.outcome or earlier.outcome,
            roll_up=child.roll_up or earlier.roll_up,
        )
    children[child_id] = child
