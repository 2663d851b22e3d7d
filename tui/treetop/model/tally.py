"""Adds calls and tools up into figures."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from msgspec import structs

from treetop.api import CallView, Cost, Figures, Tool, Usage

_FAILED = ("error", "cancelled")
_COUNTS = ("input", "cache_read", "cache_write", "output", "reasoning", "searches")
_COSTS = ("cost_usd", "reasoning_cost_usd")
_OUTPUT_SIDE = ("output", "reasoning", *_COSTS)
_EVERYTHING = ("input", "cache_read", "cache_write", *_OUTPUT_SIDE)
_NO_USAGE = Usage()


def tally(
    calls: Sequence[CallView], tools: Sequence[Tool] = (), *, partial: bool = False
) -> Figures:
    """`partial` says that there was more spending than these calls show."""
    metered = [call for call in calls if _is_metered(call)]
    finished = [call for call in metered if not call.event.in_flight]
    answered = [call for call in finished if call.event.stop not in _FAILED]
    estimated: set[str] = set()
    incomplete: set[str] = set()
    if partial or any(call.event.stop == "lost" for call in calls):
        incomplete.update(_EVERYTHING)
    for basis, in_flight in {(call.event.basis, call.event.in_flight) for call in metered}:
        if basis == "estimated":
            estimated.update(_OUTPUT_SIDE)
        elif basis == "lower_bound" or in_flight:
            incomplete.update(_OUTPUT_SIDE)
    fields = _count(metered, incomplete) | _price(metered, estimated, incomplete) if metered else {}
    fields |= _responses(finished, answered)
    if incomplete and not metered:  # it has spent, and nothing says what
        fields |= dict.fromkeys((*_COUNTS, *_COSTS, "calls", "truncated"))
    return Figures(
        **fields,
        **_times([*answered, *(call for call in calls if call.event.responses == 0)]),
        metered=len(metered),
        failed_attempts=_failed_attempts(calls),
        tool_calls=len(tools),
        tool_s=_covered_s(
            (t.started, t.ended) for t in tools if t.started and t.ended and not t.waits
        ),
        models=_shared(frozenset(call.terms.model for call in metered if call.terms.model)),
        estimated=_shared(frozenset(estimated)),
        incomplete=_shared(frozenset(incomplete)),
    )


@cache
def _shared(names: frozenset[Any]) -> frozenset[Any]:
    """Equal sets as one object: each takes 216 bytes, and thousands of agents have the same few."""
    return names


def _is_metered(call: CallView) -> bool:
    event = call.event
    if event.usage is not None or event.cost_usd:
        return True
    return not event.in_flight and event.stop not in (*_FAILED, "lost") and event.responses != 0


def _failed_attempts(calls: Sequence[CallView]) -> int:
    """The wire sees each failed attempt by itself, and those are the same that later calls count as retries."""
    seen = told = 0
    for event in (call.event for call in calls if call.event.retries or call.event.stop in _FAILED):
        if event.origin == "wire" and event.stop in _FAILED:
            seen += 1
        else:
            told += (event.stop in _FAILED) + (event.retries or 0)
    return max(seen, told)


def _count(calls: Sequence[CallView], incomplete: set[str]) -> dict[str, Any]:
    usages = [call.event.usage or _NO_USAGE for call in calls]
    fields: dict[str, Any] = {}
    for name, column in zip(
        Usage.__struct_fields__, zip(*map(structs.astuple, usages), strict=True), strict=True
    ):
        if name in _COUNTS:
            unknown = column.count(None)
            fields[name] = sum(filter(None, column)) if unknown < len(column) else None
            if unknown and name != "searches":
                incomplete.add(name)
    fields["input_with_cache_count"] = sum(
        each.input or 0 for each in usages if each.cache_read is not None
    )
    return fields


def _price(calls: Sequence[CallView], estimated: set[str], incomplete: set[str]) -> dict[str, Any]:
    costs: list[Cost] = []
    unpriced = with_reasoning = 0
    for call in calls:
        cost, terms, usage = call.cost, call.terms, call.event.usage or _NO_USAGE
        if cost is None:
            unpriced += terms.rates is None
            continue
        costs.append(cost)
        with_reasoning += usage.reasoning is not None and not (cost.unsplit and usage.reasoning)
        if terms.logged_cost or terms.price is None:
            continue
        if usage.input is None or usage.output is None:
            incomplete.add("cost_usd")
        # A sum hides the tier of each response in it, and often the cache.
        if terms.price.estimated or not call.event.is_single:
            estimated.update(_COSTS)
    if len(costs) < len(calls):
        incomplete.add("cost_usd")
    if with_reasoning < len(calls):
        incomplete.add("reasoning_cost_usd")
    total = Cost(
        *(sum(part) or 0.0 for part in zip(*map(structs.astuple, costs), strict=True))
    )  # zeros are shared
    return {
        "cost": total,
        "cost_usd": total.total if costs else None,
        "reasoning_cost_usd": total.reasoning if with_reasoning else None,
        "unpriced": unpriced,
    }


def _responses(finished: Sequence[CallView], answered: Sequence[CallView]) -> dict[str, Any]:
    counts = [1 if call.event.is_single else call.event.responses for call in answered]
    # A placeholder count would make the model look slow, and its cap far away.
    settled = [
        call
        for call in finished
        if call.event.basis != "lower_bound" and call.event.usage is not None
    ]
    truncated = sum(call.truncated for call in finished if call.event.stop in (None, "length"))
    outputs = [(output, call.terms.cap) for call in finished if (output := call.output) is not None]
    has_stop_reasons = not finished or any(call.event.stop for call in finished)
    return {
        "calls": None if None in counts else sum(counts),
        "truncated": truncated if truncated or has_stop_reasons else None,
        "unsettled": len(finished) - len(settled),
        "peak_output": max((output for output, _ in outputs), default=None),
        "peak_share": max((output / cap.tokens for output, cap in outputs if cap), default=None),
        **_speed(settled),
    }


def _times(calls: Sequence[CallView]) -> dict[str, Any]:
    timed = [(call.event, latency) for call in calls if (latency := call.latency_s) is not None]
    singles = [
        (event, latency) for event, latency in timed if event.is_single or event.responses == 0
    ]
    return {
        "model_s": sum(latency for _, latency in timed),
        "latencies_s": tuple(sorted(latency for _, latency in singles)),
        "first_tokens_s": tuple(
            sorted(
                event.first_token - event.started
                for event, _ in singles
                if event.first_token and event.started and event.first_token >= event.started
            )
        ),
    }


def _speed(calls: Sequence[CallView]) -> dict[str, Any]:
    tokens, seconds = 0, 0.0
    for call in calls:
        if (latency := call.latency_s) and call.event.usage and call.event.usage.output:
            tokens, seconds = tokens + call.event.usage.output, seconds + latency
    return {"timed_output": tokens, "timed_s": seconds}


def _covered_s(spans: Iterable[tuple[float, float]]) -> float:
    """The time that any of the spans covers: tools that run side by side count once."""
    covered = reached = 0.0
    for started, ended in sorted(spans):
        if ended > max(started, reached):
            covered, reached = covered + ended - max(started, reached), ended
    return covered
