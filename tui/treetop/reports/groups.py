"""Figures grouped by model, role, tag and the like."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

from treetop.api import AgentView, CallView, Figures, Tool, View
from treetop.model.tally import tally
from treetop.reports.lines import local_time
from treetop.reports.rewards import Scoring, rollouts
from treetop.reports.snapshot import SCHEMA, Json, cost_split, figures_json, rounded
from treetop.reports.what_if import WhatIf

NONE = "(none)"
Key = tuple[str | None, ...]
Keyer = Callable[[AgentView, AgentView, CallView | None], Sequence[str | None]]

KEYS: dict[str, Keyer] = {
    "model": lambda tree, agent, call: [call.terms.model if call else None],
    "provider": lambda tree, agent, call: [agent.provider],
    "role": lambda tree, agent, call: [
        "orchestrator" if agent.children or agent is tree else "worker"
    ],
    "label": lambda tree, agent, call: [agent.label],
    "tag": lambda tree, agent, call: list(dict.fromkeys(agent.event.tags or ())) or [None],
    "effort": lambda tree, agent, call: [call.event.effort if call else None],
    "tree": lambda tree, agent, call: [
        tree.label if tree.label == tree.id else f"{tree.label} ({tree.id})"
    ],
    "host": lambda tree, agent, call: [agent.host or "local"],
    "day": lambda tree, agent, call: [
        local_time((call and call.time) or agent.last_active, "%Y-%m-%d")
    ],
}


@dataclass
class Group:
    key: Key
    parts: list[Figures] = field(default_factory=list)
    actual_parts: list[Figures] = field(default_factory=list)
    rollout_parts: list[Figures] = field(default_factory=list)
    rollouts: dict[AgentView, None] = field(default_factory=dict)
    requested: Counter[str] = field(default_factory=Counter)
    over_cap: int = 0

    @property
    def figures(self) -> Figures:
        if len(self.parts) > 1:
            self.parts = [Figures.sum(self.parts)]
        return self.parts[0] if self.parts else Figures()

    @property
    def actual(self) -> Figures:
        """Before any what-if."""
        return Figures.sum(self.actual_parts, samples=False)


class Report:
    def __init__(
        self,
        view: View,
        by: Sequence[str],
        what_if: WhatIf | None = None,
        scoring: Scoring = Scoring(),
    ) -> None:
        self.by, self.what_if, self.scoring, self._now = by, what_if, scoring, view.now
        self.totals = Group(())
        groups: dict[Key, Group] = {}
        for tree in view.trees:
            rollout_of = {agent: rollout for rollout in rollouts(tree) for agent in rollout.walk()}
            for agent in tree.walk():
                self._add(self.totals, agent, agent.calls, agent.tools, rollout_of.get(agent))
                for key, (calls, tools) in self._split(tree, agent, agent in rollout_of).items():
                    self._add(
                        groups.setdefault(key, Group(key)),
                        agent,
                        calls,
                        tools,
                        rollout_of.get(agent),
                    )
        self.groups = sorted(groups.values(), key=self._order)

    @property
    def overlapping(self) -> bool:
        """Whether some calls lie in more than one group, as those with several tags do."""
        return sum(group.figures.metered for group in self.groups) > self.totals.figures.metered

    def json(self) -> Json:
        groups = [
            {
                "key": ",".join(part or NONE for part in group.key),
                "keys": dict(zip(self.by, group.key, strict=True)),
                **self.group_json(group),
            }
            for group in self.groups
        ]
        return {
            "schema": SCHEMA,
            "by": list(self.by),
            "groups": groups,
            "totals": self.group_json(self.totals),
        }

    def group_json(self, group: Group) -> Json:
        figures = group.figures
        row = {
            **figures_json(figures),
            "cap": None,
            "requested_models": dict(sorted(group.requested.items())),
        }
        if self.totals.rollouts and group.rollouts:
            row |= self.scoring.json(
                group.rollouts, Figures.sum(group.rollout_parts, samples=False).cost_usd
            )
        if self.what_if is not None:
            row |= {"actual_cost_usd": rounded(group.actual.cost_usd), "over_cap": group.over_cap}
        return row

    def _order(self, group: Group) -> tuple[float, list[str]]:
        return 0 if self.by[0] == "day" else -(group.figures.cost_usd or 0), [
            part or "" for part in group.key
        ]

    def _split(
        self, tree: AgentView, agent: AgentView, scored: bool
    ) -> dict[Key, tuple[list[CallView], list[Tool]]]:
        def keys(call: CallView | None) -> Iterator[Key]:
            return product(*(KEYS[name](tree, agent, call) for name in self.by))

        split: dict[Key, tuple[list[CallView], list[Tool]]] = defaultdict(lambda: ([], []))
        calls = [
            call
            for call in agent.calls
            if call.event.usage or call.terms.model or not call.event.in_flight
        ]
        for call in calls:
            for key in keys(call):
                split[key][0].append(call)
        # A tool call goes with the response that made it: the last to begin before it.
        begun = sorted(calls, key=_begin)
        for tool in agent.tools:
            for key in keys(
                begun[max(0, bisect_right(begun, tool.started or 0, key=_begin) - 1)]
                if begun
                else None
            ):
                split[key][1].append(tool)
        if not split and (scored or agent.event.partial):
            split.update((key, ([], [])) for key in keys(None))
        return split

    def _add(
        self,
        group: Group,
        agent: AgentView,
        calls: Sequence[CallView],
        tools: Sequence[Tool],
        rollout: AgentView | None,
    ) -> None:
        whole = len(calls) == len(agent.calls) and len(tools) == len(agent.tools)
        partial = bool(agent.event.partial)
        figures = actual = agent.own if whole else tally(calls, tools, partial=partial)
        if self.what_if is not None:
            imagined = [self.what_if.apply(call, self._now) for call in calls]
            changed = [new for new, old in zip(imagined, calls, strict=True) if new is not old]
            figures = tally(imagined, tools, partial=partial) if changed else actual
            group.over_cap += sum((call.cap_share or 0) > 1 for call in changed)
            group.actual_parts.append(actual)
        group.parts.append(figures)
        group.requested.update(
            call.event.requested_model
            for call in calls
            if call.event.requested_model and call.event.usage
        )
        if rollout is not None:
            group.rollouts[rollout] = None
            group.rollout_parts.append(figures)

    def flat_rows(self) -> list[Json]:
        """For CSV: a column for each key and each part of the cost."""
        rows = []
        for group in self.groups:
            row = self.group_json(group)
            row |= {
                "models": " ".join(row["models"]),
                "requested_models": " ".join(row["requested_models"]),
            }
            row |= {
                f"cost_{name}_usd": rounded(usd) for name, usd in cost_split(group.figures).items()
            }
            del row["cost_split_usd"], row["cap"]
            rows.append(
                {name: part or NONE for name, part in zip(self.by, group.key, strict=True)} | row
            )
        return rows


def _begin(call: CallView) -> float:
    return call.event.started or call.time or 0
