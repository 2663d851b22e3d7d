"""Runs the alert rules on the agents that have changed, and on the view as a whole."""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec import convert, structs

from treetop.api import AgentView, Alert, AlertRule, Problem, Spent, View, printable
from treetop.api._extensions import no_alerts
from treetop.model.alert_list import NO_AGENT, AlertList
from treetop.model.quotas import HostedQuotas

logger = logging.getLogger(__name__)

_TIMED_INTERVAL_S = 1.0
# A parent of more children than this changes all the time, so its rules run with the timed ones.
_WIDE_PARENT = 32


class AlertEvaluator:
    """Runs the rules, and owns their alerts and failures. Only the reader thread calls it.

    A view that has not changed stays the same object, which is how the evaluator finds the few
    agents that need another look.
    """

    def __init__(self, rules: Sequence[AlertRule]) -> None:
        self.current_rule: str | None = None
        """The kind of the rule that is running, so that another thread can name one that hangs."""
        self.problems: dict[str, Problem] = {}
        """The latest failure of each kind of rule."""
        self._all_rules = dict(enumerate(rules))
        self._rules = {
            number: rule for number, rule in self._all_rules.items() if rule.check is not no_alerts
        }
        self._timed_rules = {number: rule for number, rule in self._rules.items() if rule.timed}
        self._list = AlertList()
        self._trees: tuple[AgentView, ...] = ()
        self._views: dict[str, AgentView] = {}
        self._busy: set[str] = set()
        self._postponed: set[str] = set()
        self._findings: dict[tuple[str, int], list[Alert]] = {}
        self._outdated: set[tuple[str, int]] = set()
        self._timed_at = 0.0

    @property
    def alerts(self) -> tuple[Alert, ...]:
        """The alerts that hold, oldest first."""
        return self._list.listed

    def evaluate(
        self,
        trees: tuple[AgentView, ...],
        now: float,
        *,
        quotas: HostedQuotas = (),
        spent_today: Spent | None = None,
        spent_this_month: Spent | None = None,
        last: bool = False,
    ) -> list[Alert]:
        """Bring `alerts` up to date, and return those that are new or have got worse.

        `last` says that no other evaluation follows, so nothing may be postponed.
        """
        due = self._take_in(trees)
        still_busy: set[str] = set()
        if last or abs(now - self._timed_at) >= _TIMED_INTERVAL_S:
            self._timed_at = now
            due |= self._postponed
            self._postponed = set()
            still_busy = self._busy - due
        for agent_id in due:
            self._check(self._views[agent_id], self._rules, now)
        for agent_id in still_busy:
            self._check(self._views[agent_id], self._timed_rules, now)
        view = View(
            now=now,
            trees=trees,
            quotas=quotas,
            spent_today=spent_today,
            spent_this_month=spent_this_month,
        )
        self._check_all(view)
        return self._list.publish()

    def _take_in(self, trees: tuple[AgentView, ...]) -> set[str]:
        """Note the views that have changed, and return the agents to check at once."""
        if trees is self._trees:
            return set()
        due = set()
        changed = _new_views(trees, self._trees)
        while changed:
            agent = changed.pop()
            before = self._views.get(agent.id)
            self._remember(agent)
            if before is not None and before.pid != agent.pid:
                self._outdate_findings(agent.id)
            if before is not None and len(agent.children) > _WIDE_PARENT:
                self._postponed.add(agent.id)
            else:
                due.add(agent.id)
            changed += _new_views(agent.children, before.children if before else ())
        self._trees = trees
        if len(self._views) > sum(tree.size for tree in trees):
            self._forget_missing_agents()
        return due

    def _remember(self, agent: AgentView) -> None:
        self._views[agent.id] = agent
        if agent.busy:
            self._busy.add(agent.id)
        else:
            self._busy.discard(agent.id)

    def _outdate_findings(self, agent_id: str) -> None:
        """Have the agent's alerts completed anew, even if its rules return the same ones."""
        findings = ((agent_id, number) for number in self._rules)
        self._outdated.update(finding for finding in findings if finding in self._findings)

    def _forget_missing_agents(self) -> None:
        self._views = {agent.id: agent for tree in self._trees for agent in tree.walk()}
        self._busy.intersection_update(self._views)
        self._postponed.intersection_update(self._views)
        for agent_id, rule_number in list(self._findings):
            if agent_id != NO_AGENT and agent_id not in self._views:
                del self._findings[agent_id, rule_number]
                self._list.replace((agent_id, rule_number), [], self._timed_at)
        self._outdated.intersection_update(self._findings)
        self._list.keep_sticky_alerts_of(self._views)

    def _check(self, agent: AgentView, rules: dict[int, AlertRule], now: float) -> None:
        for number, rule in rules.items():
            self._run(rule, (agent.id, number), now, rule.check, agent, now)

    def _check_all(self, view: View) -> None:
        for number, rule in self._all_rules.items():
            if rule.check_all is not None:
                self._run(rule, (NO_AGENT, number), view.now, rule.check_all, view)

    def _run(
        self,
        rule: AlertRule,
        finding: tuple[str, int],
        now: float,
        check: Callable[..., Iterable[Alert]],
        *arguments: Any,
    ) -> None:
        self.current_rule = rule.kind
        try:
            self._record(finding, list(check(*arguments)), now)
        except Exception as error:  # One plugin's rule must not take the others with it.
            self._note_failure(rule, error)
            self._record(finding, [], now)
        finally:
            self.current_rule = None

    def _record(self, finding: tuple[str, int], alerts: list[Alert], now: float) -> None:
        if alerts == self._findings.get(finding, []) and finding not in self._outdated:
            return
        self._outdated.discard(finding)
        self._list.replace(finding, [self._completed(alert) for alert in alerts], now)
        if alerts:
            self._findings[finding] = alerts
        else:
            del self._findings[finding]

    def _completed(self, alert: Alert) -> Alert:
        """Validate an alert, and add what a script needs in order to act on it."""
        alert = _validated(alert)
        agent = self._views.get(alert.agent)
        if agent is None:
            return alert
        root = agent
        while root.parent is not None:
            root = self._views[root.parent]
        return structs.replace(
            alert, label=agent.label, tree=root.id, cost_usd=root.total.cost_usd, pid=agent.pid
        )

    def _note_failure(self, rule: AlertRule, error: Exception) -> None:
        problem = Problem(f"failed: {error!r}", f"alert rule {rule.kind}")
        # A broken rule fails for every agent, and one traceback says enough.
        if self.problems.get(rule.kind) != problem:
            logger.exception("The alert rule %s failed.", rule.kind)
        self.problems[rule.kind] = problem


def _new_views(views: Iterable[AgentView], earlier: Iterable[AgentView]) -> list[AgentView]:
    return list(set(views).difference(earlier))


def _validated(alert: Alert) -> Alert:
    """Check the fields of a plugin's alert, since msgspec does not when a Struct is built."""
    fields = structs.asdict(alert)
    fields["message"] = printable(alert.message)
    return convert(fields, Alert)
