"""Lists an agent's calls, one on each line."""

from collections.abc import Mapping

from treetop.api import (
    UNKNOWN,
    AgentView,
    AlertSettings,
    CallView,
    Figures,
    InFlightCall,
    Usage,
    format_count,
    format_percent,
    format_tokens,
)
from treetop.reports import cells
from treetop.reports.cap_use import output_so_far
from treetop.reports.lines import Line, Span, fit, joined, local_time, width_of

_TIME_WIDTH = 8
_FIGURE_WIDTHS = {"LATENCY": 7, "IN": 5, "HIT": 4, "OUT": 7, "THINK": 6, "CAP": 5, "COST": 8}
_STOP_WIDTH = 10
_NORMAL_STOPS = ("end", "tool", None)
_MAX_REMEMBERED_CALLS = 500

# Each entry holds on to its call, so that no other object can take that id.
_figures_by_call_id: dict[int, tuple[CallView, Figures]] = {}


def call_titles(last: str = "MODEL") -> Line:
    """Return the heading for the lines that `call_line` gives. `last` titles the last column."""
    titles = ("TIME", *_FIGURE_WIDTHS, "STOP")
    row = {title: [(title, "dim bold")] for title in titles}
    row["MODEL"] = [(last, "dim bold")]
    return aligned(row)


def call_line(call: CallView, agent: AgentView, now: float, settings: AlertSettings) -> Line:
    """Describe one of the agent's calls."""
    return aligned(call_cells(call, agent, now, settings))


def call_cells(
    call: CallView, agent: AgentView, now: float, settings: AlertSettings
) -> dict[str, Line]:
    """Return the cells of a call's line, by the titles of their columns."""
    flight = next((flight for flight in agent.flights if flight.call is call), None)
    usage = call.event.usage or Usage()
    figures = _figures_of(call)
    so_far = output_so_far(flight, now) if flight else None
    if so_far is None:
        output = usage.output
        cap_share = call.cap_share
        output_mark = figures.mark("output")
    else:
        output = so_far.tokens
        cap_share = so_far.use.share
        output_mark = so_far.use.mark
    return {
        "TIME": _time(call),
        "LATENCY": _latency(call, flight, now),
        "IN": _tokens(usage.input, figures.mark("input")),
        "HIT": cells.percent(figures.cache_hit, "cache"),
        "OUT": _output(output, output_mark),
        "THINK": _tokens(usage.reasoning, figures.mark("reasoning"), "think"),
        "CAP": _cap_share(cap_share, output_mark, settings),
        "COST": _cost(figures),
        "STOP": [_stop(call, flight)],
        "MODEL": _model(call),
    }


def _figures_of(call: CallView) -> Figures:
    """Remember `call.figures`, which takes half as long as all the rest of a line in each frame."""
    if id(call) not in _figures_by_call_id:
        if len(_figures_by_call_id) >= _MAX_REMEMBERED_CALLS:
            _figures_by_call_id.clear()
        _figures_by_call_id[id(call)] = (call, call.figures)
    _, figures = _figures_by_call_id[id(call)]
    return figures


def aligned(row: Mapping[str, Line]) -> Line:
    """Put cells, given by their titles, in their columns."""
    time = fit(row["TIME"], _TIME_WIDTH)
    figures = [fit(row[title], width, right=True) for title, width in _FIGURE_WIDTHS.items()]
    stop = [(" ", ""), *row["STOP"]]
    # A long reason pushes the model aside, since it matters more.
    stop = fit(stop, max(_STOP_WIDTH, width_of(stop)))
    return joined([time, *figures, stop, row["MODEL"]], " ")


def remark_line(at: float | None, duration: Line, remark: Line) -> Line:
    """Return a line that has a call's first two columns, and words in place of the others."""
    time = fit([(local_time(at) if at else UNKNOWN, "dim")], _TIME_WIDTH)
    return joined([time, fit(duration, _FIGURE_WIDTHS["LATENCY"], right=True), remark], " ")


def _time(call: CallView) -> Line:
    at = call.event.started or call.event.ended
    return [(local_time(at) if at else UNKNOWN, "dim")]


def _latency(call: CallView, flight: InFlightCall | None, now: float) -> Line:
    if flight is None:
        return cells.seconds(call.latency_s)
    return cells.figure(cells.elapsed(now - (call.event.started or now)))


def _tokens(count: int | None, mark: str, style: str = "") -> Line:
    return cells.figure(mark + format_tokens(count), style)


def _cost(figures: Figures) -> Line:
    # The figures of a call that reports nothing are zeros, but what it cost is unknown.
    if not figures.metered:
        return cells.figure(UNKNOWN)
    return cells.dollars(figures)


def _output(tokens: int | None, mark: str) -> Line:
    if tokens is None:
        return cells.figure(UNKNOWN)
    if mark or tokens >= 1_000_000:
        return _tokens(tokens, mark)
    # An exact count is shown in full, since 65,536 was cut off and 65,500 was not.
    return cells.figure(f"{tokens:,}")


def _cap_share(share: float | None, mark: str, settings: AlertSettings) -> Line:
    if share is None:
        return cells.figure(UNKNOWN)
    style = "warning" if share >= settings.near_cap else ""
    return cells.figure(mark + format_percent(share), style)


def _stop(call: CallView, flight: InFlightCall | None) -> Span:
    event = call.event
    if flight is not None:
        return "in flight", "model"
    if call.truncated:
        return "cut off", "critical"
    if event.in_flight:
        # The call never ended, and the agent has stopped waiting for it.
        return "no answer", "dim"
    if event.failure:
        return event.failure, "critical"
    style = "dim" if event.stop in _NORMAL_STOPS else "critical"
    return event.error or event.stop or "", style


def _model(call: CallView) -> Line:
    """Name the model, followed by anything unusual about the request."""
    return joined([[(call.terms.model or UNKNOWN, "")], *call_notes(call)], ", ")


def call_notes(call: CallView) -> list[Line]:
    """Return what is unusual about a call, the most important first."""
    event = call.event
    notes = []
    if event.retries:
        notes.append([(format_count(event.retries, "retry", "retries"), "warning")])
    if event.in_flight and event.error:
        notes.append([(f"after {event.error}", "warning")])
    if event.requested_model not in (None, call.terms.model):
        notes.append([(f"asked for {event.requested_model}", "dim")])
    if event.effort:
        notes.append([(f"effort {event.effort}", "dim")])
    if event.context_tokens == 0 and event.is_single:
        notes.append([("on the side", "dim")])
    if event.breakdown_of:
        covered = format_count(event.breakdown_of, "call", "calls")
        notes.append([(f"reasoning and cache writes of {covered}", "dim")])
    if not event.is_single and event.responses != 0:
        notes.append([(f"a sum of {event.responses or 'several'} responses", "dim")])
    return notes
