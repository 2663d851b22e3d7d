"""Lists an agent's calls and tools in one sequence, the latest first."""

from bisect import bisect_left, bisect_right

from treetop.api import UNKNOWN, AgentView, AlertSettings, CallView, Tool, format_seconds, printable
from treetop.api._events import QUICK_TOOL_S
from treetop.api._tool_time import tool_order
from treetop.reports import call_list, cells
from treetop.reports.agent_facts import latest_model
from treetop.reports.lines import Line, fit, joined
from treetop.reports.phases import running_span

_WAITS = {"permission": "a permission", "question": "an answer"}
# From this width, there is room for the model on every line.
_WIDTH_FOR_MODELS = 100
_WIDTH_FOR_BARS = 114
_MAX_TEXT_WIDTH = 112
_MIN_BAR_WIDTH = 12


def entry_count(agent: AgentView) -> int:
    """Return the length of the sequence."""
    return len(agent.calls) + len(agent.tools)


def entry_at(agent: AgentView, position: int) -> CallView | Tool:
    """Return the call or tool at a position, counted from the oldest.

    Both lists are sorted, so a binary search finds it without merging them.
    """

    def position_of_call(index: int) -> int:
        return index + _tools_before(agent, index)

    calls_before = bisect_left(range(len(agent.calls)), position, key=position_of_call)
    if calls_before < len(agent.calls) and position_of_call(calls_before) == position:
        return agent.calls[calls_before]
    return agent.tools[position - calls_before]


def _tools_before(agent: AgentView, index: int) -> int:
    """Count the tools that come before the call with this index.

    A call is placed at its start, since the tools that it asks for can begin while it streams.
    Calls that overlap stay in the order of their ends.
    """
    call = agent.calls[index]
    ended = call.time or 0
    previous_ended = agent.calls[index - 1].time if index else None
    at = max(call.event.started or ended, previous_ended or 0)
    if at < ended:
        return bisect_right(agent.tools, at, key=_tool_start)
    return bisect_left(agent.tools, ended, key=_tool_start)


def _tool_start(tool: Tool) -> float:
    at, _ = tool_order(tool)
    return at


class SequenceTable:
    """Draws the sequence of one agent at one moment, for a width."""

    def __init__(self, agent: AgentView, now: float, settings: AlertSettings, width: int) -> None:
        self.count = entry_count(agent)
        self._agent = agent
        self._now = now
        self._settings = settings
        self._obvious_model = latest_model(agent) if width < _WIDTH_FOR_MODELS else None
        self._slowest_s = max(agent.own.latencies_s[-1:], default=0.0)
        self._bar_width = 0
        if width >= _WIDTH_FOR_BARS and self._slowest_s:
            self._bar_width = max(_MIN_BAR_WIDTH, width - _MAX_TEXT_WIDTH)
        self._text_width = width - self._bar_width

    def titles(self) -> Line:
        """Return the heading."""
        titles = call_list.call_titles("NOTES" if self._obvious_model else "MODEL")
        return self._with_bar(titles, [(f"0 to {format_seconds(self._slowest_s)}", "dim bold")])

    def line(self, index: int) -> Line:
        """Return a line, counted from the latest."""
        entry = entry_at(self._agent, self.count - 1 - index)
        if isinstance(entry, Tool):
            return self._tool_line(entry)
        return self._with_bar(self._call_line(entry), self._call_bar(entry))

    def _call_line(self, call: CallView) -> Line:
        event = call.event
        row = call_list.call_cells(call, self._agent, self._now, self._settings)
        if call.terms.model == self._obvious_model:
            row["MODEL"] = joined(call_list.call_notes(call), ", ")
        if event.stop == "error" and event.usage is None:
            cause = f": {event.error}" if event.error else ""
            remark = joined([[(f" ✖ the call failed{cause}", "critical")], row["MODEL"]], " · ")
            return call_list.remark_line(event.started or event.ended, row["LATENCY"], remark)
        return call_list.aligned(row)

    def _call_bar(self, call: CallView) -> Line:
        if call.truncated or call.event.stop == "error":
            return self._bar(call.latency_s, "▆", "critical")
        if any(flight.call is call for flight in self._agent.flights):
            return self._bar(self._now - (call.event.started or self._now), "▆", "model fade45")
        return self._bar(call.latency_s, "▆", "model fade15")

    def _tool_line(self, tool: Tool) -> Line:
        is_open = self._is_open(tool)
        if is_open:
            span = running_span(tool, self._agent, self._now)
            duration = cells.figure(cells.elapsed(self._now - _tool_start(tool)))
        else:
            span = tool.working_span
            duration = _finished_duration(tool)
        name = [(" ▸ ", "faint"), (tool.name or "tool", "tool")]
        summary = [(printable(tool.summary), "dim")] if tool.summary else []
        remark = joined([name, *_tool_notes(tool, is_open), summary], " · ")
        line = call_list.remark_line(_tool_start(tool), duration, remark)
        if span is None:
            return self._with_bar(line, [])
        began, ended = span
        return self._with_bar(line, self._bar(ended - began, "▂", "tool fade15"))

    def _is_open(self, tool: Tool) -> bool:
        """A tool whose end was never logged is over once the agent has moved on or stopped."""
        agent = self._agent
        if tool.ended is not None or tool.started is None:
            return False
        if agent.activity.doing in ("done", "failed") or agent.activity.waiting_for == "prompt":
            return False
        last_call_started = agent.calls[-1].event.started if agent.calls else None
        return tool.started >= (last_call_started or 0)

    def _bar(self, duration_s: float | None, glyph: str, style: str) -> Line:
        """Draw a duration on the scale of the slowest call. An arrow says that it is longer."""
        if not duration_s or not self._bar_width:
            return []
        room = self._bar_width - 1
        if duration_s > self._slowest_s:
            return [(glyph * (room - 1) + "→", style)]
        return [(glyph * max(1, round(room * duration_s / self._slowest_s)), style)]

    def _with_bar(self, text: Line, bar: Line) -> Line:
        if not self._bar_width:
            return text
        return [*fit(text, self._text_width), (" ", ""), *bar]


def _finished_duration(tool: Tool) -> Line:
    if tool.started is None or tool.ended is None:
        return cells.figure(UNKNOWN)
    return cells.figure(format_seconds(max(0, tool.ended - _tool_start(tool))), "dim")


def _tool_notes(tool: Tool, is_open: bool) -> list[Line]:
    """Say how a tool went, and what it waited for."""
    notes = []
    if tool.failed:
        notes.append([("✖ failed", "critical")])
    if tool.waits:
        verb = "waits" if is_open else "waited"
        awaited = _WAITS.get(tool.waiting_for or "", "other work")
        notes.append([(f"{verb} for {awaited}", "accent" if is_open else "dim")])
    elif is_open:
        notes.append([("open", "tool bold")])
    elif tool.ended is None:
        notes.append([("no result in the log", "dim")])
    elif tool.started and tool.working_span is None:
        notes.append([("probably waited for a permission", "dim")])
    delay_s = _tool_start(tool) - (tool.started or 0)
    if delay_s > QUICK_TOOL_S:
        notes.append([(f"waited {format_seconds(delay_s)} to start", "dim")])
    return notes
