"""The ways in which a report can group calls and tools."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from treetop.api import AgentView, CallView
from treetop.history.days import call_time

CALENDAR_FORMATS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
"""The groupings by local time, and the format of their names, which sort by date."""

Key = tuple[str | None, ...]
"""Identifies a group by one name for each grouping, such as `("gpt-5", "high")`."""


class Item(NamedTuple):
    """A call or a tool call that is to be put in a group."""

    tree: AgentView
    agent: AgentView
    call: CallView | None
    """The call, or the one that made the tool call. It is None if the agent made none."""
    tool: str | None = None
    """The name of the tool, or of the one that the call asked for."""


Grouping = Callable[[Item], Sequence[str | None]]
"""Names the groups that an item belongs to."""


def _by_role(item: Item) -> list[str]:
    return ["orchestrator" if item.agent.children or item.agent is item.tree else "worker"]


def _by_tag(item: Item) -> Sequence[str | None]:
    if not item.agent.event.tags:
        return [None]
    return list(dict.fromkeys(item.agent.event.tags))


def _by_tree(item: Item) -> list[str]:
    # Labels repeat, so the id keeps the trees apart.
    tree = item.tree
    return [tree.label if tree.label == tree.id else f"{tree.label} ({tree.id})"]


def calendar_name(unit: str, at: float) -> str:
    """Name the local day, week or month in which a time lies."""
    return _name_of_date(unit, date.fromtimestamp(at))


@lru_cache(maxsize=64)
def _name_of_date(unit: str, day: date) -> str:
    return day.strftime(CALENDAR_FORMATS[unit])


def _by_calendar(unit: str) -> Grouping:
    return lambda item: [calendar_name(unit, call_time(item.agent, item.call))]


KEYS: dict[str, Grouping] = {
    "model": lambda item: [item.call.terms.model if item.call else None],
    "provider": lambda item: [item.agent.provider],
    "role": _by_role,
    "label": lambda item: [item.agent.label],
    "tag": _by_tag,
    "effort": lambda item: [item.call.event.effort if item.call else None],
    "tree": _by_tree,
    "host": lambda item: [item.agent.host or "local"],
    "day": _by_calendar("day"),
    "week": _by_calendar("week"),
    "month": _by_calendar("month"),
    "project": lambda item: [item.agent.workplace.project],
    "branch": lambda item: [item.agent.workplace.branch],
    "tool": lambda item: [item.tool],
}
"""The groupings, under the names that `--by` takes."""


_OF_WHOLE_AGENTS = ("provider", "role", "label", "tag", "tree", "host", "project", "branch")


def groups_calls_alike(name: str, agent: AgentView) -> bool:
    """Tell whether a grouping surely keeps an agent's calls together. They must all have times."""
    if name in CALENDAR_FORMATS:
        first = call_time(agent, agent.calls[0])
        last = call_time(agent, agent.calls[-1])
        return calendar_name(name, first) == calendar_name(name, last)
    if name == "model":
        return len({call.terms.model for call in agent.calls}) == 1
    return name in _OF_WHOLE_AGENTS


def keys_of(item: Item, by: Sequence[str]) -> Iterator[Key]:
    """Return the key of each group that an item belongs to."""
    return product(*[KEYS[name](item) for name in by])
