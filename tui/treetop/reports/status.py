"""The one line that `treetop status` prints."""

import re
import time
from collections.abc import Sequence

from treetop.api import AgentView, Figures, View, format_quota, format_usd
from treetop.api._gate import is_unread

_MAX_NAMES = 3
_MAX_NAME_LENGTH = 20
# tmux and shells give meaning to most punctuation, and each has its own way to escape it.
_UNSAFE = re.compile(r"[^\w.:/+@-]+")


def start_of_day(now: float) -> float:
    """Return the last local midnight."""
    today = time.localtime(now)
    return time.mktime((today.tm_year, today.tm_mon, today.tm_mday, 0, 0, 0, 0, 0, -1))


def status_line(view: View, since_s: float | None) -> str:
    """Return the parts that have something to say. `since_s` is how far back the view reaches."""
    parts = [
        _needing_user(view.trees),
        _busy(view.trees),
        _spent_today(view, since_s),
        _fullest_quota(view),
        _unread(view),
    ]
    return " · ".join(part for part in parts if part) or "idle"


def _needing_user(trees: Sequence[AgentView]) -> str | None:
    waiting = [tree for tree in trees if tree.needing_user]
    if not waiting:
        return None
    count = sum(tree.needing_user for tree in waiting)
    names = list(dict.fromkeys(_inert(tree.workplace.project or tree.label) for tree in waiting))
    listed = ", ".join(names[:_MAX_NAMES])
    if len(names) > _MAX_NAMES:
        listed += f" +{len(names) - _MAX_NAMES}"
    verb = "needs" if count == 1 else "need"
    return f"{count} {verb} you: {listed}"


def _busy(trees: Sequence[AgentView]) -> str | None:
    count = sum(tree.busy for tree in trees)
    return f"{count} busy" if count else None


def _spent_today(view: View, since_s: float | None) -> str | None:
    midnight = start_of_day(view.now)
    today = Figures.sum(
        (_figures_since(agent, midnight) for agent in view.walk() if agent.last_active >= midnight),
        samples=False,
    )
    if not today.cost_usd:
        return None
    covers_the_day = since_s is None or view.now - since_s <= midnight
    mark = today.mark("cost_usd") if covers_the_day else "≥"
    return f"{mark}{format_usd(today.cost_usd)} today"


def _figures_since(agent: AgentView, start: float) -> Figures:
    calls = [call for call in agent.calls if (call.time or agent.last_active) >= start]
    if len(calls) == len(agent.calls):
        return agent.own
    return Figures.of_calls(calls, partial=bool(agent.event.partial))


def _fullest_quota(view: View) -> str | None:
    known = [(host, quota) for host, quota in view.quotas if quota.used_at(view.now)]
    if not known:
        return None
    host, quota = max(known, key=lambda pair: pair[1].used)
    words = [host, quota.provider, quota.name]
    name = " ".join(_inert(word) for word in words if word)
    return format_quota(quota, view.now, name)


def _unread(view: View) -> str | None:
    """Without this, a host or a folder that cannot be read would pass for a quiet one."""
    places = {problem.where for problem in view.problems if is_unread(problem)}
    return f"{len(places)} unread" if places else None


def _inert(text: str) -> str:
    """Return a short form of a text from a log, which no terminal, tmux or shell will obey."""
    return _UNSAFE.sub(" ", text).strip()[:_MAX_NAME_LENGTH].strip() or "unnamed"
