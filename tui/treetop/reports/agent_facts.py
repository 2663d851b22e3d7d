"""Describes one agent in a few lines: its figures, and where its cap and price came from."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from treetop.api import AgentView, CallView, Figures, PriceAndLimits, format_count
from treetop.reports import cells
from treetop.reports.cells import labelled
from treetop.reports.costs import COST_PARTS, cost_split
from treetop.reports.doing import doing
from treetop.reports.lines import Line, crop, fit, joined, width_of
from treetop.reports.tool_turns import is_aside

_CAP_SOURCES = {
    "user": "your setting",
    "request": "the request's own limit",
    "learned": "learned from a truncation in this tree",
    "program": "the agent program's default",
    "table": "the model table",
    "assumed": "assumed; set it with --cap",
}
_HEADING_WIDTH = 9
_SEPARATOR = " · "
_MAX_EXTRA_LINES = 2
_MAX_ORIGINS = 3
# Caps and prices are explained for this many calls, so that a long session costs no more to draw.
_RECENT_CALLS = 500


def fact_lines(agent: AgentView, figures: Figures) -> list[Line]:
    """Return the lines. `figures` are the agent's own, or those of its subtree."""
    lines = [
        fact("work", _work(figures)),
        fact("tokens", _tokens(figures)),
        fact("latency", _latency(figures)),
        fact("time", _time(figures)),
    ]
    calls = _recent_calls(agent)
    capped = [call for call in calls if _has_telling_cap(call)] or calls
    # A logged cost without a model has no price to explain.
    priced = [call for call in calls if call.terms.model or not call.terms.logged_cost] or calls
    caps = _first_distinct(map(_cap_origin, _terms_of(capped)))
    prices = _first_distinct(map(_price_origin, _terms_of(priced)))
    lines += [fact("cap", [origin]) for origin in caps]
    lines += [fact("price", [origin]) for origin in prices]
    return lines


def title_line(agent: AgentView, now: float) -> Line:
    """Name the agent, and say what it is doing, with which model, and where."""
    about = (latest_model(agent), agent.provider, agent.host, *(agent.event.tags or ()))
    words = [[(word, "dim")] for word in about if word]
    return joined([[(agent.label, "bold")], doing(agent, now), *words], " · ")


def latest_model(agent: AgentView) -> str | None:
    """Return the model of the latest recent call that names one, and not that of a title."""
    calls = [call for call in _recent_calls(agent) if call.terms.model]
    main_calls = [call for call in calls if not is_aside(call)] or calls
    return main_calls[0].terms.model if main_calls else None


def cost_line(figures: Figures) -> Line:
    """Give the cost and its causes, the dearest first, for a screen that has no room for bars."""
    split = cost_split(figures)
    causes = [part for part in COST_PARTS if split[part.key]]
    causes.sort(key=lambda part: -(split[part.key] or 0))
    amounts = [
        labelled(cells.derived_dollars(split[part.key], figures, part.style), part.name)
        for part in causes
    ]
    return fact("cost", [cells.dollars(figures, style="cost bold"), *amounts])


def paired(facts: Sequence[Line], width: int) -> list[Line]:
    """Save lines by putting short facts side by side."""
    half = width // 2 + 1
    lines: list[Line] = []
    unpaired = None
    for each in facts:
        if width_of(each) >= width - half:
            lines.append(each)
        elif unpaired is None:
            unpaired = len(lines)
            lines.append(each)
        else:
            lines[unpaired] = fit(lines[unpaired], half) + each
            unpaired = None
    return lines


def wrapped_facts(facts: Sequence[Line], width: int) -> list[Line]:
    """Break each fact into a few lines, and indent the later ones under its first part."""
    return [line for each in facts for line in _wrapped(each, width)]


def _wrapped(whole: Line, width: int) -> list[Line]:
    lines: list[Line] = []
    rest = whole
    while width_of(rest) > width > _HEADING_WIDTH and len(lines) < _MAX_EXTRA_LINES:
        end, next_start = _line_break(crop(rest, 0, width))
        lines.append(crop(rest, 0, end))
        rest = [(" " * _HEADING_WIDTH, ""), *crop(rest, next_start, width_of(rest))]
    return [*lines, rest]


def _line_break(line: Line) -> tuple[int, int]:
    """Return the cell where a full line should end, and the one where the next one starts."""
    text = "".join(text for text, _ in line)
    for gap in (_SEPARATOR, " "):
        index = text.rfind(gap, _HEADING_WIDTH + 1)
        if index >= 0:
            end = cell_len(text[:index])
            return end, end + len(gap)
    return cell_len(text), cell_len(text)


def fact(heading: str, parts: list[Line]) -> Line:
    """Return a line with a heading, and the parts that follow it."""
    return [(heading.ljust(_HEADING_WIDTH), "dim"), *joined(parts, _SEPARATOR)]


def _work(figures: Figures) -> list[Line]:
    parts = [
        labelled(cells.calls(figures), "call" if figures.calls == 1 else "calls"),
        labelled(cells.count(figures.tool_calls), "tool" if figures.tool_calls == 1 else "tools"),
    ]
    if figures.failed_attempts:
        parts.append([(format_count(figures.failed_attempts, "failed attempt"), "warning")])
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


def _recent_calls(agent: AgentView) -> list[CallView]:
    """Return the agent's recent calls that have a model or counts, the latest first."""
    latest_first = reversed(agent.calls[-_RECENT_CALLS:])
    return [call for call in latest_first if call.terms.model or call.event.usage]


def _has_telling_cap(call: CallView) -> bool:
    """Whether its cap is worth a line. That of a sum or of a title is only a fallback."""
    return call.truncated or (call.event.is_single and not is_aside(call))


def _terms_of(calls: Iterable[CallView]) -> Iterable[PriceAndLimits]:
    """Return the prices and limits of some calls. Most share one object."""
    return {id(call.terms): call.terms for call in calls}.values()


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
