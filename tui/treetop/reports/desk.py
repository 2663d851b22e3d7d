"""Tells a desk of interactive sessions from a fan-out, and finds who waits for the user."""

from collections.abc import Sequence

from treetop.api import AgentView
from treetop.reports.doing import is_users_turn

# A session often has a few subagents. With this many, it is a fan-out.
_FAN_OUT_WORKERS = 6
# A fan-out keeps the screen for this long after it was last heard of, which bridges its pauses.
_FAN_OUT_LINGERS_S = 60.0


def is_desk(trees: Sequence[AgentView], now: float, *, was_desk: bool = False) -> bool:
    """Whether the trees are best shown as a desk of sessions, and not as a fan-out.

    It takes more to change the answer than to keep it, so that the screen does not flicker. A desk
    gives way only to many workers at once, and comes back only once their tree has come to rest.
    """
    if was_desk:
        return bool(trees) and all(tree.busy < _FAN_OUT_WORKERS for tree in trees)
    if len(trees) == 1:
        return trees[0].size <= _FAN_OUT_WORKERS and trees[0].event.presence is not None
    if any(_is_running_fan_out(tree, now) for tree in trees):
        return False
    return any(map(_is_interactive, trees))


def _is_running_fan_out(tree: AgentView, now: float) -> bool:
    if tree.busy >= _FAN_OUT_WORKERS:
        return True
    if tree.size <= _FAN_OUT_WORKERS:
        return False
    if not tree.busy and now - tree.last_active >= _FAN_OUT_LINGERS_S:
        return False
    # A long session gathers finished subagents, which do not make it a fan-out.
    recent = sum(1 for agent in tree.children if now - agent.last_active < _FAN_OUT_LINGERS_S)
    return recent >= _FAN_OUT_WORKERS or tree.busy > _FAN_OUT_WORKERS // 2


def _is_interactive(tree: AgentView) -> bool:
    if tree.event.presence is not None or tree.needing_user:
        return True
    return tree.workplace.project is not None and is_users_turn(tree)


def waiting_agents(trees: Sequence[AgentView]) -> list[AgentView]:
    """Return an agent for each prompt that waits for the user, the longest waiting first."""
    waiting = []
    pending = [tree for tree in trees if tree.needing_user]
    while pending:
        agent = pending.pop()
        below = [child for child in agent.children if child.needing_user]
        if agent.needing_user > sum(child.needing_user for child in below):
            waiting.append(agent)
        pending += below
    return sorted(waiting, key=lambda agent: agent.activity.since or agent.last_active)


def session_name(agent: AgentView) -> str:
    """Return the agent's label. That of a root follows its project, as in `api: Fix the login`."""
    project = agent.workplace.project
    if agent.parent is not None or not project:
        return agent.label
    # Most providers put the project, or the folder, into the label themselves.
    start, _, _ = agent.label.partition(": ")
    if start == project or (agent.workplace.cwd or "").endswith(f"/{start}"):
        return agent.label
    # A session without a title may be named after its role and its folder.
    return f"{project}: {agent.label.removesuffix(f': {project}')}"
