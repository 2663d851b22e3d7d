"""Which cap and which price hold for a call."""

from collections.abc import Iterable

from msgspec import Struct

from treetop.api import Call, Cap, Price, PriceAndLimits, Rates, canonical_model
from treetop.model.catalogue import USER_SOURCE, Catalogue

ASSUMED_CAP = 65_536
# Some truncated responses report 0 tokens, or a placeholder.
_PLAUSIBLE_CAP = 1024
# In shorter calls, the wait for the first token hides the model's speed.
_TIMEABLE_OUTPUT = 4000
# Models stop a token or two past their cap.
_OVERSHOOT = 1.001

CapKey = tuple[str | None, int | None, int | None]


class Evidence(Struct, gc=False):
    """What some finished responses show about one model."""

    model: str
    truncated_at: int = 0
    largest: int = 0
    timed_tokens: int = 0
    timed_s: float = 0.0


def gather_evidence(calls: Iterable[Call]) -> tuple[Evidence, ...]:
    found: dict[str, Evidence] = {}
    for call in calls:
        output = call.usage.output if call.usage is not None else None
        if output is None or output < _PLAUSIBLE_CAP or not call.is_single:
            continue
        if call.basis == "estimated" or (call.basis and call.in_flight):
            continue
        model = canonical_model(call.model or call.requested_model or "")
        evidence = found.get(model) or found.setdefault(model, Evidence(model))
        evidence.largest = max(evidence.largest, output)
        if call.basis == "lower_bound":
            continue
        if call.stop == "length" and call.cap is None:
            evidence.truncated_at = max(evidence.truncated_at, output)
        if output >= _TIMEABLE_OUTPUT and call.started and call.ended and call.ended > call.started:
            evidence.timed_tokens += output
            evidence.timed_s += call.ended - call.started
    return tuple(found.values())


class Speeds:
    """Each model's tokens per second, learned from long calls or else as published."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._timed: dict[str, tuple[int, float]] = {}

    def revise(self, before: Iterable[Evidence], after: Iterable[Evidence]) -> bool:
        """Replace one agent's evidence. True if a speed has changed."""
        was = dict(self._timed)
        for sign, evidence in ((-1, before), (1, after)):
            for each in evidence:
                if each.timed_tokens:
                    tokens, seconds = self._timed.get(each.model, (0, 0.0))
                    self._timed[each.model] = (
                        tokens + sign * each.timed_tokens,
                        seconds + sign * each.timed_s,
                    )
        return any(was.get(model, (0,))[0] != timed[0] for model, timed in self._timed.items())

    def of(self, model: str | None) -> float | None:
        tokens, seconds = self._timed.get(canonical_model(model or ""), (0, 0.0))
        return tokens / seconds if tokens and seconds > 0 else self.published(model)

    def published(self, model: str | None) -> float | None:
        return self._catalogue.limits(model).tokens_per_s if model else None


class TreeTerms:
    """Terms for the calls of one tree, which shares what its responses show about caps."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._evidence: dict[str, Evidence] = {}
        self._caps: dict[CapKey, Cap | None] = {}
        self._terms: dict[tuple[object, ...], PriceAndLimits] = {}

    def learn(self, evidence: Iterable[Evidence]) -> bool:
        """Take in the evidence of all the tree's agents. True if that changes a cap already given out."""
        self._evidence = {}
        for each in evidence:
            known = self._evidence.setdefault(each.model, Evidence(each.model))
            known.truncated_at = max(known.truncated_at, each.truncated_at)
            known.largest = max(known.largest, each.largest)
        if all(self._choose_cap(*key) == cap for key, cap in self._caps.items()):
            return False
        self._caps.clear()
        self._terms.clear()
        return True

    def of(self, call: Call, undated_at: float) -> PriceAndLimits:
        """`undated_at` picks the prices for a call that has no time of its own."""
        model = call.model or call.requested_model
        price = self._catalogue.price(model) if model else None
        rates = _rates_for(call, price, undated_at) if price is not None else None
        logged = call.cost_usd is not None and _trusts_logged_cost(call, price)
        key = model, call.cap, call.default_cap, call.window, id(rates), logged
        if (terms := self._terms.get(key)) is None:
            cap = self._caps[key[:3]] = self._choose_cap(*key[:3])
            window = call.window or (self._catalogue.limits(model).window if model else None)
            terms = self._terms[key] = PriceAndLimits(model, cap, window, price, rates, logged)
        return terms

    def _choose_cap(
        self, model: str | None, requested: int | None, program: int | None
    ) -> Cap | None:
        user = self._catalogue.user_cap(model)
        if requested is not None and (user is None or requested <= user):
            return Cap(requested, "request")
        if user is not None:
            return Cap(user, "user")
        evidence = self._evidence.get(canonical_model(model or ""), Evidence(""))
        listed = self._catalogue.limits(model).cap if model else None
        candidates = (
            Cap(evidence.truncated_at, "learned"),
            Cap(program or 0, "program"),
            Cap(listed or 0, "table"),
            Cap(ASSUMED_CAP, "assumed"),
        )
        return next((cap for cap in candidates if cap.tokens * _OVERSHOOT > evidence.largest), None)


def terms_on_model(
    catalogue: Catalogue, model: str, call: Call, undated_at: float
) -> PriceAndLimits:
    """Return the price and limits that a call would have had on another model.

    The call keeps its date, its size and, where that model has it, its service tier.
    `undated_at` picks the prices for a call that has no time of its own.
    """
    price = catalogue.price(model)
    limits = catalogue.limits(model)
    rates = _rates_for(call, price, undated_at) if price is not None else None
    if user_cap := catalogue.user_cap(model):
        cap = Cap(user_cap, "user")
    elif limits.cap:
        cap = Cap(limits.cap, "table")
    else:
        cap = Cap(ASSUMED_CAP, "assumed")
    return PriceAndLimits(model, cap, limits.window, price, rates)


def _rates_for(call: Call, price: Price, undated_at: float) -> Rates:
    # The size of a sum says nothing about the price tier of the responses in it.
    input_tokens = call.usage.input if call.usage is not None and call.is_single else None
    at = call.started or call.ended or undated_at
    return price.rates(at, input_tokens or 0, call.service_tier)


def _trusts_logged_cost(call: Call, price: Price | None) -> bool:
    if price is not None and price.source == USER_SOURCE and call.usage is not None:
        return False
    # Programs log 0 for a model that they have no price for.
    return bool(call.cost_usd) or call.usage is None or not (call.usage.input or call.usage.output)
