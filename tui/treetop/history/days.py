"""Places calls in local days and in periods, in the same way for every question."""

import time
from collections.abc import Iterable, Sequence

from treetop.api import AgentView, CallView, Figures
from treetop.history.questions import Period


def day_of(at: float) -> str:
    """Return the local date of a time, such as `2026-12-02`."""
    return time.strftime("%F", time.localtime(at))


def start_of_day(now: float) -> float:
    """Return the last local midnight."""
    today = time.localtime(now)
    return time.mktime((today.tm_year, today.tm_mon, today.tm_mday, 0, 0, 0, 0, 0, -1))


def start_of_month(now: float) -> float:
    """Return the local midnight with which this month began."""
    today = time.localtime(now)
    return time.mktime((today.tm_year, today.tm_mon, 1, 0, 0, 0, 0, 0, -1))


def call_time(agent: AgentView, call: CallView | None) -> float:
    """Return the time that places one of an agent's calls in a period or on a day.

    A call without a time has its agent's, and so has work that belongs to no call.
    """
    at = call.time if call else None
    return at or agent.last_active


def calls_in(
    period: Period, agent: AgentView, calls: Iterable[CallView] | None = None
) -> list[CallView]:
    """Return those of an agent's calls that lie in the period. The default is to try them all."""
    if calls is None:
        calls = agent.calls
    return [call for call in calls if call_time(agent, call) in period]


def figures_of(agent: AgentView, calls: Sequence[CallView]) -> Figures:
    """Return the figures of some of an agent's calls, as a report counts them."""
    if len(calls) == len(agent.calls):
        return agent.own
    return Figures.of_calls(calls, partial=bool(calls and agent.event.partial))
