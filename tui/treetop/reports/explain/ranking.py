"""Turns the cases of many trees into a short list of findings, dearest first."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from treetop.api import format_usd
from treetop.reports.explain.cases import Amount, Case
from treetop.reports.explain.findings import Finding
from treetop.reports.explain.kinds import KINDS

# Among many cases, or those of several trees, one needs this share of the total to stand apart.
_SHARE_TO_STAND_APART = 0.05
# An overlap below this share of the smaller finding is not worth a sentence.
_LEAST_OVERLAP = 0.01


@dataclass(eq=False)
class PlacedCase:
    """A case with its place among the trees, and the cases that it shares dollars with."""

    case: Case
    tree: str | None
    place: str
    """Says in a sentence which run it is from. It is empty if that goes without saying."""
    shared: list[tuple["PlacedCase", float]]

    @property
    def usd(self) -> float:
        """Its dollars for ranking, in which an unknown amount comes last."""
        return self.case.amount.usd or 0.0


class _Group:
    """The cases of one kind that make one finding, dearest first."""

    def __init__(self, cases: Sequence[PlacedCase], *, is_remainder: bool = False) -> None:
        self.cases = cases
        self.is_remainder = is_remainder
        self.kind = cases[0].case.kind
        self.amount = Amount.sum([placed.case.amount for placed in cases])
        self.usd = self.amount.usd or 0.0


def rank(cases: Sequence[PlacedCase], total_usd: float | None) -> tuple[Finding, ...]:
    """Return the findings that the cases add up to, dearest first."""
    by_kind: defaultdict[str, list[PlacedCase]] = defaultdict(list)
    for placed in sorted(cases, key=lambda placed: -placed.usd):
        by_kind[placed.case.kind].append(placed)
    groups = [group for alike in by_kind.values() for group in _groups(alike, total_usd or 0.0)]
    groups.sort(key=lambda group: (group.amount.usd is None, -group.usd))
    rank_of = {placed: number for number, group in enumerate(groups) for placed in group.cases}
    return tuple(_finding(group, groups, _overlaps(group, groups, rank_of)) for group in groups)


def _groups(cases: Sequence[PlacedCase], total_usd: float) -> Iterator[_Group]:
    """Split the cases of one kind into those that stand apart, and the rest."""
    kind = KINDS[cases[0].case.kind]
    if sum(placed.usd for placed in cases) <= kind.least_share * total_usd:
        # What has no price may be large, however small the rest is.
        cases = [placed for placed in cases if placed.case.amount.usd is None]
    apart = _standing_apart(cases, kind.most_apart, total_usd)
    for placed in apart:
        yield _Group([placed])
    if rest := cases[len(apart) :]:
        yield _Group(rest, is_remainder=bool(apart))


def _standing_apart(
    cases: Sequence[PlacedCase], most: int, total_usd: float
) -> Sequence[PlacedCase]:
    if len(cases) <= most and len({placed.tree for placed in cases}) == 1:
        return cases
    return [placed for placed in cases[:most] if placed.usd > _SHARE_TO_STAND_APART * total_usd]


def _overlaps(
    group: _Group, groups: Sequence[_Group], rank_of: dict[PlacedCase, int]
) -> dict[int, float]:
    """Return the most that a finding shares with each other one, by that one's index."""
    shared: defaultdict[int, float] = defaultdict(float)
    for placed in group.cases:
        for other, usd in placed.shared:
            if other in rank_of:
                shared[rank_of[other]] += min(usd, placed.usd, other.usd)
    overlaps = {}
    for index, usd in sorted(shared.items()):
        smaller_usd = min(group.usd, groups[index].usd)
        if groups[index] is not group and usd > _LEAST_OVERLAP * smaller_usd:
            overlaps[index] = min(usd, smaller_usd)
    return overlaps


def _finding(group: _Group, groups: Sequence[_Group], overlaps: dict[int, float]) -> Finding:
    kind = KINDS[group.kind]
    worst = group.cases[0]
    trees = {placed.tree for placed in group.cases}
    return Finding(
        kind=group.kind,
        agent=worst.case.agent if len(group.cases) == 1 else None,
        usd=group.amount.usd,
        mark=group.amount.mark,
        message=_message(group),
        next_step=worst.case.next_step,
        overlaps=tuple(dict.fromkeys(groups[index].kind for index in overlaps)),
        overlap_note=_overlap_note(groups, overlaps),
        title=kind.title,
        is_extra=kind.is_extra,
        cases=len(group.cases),
        tree=worst.tree if len(trees) == 1 else None,
    )


def _message(group: _Group) -> str:
    worst = group.cases[0]
    evidence = f"{worst.case.evidence} {worst.place}".rstrip()
    if len(group.cases) == 1:
        return evidence
    number = f"{len(group.cases):,}"
    summary = KINDS[group.kind].several.format(f"{number} other" if group.is_remainder else number)
    amount = worst.case.amount
    if amount.usd is None:
        return f"{summary}. One of them: {evidence}"
    return f"{summary}. The largest, at {amount.mark}{format_usd(amount.usd)}: {evidence}"


def _overlap_note(groups: Sequence[_Group], overlaps: dict[int, float]) -> str:
    if not overlaps:
        return ""
    parts = [
        f"{format_usd(usd)} with finding {index + 1} ({KINDS[groups[index].kind].title.lower()})"
        for index, usd in overlaps.items()
    ]
    listed = " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
    return f"It shares up to {listed}."
