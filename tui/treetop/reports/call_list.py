"""Lists an agent's calls, one on each line."""

from collections.abc import Mapping

from treetop.api import (
    UNKNOWN,
    AgentView,
    CallView,
    InFlightCall,
    format_percent,
    format_tokens,
    format_usd,
)
from treetop.reports import cells
from treetop.reports.cap_use import output_so_far
from treetop.reports.lines import Line, Span, counted, fit, joined, local_time

_TIME_WIDTH = 8
_FIGURE_WIDTHS = {"LATENCY": 7, "IN": 5, "HIT": 4, "OUT": 7, "THINK": 6, "CAP": 5, "COST": 8}
_STOP_WIDTH = 10
_NORMAL_STOPS = ("end", "tool", None)


def call_titles() -> Line:
    """Return the heading for the lines that `call_line` gives."""
    titles = ("TIME", *_FIGURE_WIDTHS, "STOP", "MODEL")
    return _aligned({title: [(title, "dim bold")] for title in titles})


def call_line(call: CallView, agent: AgentView, now: float) -> Line:
    """Describe one of the agent's calls."""
    flight = next((flight for flight in agent.flights if flight.call is call), None)
    usage = call.event.usage
    output, cap_share = _output_cells(call, flight, now)
    return _aligned(
        {
            "TIME": _time(call),
            "LATENCY": _latency(call, flight, now),
            "IN": cells.figure(format_tokens(usage.input if usage else None)),
            "HIT": cells.percent(_cache_hit(call), "cache"),
            "OUT": output,
            "THINK": cells.figure(format_tokens(usage.reasoning if usage else None), "think"),
            "CAP": cap_share,
            "COST": _cost(call),
            "STOP": [_stop(call, flight)],
            "MODEL": _model(call),
        }
    )


def _aligned(row: Mapping[str, Line]) -> Line:
    """Put cells, given by their titles, in their columns."""
    time = fit(row["TIME"], _TIME_WIDTH)
    figures = [fit(row[title], width, right=True) for title, width in _FIGURE_WIDTHS.items()]
    stop = fit([(f" {text}", style) for text, style in row["STOP"]], _STOP_WIDTH)
    return joined([time, *figures, stop, row["MODEL"]], " ")


def _time(call: CallView) -> Line:
    at = call.event.started or call.event.ended
    return [(local_time(at) if at else UNKNOWN, "dim")]


def _latency(call: CallView, flight: InFlightCall | None, now: float) -> Line:
    if flight is None:
        return cells.seconds(call.latency_s)
    return cells.figure(cells.elapsed(now - (call.event.started or now)))


def _cache_hit(call: CallView) -> float | None:
    usage = call.event.usage
    if usage and usage.input and usage.cache_read is not None:
        return usage.cache_read / usage.input
    return None


def _mark(call: CallView) -> str:
    return {"estimated": "~", "lower_bound": "≥"}.get(call.event.basis or "", "")


def _cost(call: CallView) -> Line:
    cost = call.cost
    if cost is None:
        return cells.figure(UNKNOWN)
    mark = _mark(call)
    if not mark and call.terms.price and call.terms.price.estimated and not call.terms.logged_cost:
        mark = "~"
    return cells.figure(mark + format_usd(cost.total), "cost")


def _output_cells(call: CallView, flight: InFlightCall | None, now: float) -> tuple[Line, Line]:
    """Return the cells for the call's output tokens, and for their share of the cap."""
    so_far = output_so_far(flight, now) if flight else None
    if so_far is not None:
        share, mark = so_far.use
        return _output(so_far.tokens, mark), _cap_share(min(share, 0.99), mark)
    mark = _mark(call)
    tokens = call.event.usage.output if call.event.usage else None
    return _output(tokens, mark), _cap_share(call.cap_share, mark)


def _output(tokens: int | None, mark: str) -> Line:
    if tokens is None:
        return cells.figure(UNKNOWN)
    if mark or tokens >= 1_000_000:
        return cells.figure(mark + format_tokens(tokens))
    # An exact count is shown in full, since 65,536 was cut off and 65,500 was not.
    return cells.figure(f"{tokens:,}")


def _cap_share(share: float | None, mark: str) -> Line:
    if share is None:
        return cells.figure(UNKNOWN)
    return cells.figure(mark + format_percent(share), "warning" if share >= 0.8 else "")


def _stop(call: CallView, flight: InFlightCall | None) -> Span:
    event = call.event
    if flight is not None:
        return "in flight", "model"
    if call.truncated:
        return "cut off", "critical"
    if event.in_flight:
        # The call never ended, and the agent has stopped waiting for it.
        return "no answer", "dim"
    style = "dim" if event.stop in _NORMAL_STOPS else "critical"
    return event.error or event.stop or "", style


def _model(call: CallView) -> Line:
    """Name the model, followed by anything unusual about the request."""
    event = call.event
    notes = []
    if event.requested_model not in (None, call.terms.model):
        notes.append(f"asked for {event.requested_model}")
    if event.effort:
        notes.append(f"effort {event.effort}")
    if event.retries:
        notes.append(counted(event.retries, "retry", "retries"))
    if not event.is_single and event.responses != 0:
        notes.append(f"a sum of {event.responses or 'several'} responses")
    remarks = "".join(f", {note}" for note in notes)
    return [(call.terms.model or UNKNOWN, ""), (remarks, "dim")]
