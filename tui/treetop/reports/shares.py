"""What an agent or a tree adds to one group of a report, in a form that the history can keep."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct, structs

from treetop.api import Cost, Figures
from treetop.reports.rewards import Outcome


class _PackedCost(Cost, frozen=True, array_like=True):
    """A cost that is encoded without the names of its fields."""


class _PackedFigures(Figures, frozen=True, kw_only=True, array_like=True):
    """Figures that are encoded without the names of their fields, which take most of the room."""

    cost: _PackedCost = _PackedCost()


class Share(Struct, frozen=True, kw_only=True, array_like=True, gc=False):
    """The sums over the calls and tools that one tree has in one group."""

    figures: _PackedFigures
    """After the what-if, if there is one."""
    actual: _PackedFigures | None
    """What really ran, without latencies. It is None if the what-if changes nothing."""
    over_cap: int
    failed_tools: int
    requested_models: dict[str, int]
    outcomes: tuple[Outcome, ...]
    """Those of the rollouts that have a part in it."""
    in_rollouts: _PackedFigures | None
    """The part of the figures that lies inside rollouts, without latencies."""
    agents: tuple[tuple[str, Figures], ...]
    """The label and the figures of each agent that spent something, if they were asked for."""


class AgentShare(Struct, frozen=True, kw_only=True, gc=False):
    """The sums over the calls and tools that one agent has in one group."""

    label: str
    figures: Figures
    actual: Figures
    over_cap: int
    failed_tools: int
    requested_models: list[str]
    rollout: tuple[str, Outcome] | None
    """The id and the outcome of the rollout that the agent is part of."""


def tree_share(parts: Sequence[AgentShare], *, with_agents: bool) -> Share:
    """Add up the shares that the agents of one tree have in one group."""
    actual = None
    if any(part.figures is not part.actual for part in parts):
        actual = _sum_without_latencies([part.actual for part in parts])
    inside = [part.figures for part in parts if part.rollout]
    outcomes = dict(part.rollout for part in parts if part.rollout)
    spending = [part for part in parts if part.figures.metered] if with_agents else []
    return Share(
        figures=_packed(Figures.sum(part.figures for part in parts)),
        actual=actual,
        over_cap=sum(part.over_cap for part in parts),
        failed_tools=sum(part.failed_tools for part in parts),
        requested_models=dict(Counter(model for part in parts for model in part.requested_models)),
        outcomes=tuple(outcomes.values()),
        in_rollouts=_sum_without_latencies(inside) if inside else None,
        agents=tuple((part.label, part.figures) for part in spending),
    )


def _sum_without_latencies(parts: Sequence[Figures]) -> _PackedFigures:
    total = Figures.sum(parts, samples=False)
    return _packed(structs.replace(total, latencies_s=(), first_tokens_s=()))


def _packed(figures: Figures) -> _PackedFigures:
    fields = structs.asdict(figures)
    fields["cost"] = _PackedCost(*structs.astuple(figures.cost))
    return _PackedFigures(**fields)
