"""The `loop` alert: an agent repeats the same tool calls, or is cut off again and again."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from treetop.api import AgentView, Alert, AlertSettings, CallView, Figures, Tool
from treetop_plugins.alerts.history import Matches, Sum, Summaries
from treetop_plugins.alerts.phrases import marked_cost

_LONGEST_CYCLE = 3
_POLLING_WORDS = frozenset(("await", "monitor", "poll", "sleep", "status", "wait", "watch"))
# The wire and traces name these tools of agent programs, and do not say that they poll.
_POLLING_TOOLS = ("BashOutput", "TaskOutput", "read_background_output")
_WORD = re.compile(r"[A-Z]?[a-z]+")


class _Run(NamedTuple):
    """An unbroken series of tool calls in which the same cycle of tools comes round and round."""

    cycle: tuple[Tool, ...]
    length: int
    latest_cycle: tuple[Tool, ...]

    @property
    def last(self) -> Tool:
        return self.latest_cycle[-1]

    @property
    def rounds(self) -> int:
        return self.length // len(self.cycle)


class _Repeats:
    """A summary of an agent's tool calls that holds the longest run for each size of cycle."""

    def __init__(self) -> None:
        self.longest: dict[int, _Run] = {}
        self._current: dict[int, _Run] = {}
        self._recent: tuple[Tool, ...] = ()

    def add(self, tool: Tool) -> None:
        if tool.waits or tool.polls or _is_named_for_polling(tool.name or ""):
            # Much can change during a wait, so it is sensible to look again after one.
            self._current = {}
            self._recent = ()
            return
        continued = {}
        recent = (*self._recent, tool)
        for size, earlier in enumerate(reversed(self._recent), start=1):
            if not _is_repeat(tool, earlier):
                continue
            run = self._current.get(size) or _Run(self._recent[-size:], size, ())
            run = _Run(run.cycle, run.length + 1, recent[-size:])
            continued[size] = run
            if size not in self.longest or run.length > self.longest[size].length:
                self.longest = {**self.longest, size: run}
        self._current = continued
        self._recent = recent[-_LONGEST_CYCLE:]


@lru_cache(maxsize=1024)
def _is_named_for_polling(name: str) -> bool:
    """A provider cannot know the user's own tools, such as `mcp__ci__wait_for_job`."""
    own_name = name.rpartition("__")[2]
    words = {word.lower() for word in _WORD.findall(own_name)}
    return name in _POLLING_TOOLS or not words.isdisjoint(_POLLING_WORDS)


class _Responses(Sum):
    """A summary that adds calls up, and counts those that may have ended a turn."""

    def __init__(self) -> None:
        super().__init__()
        self.possible_answers = 0

    def add(self, call: CallView) -> None:
        super().add(call)
        if call.event.stop in (None, "end"):
            self.possible_answers += 1


def _was_asked_for(run: _Run, responses: _Responses) -> bool:
    """Say whether most rounds had a turn of their own, as when a user asks the same again."""
    # Many logs have no stop reasons, but a response that ends a turn is also one without a tool.
    without_tool = (responses.figures.calls or 0) - (run.length - 1)
    return min(responses.possible_answers, without_tool) > (run.rounds - 1) / 2


def _is_repeat(tool: Tool, earlier: Tool) -> bool:
    if not tool.digest or tool.digest != earlier.digest or tool.name != earlier.name:
        return False
    # A new result is progress. Where a result is not known, the arguments decide.
    if tool.result_digest is None or earlier.result_digest is None:
        return True
    return tool.result_digest == earlier.result_digest


class Loops:
    """Finds repeated truncations, and the longest run of repeated tool calls."""

    def __init__(self, settings: AlertSettings) -> None:
        self._settings = settings
        self._truncations: Summaries[Matches[CallView]] = Summaries()
        self._repeats: Summaries[_Repeats] = Summaries()
        self._responses: Summaries[_Responses] = Summaries()

    def check(self, agent: AgentView, now: float) -> Iterator[Alert]:
        if (agent.own.truncated or 0) >= self._settings.loop_truncations:
            yield self._truncation_alert(agent)
        if len(agent.tools) < self._settings.loop_repeats:
            return
        longest = self._repeats.of(agent.id, agent.tools, _Repeats()).longest
        for size in sorted(longest):
            run = longest[size]
            if run.rounds < self._settings.loop_repeats:
                continue
            responses = self._responses_during(agent, run)
            if not _was_asked_for(run, responses):
                yield self._repeat_alert(agent, run, responses.figures)
                return

    def _responses_during(self, agent: AgentView, run: _Run) -> _Responses:
        """Sum up the calls after the one that began the run."""
        first = bisect_right(agent.calls, run.cycle[0].started or 0, key=_time_of)
        last = bisect_right(agent.calls, run.last.started or 0, key=_time_of)
        return self._responses.of(agent.id, agent.calls[first:last], _Responses())

    def _truncation_alert(self, agent: AgentView) -> Alert:
        empty: Matches[CallView] = Matches(lambda call: call.truncated)
        calls = self._truncations.of(agent.id, agent.calls, empty).items
        message = f"{agent.label} has been cut off {len(calls)} times"
        if cost := marked_cost(Figures.of_calls(calls)):
            message += f"; those calls cost {cost}"
        return Alert(
            kind="loop",
            agent=agent.id,
            cause="truncation",
            at=calls[0].time,
            severity="critical",
            message=f"{message}. Stop it, and split its task or lower its thinking level.",
        )

    def _repeat_alert(self, agent: AgentView, run: _Run, repeats: Figures) -> Alert:
        began = run.cycle[0].started
        names = ", ".join(tool.name or "a tool" for tool in run.cycle)
        message = (
            f"{agent.label} called {names} {run.rounds} times in a row with the same arguments"
        )
        if cost := marked_cost(repeats):
            message += f"; the repeats cost {cost}"
        message += ". Stop it, or tell it to try another way."
        return Alert(
            kind="loop",
            agent=agent.id,
            cause="tools",
            at=began,
            message=message,
            detail=_repeated_commands(run),
        )


def _repeated_commands(run: _Run) -> str | None:
    """Return the commands or files of the cycle, in its order."""
    # A tool of the first round may lack its summary, since nothing said that it would be repeated.
    summaries = {(tool.name, tool.digest): tool.summary for tool in run.latest_cycle}
    in_order = [summaries[tool.name, tool.digest] for tool in run.cycle]
    return ", ".join(filter(None, in_order)) or None


def _time_of(call: CallView) -> float:
    return call.time or 0
