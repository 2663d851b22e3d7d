"""Finds the workers that cost far more than their siblings."""

from collections.abc import Iterator, Sequence
from statistics import median

from treetop.api import AgentView, Figures, format_tokens, format_usd
from treetop.api.analysis import by_role, workers
from treetop.history.days import calls_in
from treetop.history.questions import Period
from treetop.reports.cells import joint_mark
from treetop.reports.explain.cases import Amount, Case, ChargedCase, named, whole_calls
from treetop.reports.explain.causes import Profile, main_cause

_FAR_MORE = 3
_LEAST_SIBLINGS = 2


def find_outliers(tree: AgentView, period: Period) -> Iterator[ChargedCase]:
    """Yield a case for each dear worker. Its parents, who are dear through it, have none."""
    holds_outlier: set[AgentView] = set()
    for parent in reversed(list(tree.walk())):
        for worker, siblings in _dear_workers(parent):
            if worker not in holds_outlier:
                holds_outlier.add(worker)
                yield from _case(worker, siblings, period)
        if not holds_outlier.isdisjoint(parent.children):
            holds_outlier.add(parent)


def _dear_workers(parent: AgentView) -> Iterator[tuple[AgentView, list[AgentView]]]:
    """Yield each dear child with the siblings that it was compared with."""
    for group in _alike_children(parent):
        sizes = {worker: _size(worker.total) for worker in group}
        # A worker that failed stopped early, and would make the others look dear.
        usual = [worker for worker in sizes if worker.state != "failed"]
        for worker in sorted(sizes, key=sizes.__getitem__, reverse=True):
            siblings = [sibling for sibling in usual if sibling is not worker]
            if len(siblings) < _LEAST_SIBLINGS:
                break
            if sizes[worker] < _FAR_MORE * median(sizes[sibling] for sibling in siblings):
                break
            yield worker, siblings


def _alike_children(parent: AgentView) -> Iterator[list[AgentView]]:
    """Group children by their role, by whether they lead others, and by having a price."""
    for same_role in by_role(worker for worker in workers(parent.children) if _size(worker.total)):
        groups: dict[tuple[bool, bool], list[AgentView]] = {}
        for worker in same_role:
            key = (bool(workers(worker.children)), _is_priced(worker.total))
            groups.setdefault(key, []).append(worker)
        yield from groups.values()


def _is_priced(figures: Figures) -> bool:
    return figures.cost_usd is not None and not figures.unpriced


def _size(figures: Figures) -> float:
    """Return the dollars by which workers are compared or, without a price, the tokens."""
    if _is_priced(figures):
        return figures.cost_usd or 0.0
    return (figures.input or 0) + (figures.output or 0)


def _case(
    worker: AgentView, siblings: Sequence[AgentView], period: Period
) -> Iterator[ChargedCase]:
    calls = [call for agent in worker.walk() for call in calls_in(period, agent)]
    if not calls:
        return
    figures = worker.total
    others = [sibling.total for sibling in siblings]
    size = _size(figures)
    usual = median(map(_size, others))
    spent, charges = whole_calls(calls)
    comparison = f"{size / usual:,.1f} times the median of its {len(siblings):,} siblings"
    if _is_priced(figures):
        is_cut = len(calls) < sum(len(agent.calls) for agent in worker.walk())
        # An uncertain median can be wrong either way, so the excess is then no lower bound.
        mark = "~" if is_cut or _median_mark(others) else figures.mark("cost_usd")
        amount = Amount((spent.usd or 0.0) * (size - usual) / size, mark)
        cost = figures.mark("cost_usd") + format_usd(size)
        usual_cost = _median_mark(others) + format_usd(usual)
        evidence = f"{named(worker.label)} cost {cost}, {comparison} ({usual_cost})."
    else:
        amount = Amount(None)
        evidence = f"{named(worker.label)} used {format_tokens(size)} tokens, {comparison}."
    cause, next_step = main_cause([Profile.of(figures)], list(map(Profile.of, others)))
    case = Case("outlier", worker.id, amount, f"{evidence} {cause}".rstrip(), next_step)
    yield ChargedCase(case, charges)


def _median_mark(others: Sequence[Figures]) -> str:
    return joint_mark([other.mark("cost_usd") for other in others])
