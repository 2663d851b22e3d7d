"""The kinds of finding, under the names that JSON gives them."""

from typing import NamedTuple


class Kind(NamedTuple):
    """How the findings of one kind are worded, and when they are worth listing."""

    title: str
    several: str
    """The start of a finding that sums up several cases. `{}` stands for their number."""
    is_extra: bool = False
    least_share: float = 0.001
    """The share of the total that the kind must reach to be listed."""
    most_apart: int = 5
    """How many of its cases may have a finding of their own."""


KINDS = {
    "outlier": Kind("Costly worker", "{} workers cost far more than their siblings", is_extra=True),
    "cache_miss": Kind("Cache misses", "{} agents missed the cache", is_extra=True),
    "idle_gap": Kind("Idle gaps", "{} agents paused until their cache expired", is_extra=True),
    # Some reasoning and some context are part of all work, so they must be large to stand out.
    "reasoning": Kind("Reasoning", "{} runs paid for reasoning", least_share=0.05, most_apart=0),
    "long_context": Kind(
        "Long context", "{} agents sent a long context again and again", least_share=0.05
    ),
    "loop": Kind("Loop", "{} agents repeated the same tool calls"),
    "failed": Kind("Failed work", "{} agents had work that failed"),
    "truncated": Kind("Truncated work", "{} agents were cut off at the output cap"),
    # Among many projects, some have a costly run by chance.
    "change": Kind(
        "Costlier than before",
        "{} groups of runs cost more than earlier ones",
        is_extra=True,
        least_share=0.02,
    ),
}
