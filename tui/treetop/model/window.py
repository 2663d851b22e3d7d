"""Says which trees are too old to be shown."""

from treetop.api import AgentView


def has_left_window(tree: AgentView, cutoff: float) -> bool:
    """Whether a tree's work and its session were both over before `cutoff`."""
    if tree.last_active >= cutoff or tree.busy or tree.alive:
        return False
    presence = tree.event.presence
    if presence is None or presence.alive is None:
        return True
    # An old session that is killed stays, so that the user sees what became of it.
    return (presence.since or 0) < cutoff
