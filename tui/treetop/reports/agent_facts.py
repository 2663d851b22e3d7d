"""Describes one agent in a few lines: its figures, and where its cap and price came from."""

from collections.abc import Iterable

from treetop.api import AgentView, Figures, PriceAndLimits
from treetop.reports import cells
from treetop.reports.cells import labelled
from treetop.reports.lines import Line, counted, joined

_CAP_SOURCES = {
    "user": "your setting",
    "request": "the request's own limit",
    "learned": "learned from a truncation in this tree",
    "program": "the agent program's default",
    "table": "the model table",
    "assumed": "assumed; set it with --cap",
}
_HEADING_WIDTH = 9
_MAX_ORIGINS = 3


def fact_lines(agent: AgentView, figures: Figures) -> list[Line]:
    """Return the lines. `figures` are the agent's own, or those of its subtree."""
    lines = [
        _fact("work", _work(figures)),
        _fact("tokens", _tokens(figures)),
        _fact("latency", _latency(figures)),
        _fact("time", _time(figures)),
    ]
    terms = _terms_latest_first(agent)
    lines += [_fact("cap", [origin]) for origin in _first_distinct(map(_cap_origin, terms))]
    lines += [_fact("price", [origin]) for origin in _first_distinct(map(_price_origin, terms))]
    return lines


def _fact(heading: str, parts: list[Line]) -> Line:
    return [(heading.ljust(_HEADING_WIDTH), "dim"), *joined(parts, " · ")]


def _work(figures: Figures) -> list[Line]:
    parts = [
        labelled(cells.count(figures.calls), "calls"),
        labelled(cells.count(figures.tool_calls), "tools"),
    ]
    if figures.failed_attempts:
        parts.append([(counted(figures.failed_attempts, "failed attempt"), "warning")])
    if figures.unsettled:
        parts.append([(f"{figures.unsettled} without final usage", "warning")])
    return parts


def _tokens(figures: Figures) -> list[Line]:
    return [
        labelled(cells.tokens(figures, "input"), "in"),
        labelled(cells.percent(figures.cache_hit), "cached"),
        labelled(cells.tokens(figures, "output"), "out"),
        labelled(cells.tokens(figures, "reasoning"), "reasoning"),
    ]


def _latency(figures: Figures) -> list[Line]:
    return [
        labelled(cells.seconds(figures.latency_p50_s), "p50"),
        labelled(cells.seconds(figures.latency_p95_s), "p95"),
        labelled(cells.seconds(figures.first_token_p50_s), "to first token"),
        labelled(cells.count(figures.tokens_per_s), "tok/s"),
    ]


def _time(figures: Figures) -> list[Line]:
    # A sum of zero means that the log has no times.
    return [
        labelled(cells.seconds(figures.model_s or None), "model"),
        labelled(cells.seconds(figures.tool_s or None), "tools"),
    ]


def _terms_latest_first(agent: AgentView) -> list[PriceAndLimits]:
    """Return the prices and limits of the agent's calls, most of which share one object."""
    by_identity = {
        id(call.terms): call.terms
        for call in reversed(agent.calls)
        if call.terms.model or call.event.usage
    }
    return list(by_identity.values())


def _first_distinct(lines: Iterable[Line]) -> list[Line]:
    distinct: list[Line] = []
    for line in lines:
        if line not in distinct:
            distinct.append(line)
        if len(distinct) == _MAX_ORIGINS:
            break
    return distinct


def _cap_origin(terms: PriceAndLimits) -> Line:
    if terms.cap is None:
        return [("unknown: a response was larger than any known cap", "dim")]
    return [(f"{terms.cap.tokens:,}", ""), (f", {_CAP_SOURCES[terms.cap.source]}", "dim")]


def _price_origin(terms: PriceAndLimits) -> Line:
    if terms.logged_cost:
        for_model = f", for {terms.model}" if terms.model else ""
        return [("the cost in the log", ""), (for_model, "dim")]
    price = terms.price
    if price is None or terms.rates is None:
        return [
            (f"{terms.model or 'its model'} is unpriced", "warning"),
            ("; set it in the config file", "dim"),
        ]
    amount = f"{cells.rates(terms.rates)} per M"
    mark = "~" if price.estimated or price.unlisted else ""
    listed_as = f"as {price.model}" if price.estimated else price.model
    line = [(f"{mark}{amount}", ""), (f", {listed_as} in {price.source}", "dim")]
    if price.unlisted:
        line.append((f"; no rate for {' or '.join(price.unlisted)}", "warning"))
    return line
