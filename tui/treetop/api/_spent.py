"""What all trees together have cost in a day or a month."""

from collections.abc import Iterable
from math import fsum

from msgspec import Struct

from treetop.api._figures import Figures


class Spent(Struct, frozen=True, gc=False, array_like=True):
    """An amount of money, and how sure it is.

    Attributes:
        usd: The sum of the costs that are known.
        is_lower_bound: Whether more may have been spent, as when a call has no price.
        is_estimate: Whether some of the sum is estimated.
    """

    usd: float = 0.0
    is_lower_bound: bool = False
    is_estimate: bool = False

    @staticmethod
    def of(figures: Figures) -> "Spent":
        """Return the cost in these figures. An unknown cost becomes a lower bound of zero."""
        if figures.cost_usd is None:
            return Spent(is_lower_bound=True)
        is_lower_bound = "cost_usd" in figures.incomplete
        return Spent(figures.cost_usd, is_lower_bound, "cost_usd" in figures.estimated)

    @staticmethod
    def sum(parts: Iterable["Spent"]) -> "Spent":
        """Return several amounts together."""
        amounts = list(parts)
        return Spent(
            fsum(amount.usd for amount in amounts),
            any(amount.is_lower_bound for amount in amounts),
            any(amount.is_estimate for amount in amounts),
        )

    @property
    def mark(self) -> str:
        """`≥` for a lower bound, `~` for an estimate, and else an empty string."""
        if self.is_lower_bound:
            return "≥"
        return "~" if self.is_estimate else ""
