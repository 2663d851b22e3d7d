"""Says why some work cost more than work like it."""

from collections.abc import Sequence
from math import sqrt
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from treetop.api import Figures, canonical_model


class _Part(NamedTuple):
    """A part of the cost: its field in a `Profile`, its name, and what to do about it."""

    field: str
    name: str
    next_step: str


_PARTS = (
    _Part(
        "cached_usd", "reading context from the cache", "Keep the context smaller, or compact it."
    ),
    _Part(
        "uncached_usd", "input that was not cached", "Check what is read, and whether it is cached."
    ),
    _Part("reasoning_usd", "reasoning", "Try a lower reasoning effort, or a clearer task."),
    _Part("answer_usd", "output", "Check whether that much output was needed, and ask for less."),
)


class Profile(Struct, frozen=True, array_like=True):
    """The few figures by which one worker or run is compared with others."""

    usd: float
    calls: int
    tokens: int
    models: list[str]
    cached_usd: float
    uncached_usd: float
    reasoning_usd: float
    answer_usd: float

    @classmethod
    def of(cls, figures: Figures) -> "Profile":
        """Return the profile of some figures. What is unknown is 0, and is named as no cause."""
        cost = figures.cost
        return cls(
            usd=figures.cost_usd or 0.0,
            calls=figures.calls or 0,
            tokens=(figures.input or 0) + (figures.output or 0),
            models=sorted(set(map(canonical_model, figures.models))),
            cached_usd=cost.cache_read,
            uncached_usd=cost.fresh_input + cost.cache_write,
            reasoning_usd=cost.reasoning,
            answer_usd=cost.answer,
        )


def median_of(profiles: Sequence[Profile], field: str) -> float:
    """Return the median of one field of some profiles."""
    return float(median(getattr(profile, field) for profile in profiles))


def main_cause(dear: Sequence[Profile], usual: Sequence[Profile]) -> tuple[str, str]:
    """Return a sentence on why the dear work cost more, which may be empty, and a next step."""
    # Of two factors that multiply to a rise, the larger one is at least its square root.
    measure = "usd" if median_of(usual, "usd") else "tokens"
    main_factor = sqrt(median_of(dear, measure) / median_of(usual, measure))
    models = _models(dear) - _models(usual)
    if models and _usd_per_token(dear) > main_factor * _usd_per_token(usual):
        cause = f"The difference includes a costlier model, {' and '.join(sorted(models))}."
        return cause, "Check that the task needs that model."
    calls = median_of(dear, "calls")
    usual_calls = median_of(usual, "calls")
    if usual_calls and calls >= main_factor * usual_calls:
        cause = f"That took {calls:,.0f} calls, against the usual {usual_calls:,.0f}."
        return cause, "See in `treetop timeline` where the calls went, and narrow the task."
    excess = {part: median_of(dear, part.field) - median_of(usual, part.field) for part in _PARTS}
    largest = max(excess, key=excess.__getitem__)
    if excess[largest] <= 0:
        return "", "Compare its task with the others, and narrow it."
    return f"The largest part of the difference is {largest.name}.", largest.next_step


def _models(profiles: Sequence[Profile]) -> set[str]:
    return {model for profile in profiles for model in profile.models}


def _usd_per_token(profiles: Sequence[Profile]) -> float:
    tokens = sum(profile.tokens for profile in profiles)
    return sum(profile.usd for profile in profiles) / tokens if tokens else 0.0
