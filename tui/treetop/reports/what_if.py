"""Prices the same calls on another model, or with more or less output."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from msgspec import structs

from treetop.api import CallView, Usage, UserError, canonical_model
from treetop.model.catalogue import Catalogue


class WhatIf:
    """A supposition about some calls: that they ran on other models, or wrote more or less."""

    def __init__(
        self, catalogue: Catalogue, swaps: Mapping[str, str], verbosity: float = 1.0
    ) -> None:
        """`swaps` maps a model, or a glob, to the model to price it as.

        `verbosity` multiplies the output of the swapped calls, or of all calls if there are no
        swaps. Raises UserError if a model to swap to has no price.
        """
        for model in swaps.values():
            if catalogue.price(model) is None:
                raise UserError(
                    f"No price is known for {model}; "
                    f'set one under [prices."{model}"] in the config file.'
                )
        self.swaps = swaps
        self.verbosity = verbosity
        self._catalogue = catalogue

    def source_of(self, model: str | None) -> str | None:
        """Return the first key of `swaps` that covers this model."""
        name = canonical_model(model or "")
        for source in self.swaps:
            if fnmatchcase(name, canonical_model(source)):
                return source
        return None

    def apply(self, call: CallView, now: float) -> CallView:
        """Return the call as it would have been, or the same object if it is not affected."""
        from treetop.model.terms import terms_on_model  # Most reports have no what-if.

        if call.event.usage is None:
            return call
        if self.swaps:
            source = self.source_of(call.terms.model)
            if source is None:
                return call
            terms = terms_on_model(self._catalogue, self.swaps[source], call.event, now)
            call = CallView(call.event, terms)
        return _with_scaled_output(call, self.verbosity)


def _with_scaled_output(call: CallView, factor: float) -> CallView:
    """Return the call with its output multiplied, which makes an estimate of it."""
    event = call.event
    if factor == 1 or event.usage is None:
        return call
    usage = _scaled_usage(event.usage, factor)
    basis = "lower_bound" if event.basis == "lower_bound" else "estimated"
    scaled = structs.replace(event, usage=usage, basis=basis)
    cost = call.cost
    if call.terms.logged_cost and cost is not None:
        # A cost from the log does not follow the tokens by itself.
        scaled.cost_usd = cost.total + (factor - 1) * (cost.reasoning + cost.answer)
    return CallView(scaled, call.terms)


def _scaled_usage(usage: Usage, factor: float) -> Usage:
    """Return the usage with its output, and each part of that, multiplied."""
    if usage.output is None:
        # A breakdown of other calls has reasoning and no output.
        reasoning = None if usage.reasoning is None else round(usage.reasoning * factor)
        return structs.replace(usage, reasoning=reasoning)
    output = round(usage.output * factor)
    parts = {}
    remaining = output
    for name in ("reasoning", "audio_output", "image_output"):
        count = getattr(usage, name)
        if count is not None:
            # Rounding must not make the parts larger than the whole.
            parts[name] = min(round(count * factor), remaining)
            remaining -= parts[name]
    return structs.replace(usage, output=output, **parts)
