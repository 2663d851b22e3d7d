"""The `loop` alert: an agent repeats the same tool calls, or is cut off again and again."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from treetop.api import AgentView, Alert, AlertSettings, CallView, Figures, Tool
from treetop_plugins.alerts.history import Matches, Sum, Summaries
from treetop_plugins.alerts.phrases import marked_cost

_LONGEST_CYCLE = 3


class _Run(NamedTuple):
    """An unbroken series of tool calls in which the same cycle of tools comes round and round."""

    cycle: tuple[Tool, ...]
    length: int
    last: Tool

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
        if tool.waits or tool.polls:
            return
        continued = {}
        for size, earlier in enumerate(reversed(self._recent), start=1):
            if not _is_repeat(tool, earlier):
                continue
            run = self._current.get(size) or _Run(self._recent[-size:], size, tool)
            run = _Run(run.cycle, run.length + 1, tool)
            continued[size] = run
            if size not in self.longest or run.length > self.longest[size].length:
                self.longest = {**self.longest, size: run}
        self._current = continued
        self._recent = (*self._recent, tool)[-_LONGEST_CYCLE:]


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
        self._costs: Summaries[Sum] = Summaries()

    def check(self, agent: AgentView, now: float) -> Iterator[Alert]:
        if (agent.own.truncated or 0) >= self._settings.loop_truncations:
            yield self._truncation_alert(agent)
        if len(agent.tools) < self._settings.loop_repeats:
            return
        longest = self._repeats.of(agent.id, agent.tools, _Repeats()).longest
        for size in sorted(longest):
            if longest[size].rounds >= self._settings.loop_repeats:
                yield self._repeat_alert(agent, longest[size])
                return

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

    def _repeat_alert(self, agent: AgentView, run: _Run) -> Alert:
        began = run.cycle[0].started
        names = ", ".join(tool.name or "a tool" for tool in run.cycle)
        message = (
            f"{agent.label} called {names} {run.rounds} times in a row with the same arguments"
        )
        first = bisect_right(agent.calls, began or 0, key=_time_of)
        last = bisect_right(agent.calls, run.last.started or 0, key=_time_of)
        repeats = self._costs.of(agent.id, agent.calls[first:last], Sum())
        if cost := marked_cost(repeats.figures):
            message += f"; the repeats cost {cost}"
        message += ". Stop it, or tell it to try another way."
        return Alert(kind="loop", agent=agent.id, cause="tools", at=began, message=message)


def _time_of(call: CallView) -> float:
    return call.time or 0
