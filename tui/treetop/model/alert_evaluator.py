"""Runs the alert rules on what changed, and remembers what has fired."""

from collections.abc import Iterable, Sequence

from msgspec import convert, structs

from treetop.api import AgentView, Alert, AlertRule, Problem, printable

SEVERITY_RANK = {"info": 0, "warning": 1, "critical": 2}
_TIMED_EVERY_S = 1.0
# A parent of more than this changes all the time, and its rules go through every child: once a second will do.
_WIDE = 32
# What has fired is remembered after it is withdrawn, so that a figure near a threshold does not ring twice.
_REMEMBERED = 20_000

Key = tuple[str, str, str]


class AlertEvaluator:
    def __init__(self, rules: Sequence[AlertRule]) -> None:
        self._rules = list(rules)
        self._timed = [rule for rule in rules if rule.timed]
        self._checked: dict[str, AgentView] = {}
        self._trees: tuple[AgentView, ...] = ()
        self._timed_at = 0.0
        self._put_off: set[str] = set()
        self._found: dict[str, dict[AlertRule, list[Alert]]] = {}
        self._fired: dict[Key, tuple[int, float]] = {}
        self._sticky: dict[Key, Alert] = {}
        self.current_rule: str | None = None
        """The kind of the rule that is running, so that another thread can name one that hangs."""
        self.alerts: tuple[Alert, ...] = ()
        self.problems: dict[str, Problem] = {}

    def evaluate(
        self, trees: tuple[AgentView, ...], now: float, *, last: bool = False
    ) -> list[Alert]:
        """Bring `alerts` up to date. Returns those that fire: the new, and the ones that got worse.

        With `last`, no review follows, so nothing is put off.
        """
        timed_due = last or abs(now - self._timed_at) >= _TIMED_EVERY_S
        if trees is self._trees and not timed_due:
            return []
        if timed_due:
            self._timed_at = now
        changed = False
        stack = list(trees)
        if (
            timed_due and self._put_off
        ):  # found again in today's trees, since it may have changed or gone
            stack += [agent for tree in trees for agent in tree.walk() if agent.id in self._put_off]
            self._put_off = set()
        while stack:
            agent = stack.pop()
            before = self._checked.get(agent.id)
            if before is not agent and before and not timed_due and len(agent.children) > _WIDE:
                self._put_off.add(agent.id)
                stack += agent.children
            elif before is not agent:
                self._checked[agent.id] = agent
                changed |= self._check(agent, self._rules, now)
                stack += agent.children
            elif timed_due and agent.busy:
                changed |= self._check(agent, self._timed, now)
                stack += agent.children
        self._trees = trees
        if len(self._checked) > sum(tree.size for tree in trees):
            self._keep_only({agent.id for tree in trees for agent in tree.walk()})
            changed = True
        return self._list(now) if changed else []

    def _check(self, agent: AgentView, rules: Iterable[AlertRule], now: float) -> bool:
        before = self._found.pop(agent.id, {})
        found = dict(before)
        for rule in rules:
            found.pop(rule, None)
            self.current_rule = rule.kind
            try:
                alerts = list(map(_checked, rule.check(agent, now)))
            except Exception as error:  # a plugin's rule must not take the others with it
                self.problems[rule.kind] = Problem(f"failed: {error!r}", f"alert rule {rule.kind}")
                continue
            finally:
                self.current_rule = None
            if alerts:
                found[rule] = alerts
        if found:
            self._found[agent.id] = found
        return found != before

    def _keep_only(self, agents: set[str]) -> None:
        self._checked = {name: view for name, view in self._checked.items() if name in agents}
        self._found = {name: found for name, found in self._found.items() if name in agents}
        self._sticky = {key: alert for key, alert in self._sticky.items() if alert.agent in agents}

    def _list(self, now: float) -> list[Alert]:
        listed, fired = dict(self._sticky), []
        for alert in (
            alert for found in self._found.values() for alerts in found.values() for alert in alerts
        ):
            rank = SEVERITY_RANK.get(alert.severity, 1)
            fired_rank, first_at = self._fired.pop(alert.key, (-1, now))
            self._fired[alert.key] = max(rank, fired_rank), first_at
            dated = listed[alert.key] = (
                alert if alert.at is not None else structs.replace(alert, at=first_at)
            )
            if alert.sticky:
                self._sticky[alert.key] = dated
            if rank > fired_rank:
                fired.append(dated)
        while len(self._fired) > _REMEMBERED + len(listed):
            del self._fired[next(iter(self._fired))]
        self.alerts = tuple(sorted(listed.values(), key=_chronological))
        return sorted(fired, key=_chronological)


def _checked(alert: Alert) -> Alert:
    """Structs are not checked when they are built."""
    return convert(structs.asdict(alert) | {"message": printable(alert.message)}, Alert)


def _chronological(alert: Alert) -> tuple[float, Key]:
    return alert.at or 0, alert.key
