"""`run_rule`, `run_column` and `run_notifier` take plain events through the real model."""

import pytest

from tests.support.events import T0, call, flying
from treetop.api import Agent, Alert, AlertRule, Call, Column, Notifier, PriceList, format_usd
from treetop.testing import run_column, run_notifier, run_rule

FAMILY = [Agent(id="w", parent="root"), call("w"), call("root")]


def slow_calls(agent, now):
    for flight in agent.flights:
        if now - flight.call.event.started > 60:
            yield Alert(kind="slow", agent=agent.id, message="a call is slow")


def column_of(value, **fields):
    return Column(key="x", title="X", width=8, description="a test", value=value, **fields)


SLOW = AlertRule(kind="slow", check=slow_calls, timed=True)
COST = column_of(lambda agent, figures: figures.cost_usd, format=format_usd)


class Recorder(Notifier):
    name = "recorder"

    def __init__(self):
        self.deliveries = []

    def notify(self, alerts):
        self.deliveries.append([(alert.kind, alert.agent) for alert in alerts])


def test_a_rule_sees_the_clock_that_the_test_sets():
    assert run_rule(SLOW, [flying()], now=T0 + 59) == []
    (alert,) = run_rule(SLOW, [flying()], now=T0 + 61)
    assert (alert.agent, alert.at) == ("w", T0 + 61)


def test_the_clock_defaults_to_the_latest_event():
    assert run_rule(SLOW, [flying()]) == []
    assert len(run_rule(SLOW, [flying(), Agent(id="other", at=T0 + 61)])) == 1


def test_a_later_event_revises_an_earlier_one():
    assert run_rule(SLOW, [flying(id="c"), Call(id="c", ended=T0 + 5)], now=T0 + 61) == []


def test_a_rules_exception_reaches_the_test():
    rule = AlertRule(kind="broken", check=lambda agent, now: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run_rule(rule, FAMILY)


def test_an_invalid_alert_or_event_fails_the_test():
    rule = AlertRule(kind="odd", check=lambda agent, now: ["a text"])
    with pytest.raises(AssertionError, match="not a valid `Alert`"):
        run_rule(rule, FAMILY)
    with pytest.raises(AssertionError, match=r"invalid event.*started"):
        run_rule(SLOW, [Call(id="c", agent="w", started="noon")])


def test_a_column_gets_priced_figures_for_the_subtree_or_the_agent_alone():
    assert run_column(COST, FAMILY) == {"root": "$0.022", "w": "$0.011"}
    assert run_column(COST, FAMILY, own=True) == {"root": "$0.011", "w": "$0.011"}


def test_a_cell_without_a_value_is_none():
    assert run_column(COST, FAMILY, prices=PriceList()) == {"root": None, "w": None}


def test_a_cell_is_made_printable():
    assert run_column(column_of(lambda agent, figures: "a\nb"), [call()]) == {"w": "a b"}


def test_a_notifier_gets_the_alerts_of_the_installed_rules():
    recorder = Recorder()
    (alert,) = run_notifier(recorder, [call(stop="length")])
    assert alert.kind == "truncated"
    assert recorder.deliveries == [[("truncated", "w")]]


def test_a_notifier_is_called_only_if_the_given_rules_raise_an_alert():
    recorder = Recorder()
    run_notifier(recorder, [call(stop="length")], rules=[SLOW])
    assert recorder.deliveries == []
    run_notifier(recorder, [flying()], rules=[SLOW], now=T0 + 61)
    assert recorder.deliveries == [[("slow", "w")]]
