"""Corrects an agent's state by the `status` in its row of the store of sessions."""

from treetop_plugins.providers.cline.member import Member
from treetop_plugins.providers.cline.records import Row


def read_status(member: Member, row: Row) -> None:
    """Take the state from the agent's latest row, unless its work went on after that."""
    if row.is_working:
        _read_working_status(member, row)
        return
    tracker = member.tracker
    last_active = tracker.agent.at or 0
    if row.updated_at.timestamp() < last_active:
        return
    # Cline dates the end of a killed session by when it noticed, which can be days later.
    at = last_active or row.started_at.timestamp()
    if row.status == "failed":
        tracker.failed(at, tracker.agent.error)
    elif row.status == "cancelled" and tracker.agent.state in (None, "running"):
        tracker.failed(at, "cancelled")
    elif row.status != "idle":
        tracker.exited(at)
    elif tracker.agent.state != "failed":
        tracker.turn_ended(at)


def _read_working_status(member: Member, row: Row) -> None:
    tracker = member.tracker
    last_active = tracker.agent.at or 0
    at = (row.started_at if row.parent_session_id else row.updated_at).timestamp()
    if at < last_active:
        return
    # The hub's events say which agent asks. Without them, only the root's row shows a prompt.
    is_asking = row.status == "pending" and bool(tracker.open_tools)
    if is_asking and not member.hub_has_seen_turn():
        tracker.paused(at, "permission")
    elif tracker.agent.state is None or (at > last_active and row.status == "running"):
        tracker.working(at)
