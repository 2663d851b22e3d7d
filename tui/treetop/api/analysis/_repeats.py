"""Finds tool calls that come round and round without progress."""

import re
from bisect import bisect_right
from functools import lru_cache
from typing import NamedTuple

from treetop.api._events import Tool
from treetop.api._view import AgentView, CallView

_LONGEST_CYCLE = 3
_POLLING_WORDS = frozenset(("await", "monitor", "poll", "sleep", "status", "wait", "watch"))
# The wire and traces name these tools of agent programs, and do not say that they poll.
_POLLING_TOOLS = ("BashOutput", "TaskOutput", "read_background_output")
_WORD = re.compile(r"[A-Z]?[a-z]+")


class ToolRun(NamedTuple):
    """An unbroken series of tool calls in which the same cycle of tools comes round and round."""

    cycle: tuple[Tool, ...]
    """The tool calls of the first round."""
    length: int
    """The number of tool calls in the whole series."""
    latest_cycle: tuple[Tool, ...]
    """The last tool calls of the series, as many as one round has."""

    @property
    def last(self) -> Tool:
        """The tool call that ends it."""
        return self.latest_cycle[-1]

    @property
    def rounds(self) -> int:
        """How often the whole cycle was called."""
        return self.length // len(self.cycle)

    @property
    def names(self) -> str:
        """The names of the cycle's tools, for a message."""
        return ", ".join(tool.name or "a tool" for tool in self.cycle)

    def repeating_calls(self, agent: AgentView) -> tuple[CallView, ...]:
        """Return the agent's calls during the run, after the one that began it."""
        first = bisect_right(agent.calls, self.cycle[0].started or 0, key=_time_of)
        last = bisect_right(agent.calls, self.last.started or 0, key=_time_of)
        return agent.calls[first:last]

    def was_asked_for(self, responses: int, possible_answers: int) -> bool:
        """Say whether most rounds had a turn of their own, as when a user asks the same again.

        The arguments count the `repeating_calls`, and those of them that `may_end_turn`.
        """
        # Many logs have no stop reasons, but a response that ends a turn also calls no tool.
        without_tool = responses - (self.length - 1)
        return min(possible_answers, without_tool) > (self.rounds - 1) / 2


class Repeats:
    """Follows an agent's tool calls. One thread uses it at a time.

    Attributes:
        longest: The longest run so far, for each size of cycle.
        current: The runs that the latest tool call is part of, for each size of cycle.
    """

    def __init__(self) -> None:
        self.longest: dict[int, ToolRun] = {}
        self.current: dict[int, ToolRun] = {}
        self._recent: tuple[Tool, ...] = ()

    def add(self, tool: Tool) -> None:
        """Take in the next tool call. One that waits or polls ends every run."""
        if tool.waits or tool.polls or _is_named_for_polling(tool.name or ""):
            # Much can change during a wait, so it is sensible to look again after one.
            self.current = {}
            self._recent = ()
            return
        continued = {}
        recent = (*self._recent, tool)
        for size, earlier in enumerate(reversed(self._recent), start=1):
            if not _is_repeat(tool, earlier):
                continue
            run = self.current.get(size) or ToolRun(self._recent[-size:], size, ())
            run = ToolRun(run.cycle, run.length + 1, recent[-size:])
            continued[size] = run
            if size not in self.longest or run.length > self.longest[size].length:
                self.longest = {**self.longest, size: run}
        self.current = continued
        self._recent = recent[-_LONGEST_CYCLE:]


@lru_cache(maxsize=1024)
def _is_named_for_polling(name: str) -> bool:
    """A provider cannot know the user's own tools, such as `mcp__ci__wait_for_job`."""
    own_name = name.rpartition("__")[2]
    words = {word.lower() for word in _WORD.findall(own_name)}
    return name in _POLLING_TOOLS or not words.isdisjoint(_POLLING_WORDS)


def _is_repeat(tool: Tool, earlier: Tool) -> bool:
    if not tool.digest or tool.digest != earlier.digest or tool.name != earlier.name:
        return False
    # A new result is progress. Where a result is not known, the arguments decide.
    if tool.result_digest is None or earlier.result_digest is None:
        return True
    return tool.result_digest == earlier.result_digest


def may_end_turn(call: CallView) -> bool:
    """Say whether a response ended its turn, or has no stop reason that rules it out."""
    return call.event.stop in (None, "end")


def _time_of(call: CallView) -> float:
    return call.time or 0
