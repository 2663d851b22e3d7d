"""Compares runs with earlier runs of the same project."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from msgspec import Struct

from treetop.api import AgentView, format_count, format_usd
from treetop.api._figures import percentile
from treetop.api.analysis import workers
from treetop.history.questions import Period, Question, TreeAnswer
from treetop.reports.cells import joint_mark
from treetop.reports.explain.cases import Amount, Case, named
from treetop.reports.explain.causes import Profile, main_cause, median_of
from treetop.reports.lines import local_time

_LEAST_EARLIER_RUNS = 3
_MOST_EARLIER_RUNS = 20
_CLEARLY_DEARER = 1.5
# Runs vary a lot, so the new ones must also cost more than this percentile of the earlier ones.
_UNUSUAL_PERCENTILE = 90
# The median of this many runs varies less, and need only pass a lower percentile.
_MANY_RUNS = 5
_UNUSUAL_PERCENTILE_FOR_MANY = 75


class Likeness(NamedTuple):
    """What runs must have in common to be compared."""

    project: str
    provider: str | None
    has_subagents: bool


class Run(Struct, frozen=True, array_like=True):
    """The whole of one tree, as far as it is compared with others."""

    label: str
    likeness: Likeness
    profile: Profile
    mark: str
    """The mark of its cost."""


def run_of(tree: AgentView) -> Run | None:
    """Return the tree as a run, or None if its project or its cost is unknown."""
    total = tree.total
    project = tree.workplace.project
    if project is None or not total.cost_usd or total.unpriced:
        return None
    likeness = Likeness(project, tree.provider, bool(workers(tree.children)))
    return Run(tree.label, likeness, Profile.of(total), total.mark("cost_usd"))


class RunAnswer(Struct, frozen=True, array_like=True):
    """The answer to `RunsQuestion`."""

    run: Run | None
    """None if the tree cannot be compared with others, or lies partly outside the period."""


Answer = TypeVar("Answer", bound=RunAnswer)


class RunsQuestion(Question[RunAnswer]):
    """Asks what a tree cost in all. It is only ever asked for all time."""

    key = "explain-runs"
    answer_type = RunAnswer

    def answer(self, tree: AgentView, period: Period, now: float) -> RunAnswer:
        return RunAnswer(run_of(tree))


class DatedRun(NamedTuple):
    """A run with its place among the trees."""

    tree_id: str
    started: float
    run: Run


def dated_runs(trees: Iterable[TreeAnswer[Answer]]) -> list[DatedRun]:
    """Return the runs among the answers of some trees."""
    runs = []
    for tree in trees:
        if tree.answer.run is not None:
            runs.append(DatedRun(tree.tree_id, tree.started, tree.answer.run))
    return runs


@dataclass(frozen=True)
class Comparison:
    """Some runs, and the alike runs that came before them."""

    runs: Sequence[DatedRun]
    earlier: Sequence[DatedRun]

    @property
    def is_dearer(self) -> bool:
        """Whether the runs cost clearly more than enough earlier ones."""
        if len(self.earlier) < _LEAST_EARLIER_RUNS:
            return False
        costs = sorted(profile.usd for profile in _profiles(self.earlier))
        is_many = len(self.runs) >= _MANY_RUNS
        percent = _UNUSUAL_PERCENTILE_FOR_MANY if is_many else _UNUSUAL_PERCENTILE
        usd = _median_usd(self.runs)
        if usd <= (percentile(costs, percent) or 0.0):
            return False
        return usd >= _CLEARLY_DEARER * _median_usd(self.earlier) and self.extra_usd > 0

    @property
    def extra_usd(self) -> float:
        """The rise in the median, for each run. It is never more than the rise in their sum."""
        spent_usd = sum(profile.usd for profile in _profiles(self.runs))
        typical_usd = min(_median_usd(self.runs), spent_usd / len(self.runs))
        return len(self.runs) * (typical_usd - _median_usd(self.earlier))

    def sentence(self) -> str:
        """Say what the runs and the earlier ones cost."""
        first = self.runs[0].run
        likeness = first.likeness
        began = local_time(self.runs[0].started, "%Y-%m-%d %H:%M")
        subject = f"The run of {began}, {named(first.label)}, cost {_median_text(self.runs)}"
        if len(self.runs) > 1:
            subject = f"{len(self.runs):,} runs cost a median of {_median_text(self.runs)}"
        ratio = _median_usd(self.runs) / _median_usd(self.earlier)
        earlier = format_count(len(self.earlier), "earlier run")
        if len(self.earlier) > 1:
            earlier = f"median of {earlier}"
        shape = "with subagents" if likeness.has_subagents else "without subagents"
        traits = ", ".join(filter(None, (likeness.provider, shape)))
        return (
            f"{subject}, {ratio:,.{1 if ratio >= 1 else 2}f} times the {earlier} "
            f"of {likeness.project} ({_median_text(self.earlier)}; {traits})."
        )

    def case(self) -> Case:
        """Return the case for runs that are dearer."""
        cause, next_step = main_cause(_profiles(self.runs), _profiles(self.earlier))
        agent = self.runs[0].tree_id if len(self.runs) == 1 else None
        # The earlier runs had other tasks, so they only suggest what these would have cost.
        amount = Amount(self.extra_usd, "~")
        return Case("change", agent, amount, f"{self.sentence()} {cause}".rstrip(), next_step)


def compare_runs(explained: Sequence[DatedRun], known: Sequence[DatedRun]) -> Iterator[Comparison]:
    """Compare each group of alike runs with the `known` ones that came before the group.

    The group's latest run is compared instead if too few did, as when all time is explained, or
    if that run stands out and the group does not.
    """
    known_by_likeness = _by_likeness(known)
    for likeness, runs in _by_likeness(explained).items():
        group = Comparison(runs, _before(runs[0], known_by_likeness[likeness]))
        latest = Comparison(runs[-1:], _before(runs[-1], known_by_likeness[likeness]))
        only_latest_is_dearer = latest.is_dearer and not group.is_dearer
        if len(group.earlier) >= _LEAST_EARLIER_RUNS and not only_latest_is_dearer:
            yield group
        elif latest.earlier:
            yield latest


def _by_likeness(runs: Iterable[DatedRun]) -> defaultdict[Likeness, list[DatedRun]]:
    groups: defaultdict[Likeness, list[DatedRun]] = defaultdict(list)
    for dated in sorted(runs, key=lambda dated: (dated.started, dated.tree_id)):
        groups[dated.run.likeness].append(dated)
    return groups


def _before(run: DatedRun, others: Sequence[DatedRun]) -> list[DatedRun]:
    return [other for other in others if other.started < run.started][-_MOST_EARLIER_RUNS:]


def _profiles(runs: Sequence[DatedRun]) -> list[Profile]:
    return [dated.run.profile for dated in runs]


def _median_usd(runs: Sequence[DatedRun]) -> float:
    return median_of(_profiles(runs), "usd")


def _median_text(runs: Sequence[DatedRun]) -> str:
    mark = joint_mark([dated.run.mark for dated in runs])
    return mark + format_usd(_median_usd(runs))
