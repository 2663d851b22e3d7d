"""What an explanation consists of, whether it is shown as text, as a page or on the screen."""

from msgspec import Struct

from treetop.api import Figures, format_usd


class Finding(Struct, frozen=True, kw_only=True):
    """One thing that money went on, and what to do about it."""

    kind: str
    agent: str | None
    """The id of the agent that it is about, or None if it is about several."""
    usd: float | None
    """None if it cannot be priced."""
    mark: str = ""
    """`~` for an estimate and `≥` for a lower bound."""
    message: str
    """What happened, with its evidence."""
    next_step: str
    overlaps: tuple[str, ...] = ()
    """The kinds of the other findings that count some of the same dollars."""
    overlap_note: str = ""
    """A sentence that says how much it shares with which findings, by their rank."""
    title: str = ""
    """The kind in a few words, for a heading."""
    is_extra: bool = False
    """Whether `usd` is what it cost beyond the usual, and not all that was spent on it."""
    cases: int = 1
    """How many agents or runs it sums up."""
    tree: str | None = None
    """The id of the tree that it is about, or None if it is about several."""

    @property
    def meaning(self) -> str:
        """The word that says what its dollars are."""
        return "extra" if self.is_extra else "spent"

    @property
    def amount(self) -> str:
        """Its dollars with their mark and meaning, such as `~$1.20 extra`."""
        if self.usd is None:
            return "cost unknown"
        return f"{self.mark}{format_usd(self.usd)} {self.meaning}"


class TreeCost(Struct, frozen=True, kw_only=True):
    """What one tree spent in the period."""

    id: str
    label: str
    project: str | None
    started: float
    last_active: float
    figures: Figures
    is_deleted: bool = False


class Explanation(Struct, frozen=True, kw_only=True):
    """The findings, dearest first, and the spending that they explain."""

    period: str
    """The period in words, such as `2026-12-01 to 2026-12-26`."""
    totals: Figures
    findings: tuple[Finding, ...]
    trees: tuple[TreeCost, ...]
    """Dearest first."""
    days: tuple[tuple[str, Figures], ...]
    """The figures of each local date that has calls, in order."""
    notes: tuple[str, ...] = ()
    """What the reader must know to read the figures rightly."""
