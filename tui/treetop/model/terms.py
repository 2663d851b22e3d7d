"""Which cap and which price hold for a call."""

from bisect import bisect_left, insort
from collections.abc import Iterable

from treetop.api import Call, CallView, Cap, CapSource, Limits, PriceAndLimits, canonical_model
from treetop.model.call_rates import marked_price, rates_for, trusts_logged_cost
from treetop.model.catalogue import Catalogue

ASSUMED_CAP = 65_536
# Some truncated responses report 0 tokens, or a placeholder.
_PLAUSIBLE_CAP = 1024
# Models stop a token or two past their cap.
_OVERSHOOT = 1.001


class TermsResolver:
    """Chooses the price and limits for the calls of one tree. Only the reader thread calls it.

    It owns what the tree's responses show about caps. A truncated response reveals a cap, and a
    larger response disproves it.
    """

    __slots__ = ("_catalogue", "_inferred_caps", "_outputs", "_terms", "_truncations")

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        # Both hold sorted output sizes, by model.
        self._outputs: dict[str, list[int]] = {}
        self._truncations: dict[str, list[int]] = {}
        # The caps given out so far, by model and by the program's default cap.
        self._inferred_caps: dict[tuple[str | None, int | None], Cap | None] = {}
        # Calls share equal terms as one object, which saves memory.
        self._terms: dict[tuple[object, ...], PriceAndLimits] = {}

    def learn(self, calls: Iterable[Call]) -> None:
        """Take note of calls that have come into the tree."""
        for call in calls:
            if output := counted_output(call, _PLAUSIBLE_CAP):
                for sizes in self._evidence_lists(call):
                    insort(sizes, output)

    def unlearn(self, calls: Iterable[Call]) -> None:
        """Take back what `learn` noted for these calls."""
        for call in calls:
            if output := counted_output(call, _PLAUSIBLE_CAP):
                for sizes in self._evidence_lists(call):
                    del sizes[bisect_left(sizes, output)]

    def revise_caps(self) -> bool:
        """Apply what was learned. Returns whether a cap that was given out has changed."""
        caps = self._inferred_caps
        if all(self._infer_cap(*key) == cap for key, cap in caps.items()):
            return False
        caps.clear()
        self._terms.clear()
        return True

    def resolve(self, undated_at: float, call: Call) -> PriceAndLimits:
        """Return a call's terms. `undated_at` picks the prices if it has no time of its own."""
        model = call.model or call.requested_model
        rates, unlisted = rates_for(self._catalogue, model, call, undated_at)
        logged_cost = call.cost_usd is not None and trusts_logged_cost(
            self._catalogue, model, call, undated_at
        )
        key = (model, call.cap, call.default_cap, call.window, id(rates), unlisted, logged_cost)
        terms = self._terms.get(key)
        if terms is None:
            cap = self._choose_cap(model, call)
            limits = self._catalogue.limits(model) if model else Limits()
            window = call.window or limits.window
            is_borrowed = call.window is None and limits.window_estimated
            price = marked_price(self._catalogue, model, unlisted)
            terms = PriceAndLimits(model, cap, window, price, rates, logged_cost, is_borrowed)
            self._terms[key] = terms
        return terms

    def _evidence_lists(self, call: Call) -> list[list[int]]:
        model = model_key(call)
        lists = [self._outputs.setdefault(model, [])]
        # A request that set its own cap says nothing about the cap of other requests.
        if call.stop == "length" and call.cap is None and call.basis != "lower_bound":
            lists.append(self._truncations.setdefault(model, []))
        return lists

    def _choose_cap(self, model: str | None, call: Call) -> Cap | None:
        user_cap = self._catalogue.user_cap(model)
        if call.cap is not None and (user_cap is None or call.cap <= user_cap):
            return Cap(call.cap, "request")
        if user_cap is not None:
            return Cap(user_cap, "user")
        cap = self._infer_cap(model, call.default_cap)
        self._inferred_caps[model, call.default_cap] = cap
        return cap

    def _infer_cap(self, model: str | None, program_cap: int | None) -> Cap | None:
        """Return the most trusted cap that no response of the tree has exceeded."""
        name = canonical_model(model or "")
        largest_output = _largest(self._outputs.get(name))
        candidates: tuple[tuple[int | None, CapSource], ...] = (
            (_largest(self._truncations.get(name)), "learned"),
            (program_cap, "program"),
            (self._catalogue.limits(model).cap if model else None, "table"),
            (ASSUMED_CAP, "assumed"),
        )
        for tokens, source in candidates:
            if tokens and tokens * _OVERSHOOT > largest_output:
                return Cap(tokens, source)
        return None


def price_alone(catalogue: Catalogue, call: Call, undated_at: float) -> CallView:
    """Return a call with its terms, without what other calls of its tree show about caps."""
    return CallView(call, TermsResolver(catalogue).resolve(undated_at, call))


def counted_output(call: Call, at_least: int) -> int | None:
    """Return the output of one response, if it is a real count and large enough to learn from."""
    output = call.usage.output if call.usage is not None else None
    if output is None or output < at_least:
        return None
    if not call.is_single or call.stop == "lost":
        return None
    if call.basis == "estimated" or (call.basis and call.in_flight):
        return None
    return output


def model_key(call: Call) -> str:
    """Return the name under which the calls of one model are learned from together."""
    return canonical_model(call.model or call.requested_model or "")


def terms_on_model(
    catalogue: Catalogue, model: str, call: Call, undated_at: float
) -> PriceAndLimits:
    """Return the price and limits that a call would have had on another model.

    The call keeps its date, its size and, where that model has it, its service tier and region.
    `undated_at` picks the prices for a call that has no time of its own.
    """
    rates, unlisted = rates_for(catalogue, model, call, undated_at)
    price = marked_price(catalogue, model, unlisted)
    limits = catalogue.limits(model)
    if user_cap := catalogue.user_cap(model):
        cap = Cap(user_cap, "user")
    elif limits.cap:
        cap = Cap(limits.cap, "table")
    else:
        cap = Cap(ASSUMED_CAP, "assumed")
    return PriceAndLimits(
        model, cap, limits.window, price, rates, window_estimated=limits.window_estimated
    )


def _largest(sorted_sizes: list[int] | None) -> int:
    return sorted_sizes[-1] if sorted_sizes else 0
