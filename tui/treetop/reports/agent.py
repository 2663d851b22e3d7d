"""One agent in detail: its cost by cause, where its cap and price came from, and its calls."""

from collections.abc import Iterable

from treetop.api import (
    AgentView,
    CallView,
    Figures,
    PriceAndLimits,
    format_percent,
    format_seconds,
    format_tokens,
    format_usd,
)
from treetop.api._text import UNKNOWN
from treetop.reports import cells
from treetop.reports.lines import Line, Span, counted, fit, joined, local_time
from treetop.reports.snapshot import cost_split

CAP_SOURCES = {
    "user": "your setting",
    "request": "the request's own limit",
    "learned": "learned from a truncation in this tree",
    "program": "the agent program's default",
    "table": "the model table",
    "assumed": "assumed; set it with --cap",
}
CALL_COLUMNS = (
    ("TIME", 8),
    ("LATENCY", 7),
    ("IN", 5),
    ("HIT", 4),
    ("OUT", 7),
    ("THINK", 6),
    ("CAP", 5),
    ("COST", 8),
)


def cost_lines(figures: Figures, width: int) -> list[Line]:
    """A line for each cause of cost. Reasoning is always named, since unknown is not nothing."""
    split, lines, mark = cost_split(figures), [], figures.mark("cost_usd")
    for key, name, style in cells.COST_PARTS:
        usd = split[key]
        if usd or key in ("fresh_input", "cache_read", "reasoning", "answer"):
            share = usd / figures.cost_usd if usd is not None and figures.cost_usd else None
            amount = fit(cells.figure(mark * bool(usd) + format_usd(usd), style), 9, right=True)
            gauge = cells.bar(share or 0, max(0, width - 28), style)
            lines.append(
                [
                    (f"{name:<13}", "dim"),
                    *gauge,
                    *amount,
                    *fit(cells.percent(share, "dim"), 5, right=True),
                ]
            )
    return lines


def fact_lines(agent: AgentView, figures: Figures) -> list[Line]:
    def fact(name: str, *parts: Line) -> Line:
        return [(f"{name:<9}", "dim"), *joined(parts, " · ")]

    def named(name: str, value: Line) -> Line:
        return [*value, (f" {name}", "dim")]

    calls = [
        named("calls", cells.count(figures.calls)),
        named("tools", cells.count(figures.tool_calls)),
    ]
    calls += [[(counted(figures.failed_attempts, "failed attempt"), "warning")]] * bool(
        figures.failed_attempts
    )
    calls += [[(f"{figures.unsettled} without final usage", "warning")]] * bool(figures.unsettled)
    speed = [
        named("p50", cells.seconds(figures.latency_p50_s)),
        named("p95", cells.seconds(figures.latency_p95_s)),
    ]
    speed += [
        named("to first token", cells.seconds(figures.first_token_p50_s)),
        named("tok/s", cells.count(figures.tokens_per_s)),
    ]
    sizes = [
        named("in", cells.tokens(figures, "input")),
        named("cached", cells.percent(figures.cache_hit)),
    ]
    sizes += [
        named("out", cells.tokens(figures, "output")),
        named("reasoning", cells.tokens(figures, "reasoning")),
    ]
    time = (
        named("model", cells.seconds(figures.model_s or None)),
        named("tools", cells.seconds(figures.tool_s or None)),
    )
    lines = [
        fact("work", *calls),
        fact("tokens", *sizes),
        fact("latency", *speed),
        fact("time", *time),
    ]
    terms = list(_latest_terms(agent))
    lines += [fact("cap", text) for text in _distinct(map(_cap_origin, terms))]
    return lines + [fact("price", text) for text in _distinct(map(_price_origin, terms))]


def _latest_terms(agent: AgentView) -> Iterable[PriceAndLimits]:
    return {
        id(call.terms): call.terms
        for call in reversed(agent.calls)
        if call.terms.model or call.event.usage
    }.values()


def _distinct(lines: Iterable[Line]) -> list[Line]:
    return [list(line) for line in dict.fromkeys(map(tuple, lines))][:3]


