"""Prices the same calls on another model, or with more or less output."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from msgspec import structs

from treetop.api import Call, CallView, Cap, PriceAndLimits, UserError, canonical_model
from treetop.model.catalogue import Catalogue
from treetop.model.terms import ASSUMED_CAP


class WhatIf:
    def __init__(
        self, catalogue: Catalogue, swaps: Mapping[str, str], verbosity: float = 1.0
    ) -> None:
        """`swaps` maps a model, or a glob, to the model to price it as. Without any, verbosity scales all."""
        self._catalogue, self.swaps, self.verbosity = catalogue, swaps, verbosity
        for model in swaps.values():
            if catalogue.price(model) is None:
                raise UserError(
                    f'No price is known for {model}; set one under [prices."{model}"] in the config file.'
                )

    def source_of(self, model: str | None) -> str | None:
        """The key of `swaps` that covers this model."""
        name = canonical_model(model or "")
        return next(
            (source for source in self.swaps if fnmatchcase(name, canonical_model(source))), None
        )

    def apply(self, call: CallView, now: float) -> CallView:
        """The very same call if it is not affected."""
        source, event, terms = self.source_of(call.terms.model), call.event, call.terms
        if event.usage is None or (source is None and (self.swaps or self.verbosity == 1)):
            return call
        usage = structs.replace(
            event.usage,
            output=self._scaled(event.usage.output),
            reasoning=self._scaled(event.usage.reasoning),
        )
        if source is not None:
            terms = self._terms(self.swaps[source], event, now)
        elif terms.logged_cost and (cost := call.cost) is not None:
            more = (self.verbosity - 1) * (cost.reasoning + cost.answer)
            event = structs.replace(event, cost_usd=cost.total + more)
        basis = "estimated" if self.verbosity != 1 and event.basis != "lower_bound" else event.basis
        return CallView(structs.replace(event, usage=usage, basis=basis), terms)

    def _terms(self, model: str, call: Call, now: float) -> PriceAndLimits:
        price, limits = self._catalogue.price(model), self._catalogue.limits(model)
        assert price is not None
        tier_input = (call.usage.input or 0) if call.usage and call.is_single else 0
        rates = price.rates(call.started or call.ended or now, tier_input)
        if user_cap := self._catalogue.user_cap(model):
            cap = Cap(user_cap, "user")
        else:
            cap = Cap(limits.cap, "table") if limits.cap else Cap(ASSUMED_CAP, "assumed")
        return PriceAndLimits(model, cap, limits.window, price, rates)

    def _scaled(self, count: int | None) -> int | None:
        return count and round(count * self.verbosity)
