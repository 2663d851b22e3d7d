"""Runs a rule, a column, an action or a notifier on plain events, through treetop's real model."""

import time
from collections.abc import Callable, Iterable, Sequence
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import structs

from treetop.api import (
    Action,
    AgentView,
    Alert,
    AlertRule,
    AlertSettings,
    Column,
    Event,
    Notifier,
    PriceList,
    printable,
)
from treetop.api._event_log import TIME_FIELDS
from treetop.ingest.batch import admit
from treetop.ingest.plugins import Plugins, installed
from treetop.model.alert_evaluator import AlertEvaluator
from treetop.model.catalogue import Catalogue
from treetop.model.forest import Forest
from treetop.model.quotas import Quotas
from treetop.testing._assertions import require
from treetop.testing._context import make_context


def run_rule(
    rule: AlertRule,
    events: Iterable[Event],
    *,
    now: float | None = None,
    prices: PriceList | None = None,
) -> list[Alert]:
    """Return the alerts that a rule raises for the agents in the events, oldest first.

    Args:
        rule: The rule to run on every agent. An exception that it raises is passed on.
        events: Agents, calls and tools, as a provider would give them.
        now: The clock, in epoch seconds. The default is the latest time in the events.
        prices: The only prices and caps to use. The default is those of the installed plugins,
            without the user's settings or updates.

    Raises:
        AssertionError: An event or an alert is invalid.
    """
    __tracebackhide__ = True
    trees, now = _build_trees(events, now, prices)
    return _evaluate([rule], trees, now)


def run_column(
    column: Column,
    events: Iterable[Event],
    *,
    now: float | None = None,
    prices: PriceList | None = None,
    own: bool = False,
) -> dict[str, str | None]:
    """Return the text of a column's cell for each agent's id, or None where it has no value.

    The column gets the figures of each agent's whole subtree or, with `own`, of the agent alone.
    An exception that it raises is passed on. The other arguments are those of `run_rule`.
    """
    __tracebackhide__ = True
    trees, now = _build_trees(events, now, prices)
    cells = {}
    for tree in trees:
        for agent in tree.walk():
            value = column.value_at(agent, agent.own if own else agent.total, now)
            cells[agent.id] = None if value is None else printable(column.format(value))
    return cells


def run_action(
    action: Action,
    events: Iterable[Event],
    agent_id: str,
    *,
    now: float | None = None,
    prices: PriceList | None = None,
) -> str | None:
    """Run an action on one agent as if the user had confirmed it, and return its message.

    It runs in the test's own thread, and an exception that it raises is passed on. The other
    arguments are those of `run_rule`.

    Raises:
        AssertionError: The events have no such agent, or the action does not apply to it.
    """
    __tracebackhide__ = True
    trees, _ = _build_trees(events, now, prices)
    agents = {agent.id: agent for tree in trees for agent in tree.walk()}
    require(agent_id in agents, f"The events have no agent {agent_id!r}.")
    agent = agents[agent_id]
    if action.applies is not None:
        require(action.applies(agent), f"The action does not apply to {agent_id!r}.")
    if action.confirm is not None:
        require(bool(action.confirm(agent)), "The action's `confirm` gave no question.")
    return action.run(agent)


def run_notifier(
    notifier: Notifier,
    events: Iterable[Event],
    *,
    rules: Sequence[AlertRule] | None = None,
    now: float | None = None,
    prices: PriceList | None = None,
) -> list[Alert]:
    """Give a notifier the alerts that the events raise, and return those alerts.

    `notify` is called once, in the test's own thread, or not at all if there are no alerts. An
    exception that it raises is passed on. The default for `rules` is those of the installed
    plugins, with their default settings. The other arguments are those of `run_rule`.
    """
    __tracebackhide__ = True
    if rules is None:
        rules = _installed("treetop_alert_rules")
    trees, now = _build_trees(events, now, prices)
    alerts = _evaluate(rules, trees, now)
    if alerts:
        notifier.notify(list(alerts))
    return alerts


def _build_trees(
    events: Iterable[Event], now: float | None, prices: PriceList | None
) -> tuple[tuple[AgentView, ...], float]:
    """Return the trees that the events make, and the time at which they are seen."""
    __tracebackhide__ = True
    events = list(events)
    written_at = _latest_time(events, default=time.time() if now is None else now)
    if now is None:
        now = written_at
    admitted, refusals = admit(events, "", written_at)
    require(not refusals, "The test " + "; ".join(refusals))
    price_lists = _installed("treetop_prices") if prices is None else [prices]
    forest = Forest(Catalogue(price_lists), AlertSettings().stalled_after_s)
    forest.apply("test", admitted, provider="test", written_at=written_at)
    return forest.trees(now), now


def _latest_time(events: list[Event], default: float) -> float:
    times = [getattr(event, name, None) for event in events for name in TIME_FIELDS]
    return max((each for each in times if isinstance(each, int | float)), default=default)


def _installed(hook: str) -> list[Any]:
    """Return what the installed plugins register through a hook, given an empty home folder."""
    with TemporaryDirectory() as home:
        plugins = Plugins(installed(), (), lambda name: make_context(home))
        return plugins.registered(hook)


def _evaluate(rules: Sequence[AlertRule], trees: tuple[AgentView, ...], now: float) -> list[Alert]:
    __tracebackhide__ = True
    errors: list[Exception] = []
    evaluator = AlertEvaluator([_recording_errors(rule, errors) for rule in rules])
    quotas = Quotas()
    agents = [agent.event for tree in trees for agent in tree.walk()]
    quotas.note(agents, host=None, written_at=now, now=now)
    evaluator.evaluate(trees, now, quotas=quotas.latest, last=True)
    if errors:
        raise errors[0]
    faults = "; ".join(map(str, evaluator.problems.values()))
    require(not faults, f"A rule gave something that is not a valid `Alert`: {faults}")
    return list(evaluator.alerts)


def _recording_errors(rule: AlertRule, errors: list[Exception]) -> AlertRule:
    """Keep the rule's exceptions for the test, since the evaluator only lists their messages."""

    def recording(check: Callable[..., Iterable[Alert]]) -> Callable[..., list[Alert]]:
        def run(*arguments: Any) -> list[Alert]:
            try:
                return list(check(*arguments))
            except Exception as error:
                errors.append(error)
                raise

        return run

    check_all = None if rule.check_all is None else recording(rule.check_all)
    return structs.replace(rule, check=recording(rule.check), check_all=check_all)