def _cap_origin(terms: PriceAndLimits) -> Line:
    if terms.cap is None:
        return [("unknown: a response was larger than any known cap", "dim")]
    return [(f"{terms.cap.tokens:,}", ""), (f", {CAP_SOURCES[terms.cap.source]}", "dim")]


def _price_origin(terms: PriceAndLimits) -> Line:
    price, rates = terms.price, terms.rates
    if terms.logged_cost:
        return [("the cost in the log", ""), (f", for {terms.model}" if terms.model else "", "dim")]
    if price is None or rates is None:
        return [
            (f"{terms.model or 'its model'} is unpriced", "warning"),
            ("; set it in the config file", "dim"),
        ]
    amount = f"{'~' * price.estimated}{cells.rates(rates)} per M"
    return [(amount, ""), (f", {'as ' * price.estimated}{price.model} in {price.source}", "dim")]


def call_titles() -> Line:
    titles = [
        fit([(title, "dim bold")], width, right=title != "TIME") for title, width in CALL_COLUMNS
    ]
    return joined([*titles, fit([(" STOP", "dim bold")], 10), [("MODEL", "dim bold")]], " ")


def call_line(call: CallView, agent: AgentView, now: float) -> Line:
    event, usage, cost = call.event, call.event.usage, call.cost
    flight = next((each for each in agent.flights if each.call is call), None)
    mark = {"estimated": "~", "lower_bound": "≥"}.get(event.basis or "", "")
    cost_mark = mark or "~" * bool(
        call.terms.price and call.terms.price.estimated and not call.terms.logged_cost
    )
    output, share = usage.output if usage else None, call.cap_share
    if flight and (progress := flight.progress(now // 1)) and call.terms.cap:
        output, share = round(progress.tokens), min(0.99, progress.tokens / call.terms.cap.tokens)
        mark = "" if progress.basis == "reported" else "~"
    hit = (
        usage.cache_read / usage.input
        if usage and usage.input and usage.cache_read is not None
        else None
    )
    figures = (
        [(local_time(at) if (at := event.started or event.ended) else UNKNOWN, "dim")],
        cells.figure(
            cells.elapsed(now - (event.started or now))
            if flight
            else format_seconds(call.latency_s)
        ),
        cells.figure(format_tokens(usage.input if usage else None)),
        cells.percent(hit, "cache"),
        cells.figure(mark * (output is not None) + _output(output, exact=not mark)),
        cells.figure(format_tokens(usage.reasoning if usage else None), "think"),
        cells.figure(
            mark * (share is not None) + format_percent(share),
            "warning" if (share or 0) >= 0.8 else "",
        ),
        cells.figure(UNKNOWN if cost is None else cost_mark + format_usd(cost.total), "cost"),
    )
    columns = zip(figures, CALL_COLUMNS, strict=True)
    aligned = [fit(cell, width, right=title != "TIME") for cell, (title, width) in columns]
    stop, style = ("in flight", "model") if flight else _stop(call)
    return joined([*aligned, fit([(f" {stop}", style)], 10), _model(call)], " ")


def _stop(call: CallView) -> Span:
    event = call.event
    if call.truncated:
        return "cut off", "critical"
    if event.in_flight:
        return "no answer", "dim"
    return event.error or event.stop or "", "dim" if event.stop in (
        "end",
        "tool",
        None,
    ) else "critical"


def _output(tokens: int | None, *, exact: bool) -> str:
    """In full, since 65,536 is a cut and 65,500 is not."""
    return (
        f"{tokens:,}" if exact and tokens is not None and tokens < 10**6 else format_tokens(tokens)
    )


def _model(call: CallView) -> Line:
    event = call.event
    notes = [f"asked for {event.requested_model}"] * (
        event.requested_model not in (None, call.terms.model)
    )
    notes += [f"effort {event.effort}"] * bool(event.effort)
    notes += [counted(event.retries, "retry", "retries")] if event.retries else []
    notes += (
        []
        if event.is_single or event.responses == 0
        else [f"a sum of {event.responses or 'several'} responses"]
    )
    return [(call.terms.model or UNKNOWN, ""), ("".join(f", {note}" for note in notes), "dim")]
