"""Merges the trees' answers into a report, with a row for each group and one for the total."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from heapq import nlargest

from treetop.api import Figures
from treetop.history.questions import TreeAnswer
from treetop.reports.figures_json import Json, figures_json, rounded
from treetop.reports.group_question import GroupQuestion, TreeGroups
from treetop.reports.groupings import CALENDAR_FORMATS, Key, calendar_name
from treetop.reports.rewards import Outcome, Scoring
from treetop.reports.scope import Scope
from treetop.reports.shares import Share
from treetop.reports.snapshot import SCHEMA

NONE = "(none)"
"""Shown in place of a name that is unknown."""


class Group:
    """One row of a report. It adds up the shares of its trees when it is first asked to."""

    def __init__(self, key: Key, shares: Sequence[Share], deleted: Sequence[Share]) -> None:
        """`deleted` holds those of the shares that come from trees with deleted logs."""
        self.key = key
        self.deleted_trees = len(deleted)
        self._shares = shares
        self._deleted = deleted

    @property
    def names(self) -> list[str]:
        """The parts of the key, for display."""
        return [name or NONE for name in self.key]

    @cached_property
    def figures(self) -> Figures:
        """The figures after the what-if, if there is one."""
        return Figures.sum(share.figures for share in self._shares)

    @cached_property
    def sums(self) -> Figures:
        """The same without latencies, which take long to sort."""
        return Figures.sum((share.figures for share in self._shares), samples=False)

    @cached_property
    def actual(self) -> Figures:
        """The figures of what really ran, without latencies."""
        return Figures.sum((share.actual or share.figures for share in self._shares), samples=False)

    @cached_property
    def deleted(self) -> Figures:
        """The part of `figures` that comes from trees with deleted logs, without latencies."""
        return Figures.sum((share.figures for share in self._deleted), samples=False)

    @cached_property
    def over_cap(self) -> int:
        """The number of responses that the what-if takes past their cap."""
        return sum(share.over_cap for share in self._shares)

    @cached_property
    def failed_tools(self) -> int:
        """The number of tool calls whose log says that they failed."""
        return sum(share.failed_tools for share in self._shares)

    @cached_property
    def requested_models(self) -> Counter[str]:
        """The number of calls that asked for each model."""
        calls_by_model: Counter[str] = Counter()
        for share in self._shares:
            for model, calls in share.requested_models.items():
                calls_by_model[model] += calls
        return calls_by_model

    @cached_property
    def rollouts(self) -> list[Outcome]:
        """The outcome of each rollout that has a part in this group."""
        return [outcome for share in self._shares for outcome in share.outcomes]

    @cached_property
    def rollouts_cost_usd(self) -> float | None:
        """The part of the cost that was spent inside rollouts."""
        inside = [share.in_rollouts for share in self._shares if share.in_rollouts is not None]
        return Figures.sum(inside, samples=False).cost_usd

    def dearest_agents(self, count: int) -> list[tuple[str, Figures]]:
        """Return the label and figures of the agents that cost the most in this group.

        It is empty unless the question was asked `with_agents`.
        """
        agents = (agent for share in self._shares for agent in share.agents)
        return nlargest(count, agents, key=lambda agent: agent[1].cost_usd or 0)


class Report:
    """The answers of some trees to a `GroupQuestion`, added up in groups and in total."""

    def __init__(
        self,
        question: GroupQuestion,
        trees: Sequence[TreeAnswer[TreeGroups]],
        scope: Scope = Scope(),
        scoring: Scoring = Scoring(),
    ) -> None:
        self.by = question.by
        self.what_if = question.what_if
        self.scope = scope
        self.scoring = scoring
        self.trees = [tree for tree in trees if tree.answer.groups]
        """The trees that have a part in some group."""
        deleted = [tree for tree in self.trees if tree.is_deleted]
        deleted_by_key = _shares_by_key(deleted)
        groups = [
            Group(key, shares, deleted_by_key.get(key, ()))
            for key, shares in _shares_by_key(trees).items()
        ]
        # An agent that spent only out of sight marks the total, and needs no row without a name.
        groups = [group for group in groups if not _is_blank(group)] or groups
        self.groups = sorted(groups, key=self._position)
        self.totals = Group(
            (), [tree.answer.total for tree in trees], [tree.answer.total for tree in deleted]
        )

    @property
    def overlapping(self) -> bool:
        """Whether some calls lie in more than one group, as those with several tags do."""
        return sum(group.sums.metered for group in self.groups) > self.totals.sums.metered

    @property
    def span(self) -> tuple[float, float] | None:
        """The times of the first and the last call, or None if the report is empty."""
        spans = [tree.answer.span for tree in self.trees if tree.answer.span]
        if not spans:
            return None
        return min(first for first, _ in spans), max(last for _, last in spans)

    def partly_read(self) -> list[str]:
        """Name the days, weeks or months that began before the window of `--since` did.

        Trees that ended before the window are left out, so these rows may be too low.
        """
        unit = next((unit for unit in CALENDAR_FORMATS if unit in self.by), None)
        start = self.scope.window_start()
        if unit is None or start is None:
            return []
        column = self.by.index(unit)
        latest = calendar_name(unit, start - 1)
        names = {group.names[column] for group in self.groups}
        return sorted(name for name in names if name <= latest)

    def json(self) -> Json:
        """Return the whole report, as `--json` prints it."""
        groups = [self._names_json(group) | self.group_json(group) for group in self.groups]
        return {
            "schema": SCHEMA,
            "by": list(self.by),
            "period": self.scope.json(),
            "groups": groups,
            "totals": self.group_json(self.totals),
            "deleted": self._deleted_json(),
        }

    def group_json(self, group: Group) -> Json:
        """Return a group's figures, with those of its rewards and of the what-if if it has any."""
        row = figures_json(group.figures)
        row["cap"] = None
        row["requested_models"] = dict(sorted(group.requested_models.items()))
        if "tool" in self.by:
            row["failed_tool_calls"] = None if row["tool_calls"] is None else group.failed_tools
        if group.rollouts:
            row |= self.scoring.json(group.rollouts, group.rollouts_cost_usd)
        if self.what_if is not None:
            row["actual_cost_usd"] = rounded(group.actual.cost_usd)
            row["over_cap"] = group.over_cap
        return row

    def _names_json(self, group: Group) -> Json:
        return {"key": ",".join(group.names), "keys": dict(zip(self.by, group.key, strict=True))}

    def _deleted_json(self) -> Json | None:
        """Describe the trees with deleted logs, under one key so that no other key differs."""
        if not self.totals.deleted_trees:
            return None
        groups = [
            self._names_json(group) | _deleted_part(group)
            for group in self.groups
            if group.deleted_trees
        ]
        return {**_deleted_part(self.totals), "groups": groups}

    def _position(self, group: Group) -> tuple[float, list[str]]:
        """Sort times by date, and other groups by their cost, the dearest first."""
        names = [name or "" for name in group.key]
        if self.by[0] in CALENDAR_FORMATS:
            return 0, names
        return -(group.sums.cost_usd or 0), names


def _shares_by_key(trees: Sequence[TreeAnswer[TreeGroups]]) -> dict[Key, list[Share]]:
    shares_by_key = defaultdict(list)
    for tree in trees:
        for key, share in tree.answer.groups:
            shares_by_key[key].append(share or tree.answer.total)
    return shares_by_key


def _deleted_part(group: Group) -> Json:
    return {"trees": group.deleted_trees, "cost_usd": rounded(group.deleted.cost_usd)}


def _is_blank(group: Group) -> bool:
    """Tell whether a group has neither a name nor anything to show."""
    if any(group.key) or group.rollouts:
        return False
    sums = group.sums
    return not (sums.metered or sums.tool_calls or sums.failed_attempts or sums.reasoning)
