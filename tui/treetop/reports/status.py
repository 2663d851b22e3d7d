"""The one line that `treetop status` prints."""

import re
from collections.abc import Sequence

from treetop.api import AgentView, AlertSettings, Spent, View, format_quota, format_usd
from treetop.api._gate import is_unread

_MAX_NAMES = 3
_MAX_NAME_LENGTH = 20
# tmux and shells give meaning to most punctuation, and each has its own way to escape it.
_UNSAFE = re.compile(r"[^\w.:/+@-]+")


def status_line(view: View, budgets: AlertSettings) -> str:
    """Return the parts that have something to say. The month is told only if it has a budget."""
    month_limit = budgets.budget_usd_per_month
    parts = [
        _needing_user(view.trees),
        _busy(view.trees),
        _spent(view.spent_today, "today", budgets.budget_usd_per_day),
        _spent(view.spent_this_month, "this month", month_limit) if month_limit else None,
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


def _spent(spent: Spent | None, period: str, limit: float | None) -> str | None:
    if spent is None or not spent.usd:
        return None
    amount = spent.mark + format_usd(spent.usd)
    if limit is None:
        return f"{amount} {period}"
    if spent.usd > limit:
        return f"{amount} {period}, over {format_usd(limit)}"
    return f"{amount} of {format_usd(limit)} {period}"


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
