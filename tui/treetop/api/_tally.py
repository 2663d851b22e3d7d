"""What a call adds to the figures, and how it marks them. No other module decides this."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields

from msgspec import UNSET, structs

from treetop.api._events import Call, Usage
from treetop.api._figures import Figures, Measure
from treetop.api._prices import Cost, Price, Rates
from treetop.api._sums import (
    Number,
    add_sorted,
    exact_sum,
    remove_sorted,
    shared_set,
    to_exact,
    to_float,
)
from treetop.api._view import CallView

_FAILED_STOPS = ("error", "cancelled")
_COSTS: tuple[Measure, ...] = ("cost_usd", "reasoning_cost_usd")
_DEPENDS_ON_OUTPUT: tuple[Measure, ...] = ("output", "reasoning", *_COSTS)
_ALL_MEASURES: tuple[Measure, ...] = ("input", "cache_read", "cache_write", *_DEPENDS_ON_OUTPUT)
_LARGE_CAP_SHARE = 0.5
_NO_USAGE = Usage()
_NO_COST = (0,) * len(Cost.__struct_fields__)


# Setting a field of a `Struct` takes three times as long, and each call sets some twenty.
@dataclass(slots=True, eq=False, repr=False)
class _Counts:
    """The part of a tally that is plain sums. Each `with_` field counts the calls that have it."""

    metered: int = 0
    lost: int = 0
    wire_failures: int = 0
    logged_failures: int = 0

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    reasoning: int = 0
    searches: int = 0
    input_with_cache_count: int = 0
    with_input: int = 0
    with_cache_read: int = 0
    with_cache_write: int = 0
    with_output: int = 0
    with_reasoning: int = 0
    with_searches: int = 0
    with_estimated_output: int = 0
    with_incomplete_output: int = 0

    unpriced: int = 0
    with_cost: int = 0
    with_reasoning_cost: int = 0
    with_estimated_cost: int = 0
    with_incomplete_cost: int = 0

    finished: int = 0
    responses: int = 0
    truncated: int = 0
    unsettled: int = 0
    with_unknown_responses: int = 0
    with_stop_reason: int = 0

    timed_output: int = 0
    exact_timed_s: int = 0
    exact_model_s: int = 0


_values_of = operator.attrgetter(*(field.name for field in fields(_Counts)))


class Tally:
    """The sums over some calls, to which other tallies can be added and taken away again.

    The figures depend only on which calls it holds, and not on how they came and went.
    One thread uses it at a time.
    """

    def __init__(self, calls: Iterable[CallView]) -> None:
        self._counts = _Counts()
        self._calls_by_model: dict[str, int] = {}
        self._latencies_s: list[float] = []
        self._first_tokens_s: list[float] = []
        self._outputs: list[float] = []
        self._cap_shares: list[float] = []
        costs: list[Cost] = []
        for call in calls:
            self._count_call(call, costs)
        cost_parts = zip(*map(structs.astuple, costs), strict=True)
        self._exact_cost = tuple(map(exact_sum, cost_parts)) or _NO_COST
        for samples in self._samples():
            samples.sort()

    def add(self, other: "Tally") -> None:
        """Add the calls of another tally."""
        self._combine_sums(operator.add, other)
        for ours, theirs in zip(self._samples(), other._samples(), strict=True):
            add_sorted(ours, theirs)

    def subtract(self, other: "Tally") -> None:
        """Take away the calls of another tally, all of which this one must hold."""
        self._combine_sums(operator.sub, other)
        for ours, theirs in zip(self._samples(), other._samples(), strict=True):
            remove_sorted(ours, theirs)

    def figures(
        self, *, tool_calls: int = 0, tool_s: float = 0.0, partial: bool = False
    ) -> Figures:
        """Return the figures. `partial` says that more was spent than the calls show."""
        counts = self._counts
        incomplete = self._incomplete(partial=partial)
        cost = Cost(*map(to_float, self._exact_cost))
        # With no calls a sum is truly zero, unless something was spent out of sight.
        spent_nothing = not (counts.metered or incomplete)
        spent_unseen = bool(incomplete) and not counts.metered
        model_s = to_float(counts.exact_model_s)

        def if_known(total: Number, calls_that_say: int) -> Number | None:
            return total if calls_that_say or spent_nothing else None

        return Figures(
            input=if_known(counts.input, counts.with_input),
            cache_read=if_known(counts.cache_read, counts.with_cache_read),
            cache_write=if_known(counts.cache_write, counts.with_cache_write),
            output=if_known(counts.output, counts.with_output),
            reasoning=if_known(counts.reasoning, counts.with_reasoning),
            searches=if_known(counts.searches, counts.with_searches),
            cost_usd=if_known(cost.total, counts.with_cost),
            reasoning_cost_usd=if_known(cost.reasoning, counts.with_reasoning_cost),
            truncated=None if spent_unseen else self._truncated(),
            calls=None if spent_unseen or counts.with_unknown_responses else counts.responses,
            metered=counts.metered,
            # The attempts that the wire saw fail are the same that a log reports as retries.
            failed_attempts=max(counts.wire_failures, counts.logged_failures),
            unpriced=counts.unpriced,
            unsettled=counts.unsettled,
            tool_calls=tool_calls,
            input_with_cache_count=_shared(counts.input_with_cache_count, counts.input),
            timed_output=_shared(counts.timed_output, counts.output),
            timed_s=_shared(to_float(counts.exact_timed_s), model_s),
            model_s=model_s,
            tool_s=tool_s,
            cost=cost,
            peak_output=int(self._outputs[-1]) if self._outputs else None,
            peak_share=self._cap_shares[-1] if self._cap_shares else None,
            latencies_s=tuple(self._latencies_s),
            first_tokens_s=tuple(self._first_tokens_s),
            models=shared_set(frozenset(self._calls_by_model)),
            estimated=self._estimated(),
            incomplete=incomplete,
            uncounted_sums=counts.with_unknown_responses,
            counted_calls=counts.responses,
        )

    def _samples(self) -> tuple[list[float], ...]:
        return self._latencies_s, self._first_tokens_s, self._outputs, self._cap_shares

    def _combine_sums(self, combine: Callable[[int, int], int], other: "Tally") -> None:
        ours = _values_of(self._counts)
        theirs = _values_of(other._counts)
        self._counts = _Counts(*map(combine, ours, theirs))
        self._exact_cost = tuple(map(combine, self._exact_cost, other._exact_cost))
        for model, calls in other._calls_by_model.items():
            self._calls_by_model[model] = combine(self._calls_by_model.get(model, 0), calls)
            if not self._calls_by_model[model]:
                del self._calls_by_model[model]

    def _count_call(self, call: CallView, costs: list[Cost]) -> None:
        event = call.event
        if event.breakdown_of is not None:
            self._count_breakdown(call, event.breakdown_of, costs)
            return
        failed = event.stop in _FAILED_STOPS
        if failed or event.retries:
            self._count_failures(event)
        if event.stop == "lost":
            self._counts.lost += 1
        finished = False
        if event.usage is not None or _spent_without_usage(event):
            finished = not event.in_flight
            self._count_tokens(event.usage or _NO_USAGE)
            self._count_metered(call, finished)
            self._count_cost(call, costs)
        latency_s = call.latency_s
        if finished:
            self._count_response(call)
            self._count_output(call, latency_s)
        answered = finished and not failed
        if latency_s is not None and (answered or event.responses == 0):
            self._count_times(event, latency_s)

    def _count_breakdown(self, call: CallView, covered_calls: int, costs: list[Cost]) -> None:
        """Add the reasoning and the cache writes that other calls lack."""
        counts = self._counts
        usage = call.event.usage or _NO_USAGE
        if usage.cache_write is not None:
            counts.cache_write += usage.cache_write
            counts.with_cache_write += covered_calls
        if usage.reasoning is not None:
            counts.reasoning += usage.reasoning
            counts.with_reasoning += covered_calls
        if (cost := call.cost) is None:
            return
        costs.append(cost)
        if usage.reasoning is not None:
            counts.with_reasoning_cost += covered_calls

    def _count_failures(self, event: Call) -> None:
        counts = self._counts
        failed = event.stop in _FAILED_STOPS
        if failed and event.origin == "wire":
            counts.wire_failures += 1
            return
        counts.logged_failures += event.retries or 0
        if failed:
            counts.logged_failures += 1

    def _count_tokens(self, usage: Usage) -> None:
        counts = self._counts
        if usage.input is not None:
            counts.input += usage.input
            counts.with_input += 1
        if usage.cache_read is not None:
            counts.cache_read += usage.cache_read
            counts.with_cache_read += 1
            counts.input_with_cache_count += usage.input or 0
        if usage.cache_write is not None:
            counts.cache_write += usage.cache_write
            counts.with_cache_write += 1
        if usage.output is not None:
            counts.output += usage.output
            counts.with_output += 1
        if usage.reasoning is not None:
            counts.reasoning += usage.reasoning
            counts.with_reasoning += 1
        if usage.searches is not None:
            counts.searches += usage.searches
            counts.with_searches += 1

    def _count_metered(self, call: CallView, finished: bool) -> None:
        counts = self._counts
        counts.metered += 1
        if model := call.terms.model:
            self._calls_by_model[model] = self._calls_by_model.get(model, 0) + 1
        if call.event.basis == "estimated":
            counts.with_estimated_output += 1
        elif call.event.basis == "lower_bound" or not finished:
            counts.with_incomplete_output += 1

    def _count_cost(self, call: CallView, costs: list[Cost]) -> None:
        counts = self._counts
        terms = call.terms
        cost = call.cost
        if cost is None:
            if terms.rates is None:
                counts.unpriced += 1
            return
        costs.append(cost)
        counts.with_cost += 1
        usage = call.event.usage or _NO_USAGE
        if usage.reasoning is not None and not (cost.unsplit and usage.reasoning):
            counts.with_reasoning_cost += 1
        if terms.price is not None and terms.rates is not None and not terms.logged_cost:
            self._mark_listed_cost(call.event, usage, terms.price, terms.rates)

    def _mark_listed_cost(self, event: Call, usage: Usage, price: Price, rates: Rates) -> None:
        if usage.input is None or usage.output is None or not rates.covers(usage):
            self._counts.with_incomplete_cost += 1
        # A sum over several responses hides the price tier of each, and often the cache.
        is_estimate = price.estimated or price.unlisted or not event.is_single
        if is_estimate or (usage.audio_input and _may_have_cached_audio(usage, rates)):
            self._counts.with_estimated_cost += 1

    def _count_response(self, call: CallView) -> None:
        counts = self._counts
        event = call.event
        counts.finished += 1
        if event.stop is not None:
            counts.with_stop_reason += 1
        if event.stop in (None, "length") and call.truncated:
            counts.truncated += 1
        if event.stop in _FAILED_STOPS:
            return
        if event.responses is UNSET:
            counts.responses += 1
        elif event.responses is None:
            counts.with_unknown_responses += 1
        else:
            counts.responses += event.responses

    def _count_output(self, call: CallView, latency_s: float | None) -> None:
        counts = self._counts
        usage = call.event.usage
        if (output := call.output) is not None and not _is_small_side_total(call):
            self._outputs.append(output)
            if call.terms.cap is not None:
                self._cap_shares.append(output / call.terms.cap.tokens)
        # A placeholder count would make the model look slow.
        if usage is None or call.event.basis == "lower_bound":
            counts.unsettled += 1
        elif usage.output and latency_s:
            counts.timed_output += usage.output
            counts.exact_timed_s += to_exact(latency_s)

    def _count_times(self, event: Call, latency_s: float) -> None:
        self._counts.exact_model_s += to_exact(latency_s)
        if event.is_single or event.responses == 0:
            self._latencies_s.append(latency_s)
            if event.first_token and event.started and event.first_token >= event.started:
                self._first_tokens_s.append(event.first_token - event.started)

    def _truncated(self) -> int | None:
        counts = self._counts
        if counts.finished and not (counts.with_stop_reason or counts.truncated):
            return None  # Without any stop reason, finding none proves nothing.
        return counts.truncated

    def _estimated(self) -> frozenset[Measure]:
        measures: set[Measure] = set()
        if self._counts.with_estimated_output:
            measures.update(_DEPENDS_ON_OUTPUT)
        if self._counts.with_estimated_cost:
            measures.update(_COSTS)
        # A period can hold a breakdown without all the calls that it covers.
        if self._counts.reasoning and self._counts.with_reasoning > self._counts.metered:
            measures.update(("reasoning", "reasoning_cost_usd"))
        if self._counts.cache_write and self._counts.with_cache_write > self._counts.metered:
            measures.update(("cache_write", "cost_usd"))
        return shared_set(frozenset(measures))

    def _incomplete(self, *, partial: bool) -> frozenset[Measure]:
        counts = self._counts
        if partial or counts.lost:
            return shared_set(frozenset(_ALL_MEASURES))
        calls_that_say: dict[Measure, int] = {
            "input": counts.with_input,
            "cache_read": counts.with_cache_read,
            "cache_write": counts.with_cache_write,
            "output": counts.with_output,
            "reasoning": counts.with_reasoning,
            "cost_usd": counts.with_cost - counts.with_incomplete_cost,
            "reasoning_cost_usd": counts.with_reasoning_cost,
        }
        measures = {name for name, calls in calls_that_say.items() if calls < counts.metered}
        if counts.with_incomplete_output:
            measures.update(_DEPENDS_ON_OUTPUT)
        return shared_set(frozenset(measures))


def _shared(value: Number, usually_equal: Number) -> Number:
    """Return the value. Where the two are equal, one object serves both, which saves memory."""
    return usually_equal if value == usually_equal else value


def _is_small_side_total(call: CallView) -> bool:
    """Whether it is a running total of side calls that so far holds one harmless response.

    It would leave the peak again with its second response, so only a large one is let in.
    """
    if call.event.responses != 1 or call.event.context_tokens != 0:
        return False
    return not call.truncated and (call.cap_share or 0) < _LARGE_CAP_SHARE


def _may_have_cached_audio(usage: Usage, rates: Rates) -> bool:
    """Whether the cost depends on how much of the audio was cached, which no count says."""
    return bool(usage.cache_read) and rates.audio_input != rates.input


def _spent_without_usage(event: Call) -> bool:
    """Whether a call that has no counts spent tokens all the same."""
    if event.cost_usd:
        return True
    if event.in_flight or event.responses == 0:
        return False
    return event.stop not in (*_FAILED_STOPS, "lost")
