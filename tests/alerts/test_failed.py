"""An agent that gives up is failed, with its cause, and one that tries again is not."""

import pytest

from tests.support.events import T0, Model, call, flying
from treetop.api import Agent


def attempt(at, error="429", **fields):
    return call(at=at, took=1, stop="error", error=error, usage=None, **fields)


def test_a_logged_failure_names_its_cause_and_goes_when_a_later_turn_succeeds():
    model = Model(attempt(0, retries=10), Agent(id="w", state="failed", at=T0 + 1))
    assert model.alert(2).message.startswith("w failed after 11 attempts on a rate limit (429).")
    assert model.add(call(at=50), Agent(id="w", state="waiting", at=T0 + 52)).alerts() == []


def test_a_worker_that_never_got_an_answer_is_not_done():
    attempts = [attempt(at, origin="wire") for at in (0, 2, 5)]
    model = Model(*attempts, Agent(id="w", origin="wire", state="done", at=T0 + 6))
    activity = model.agent("w", 7).activity
    assert (activity.doing, activity.error, activity.failed_attempts) == ("failed", "429", 3)


@pytest.mark.parametrize("logged_at", [4.9, 5.1])
def test_an_attempt_that_the_wire_and_a_log_both_saw_is_told_once(logged_at):
    on_wire = [attempt(at, origin="wire") for at in (0, 2, 5)]
    logged = [attempt(logged_at, retries=2), Agent(id="w", state="failed", at=T0 + 7)]
    assert Model(*on_wire, *logged).alert(8).message.startswith("w failed after 3 attempts")


def test_between_attempts_an_agent_is_retrying_until_it_is_too_late_for_another():
    model = Model(attempt(0), attempt(2))
    activity = model.agent("w", 10).activity
    assert (activity.doing, activity.failed_attempts) == ("running", 2)
    assert model.fired == []
    assert model.alerts(94) == [("failed", "w")]


@pytest.mark.parametrize(
    "events", [[attempt(0), attempt(2), flying(at=5)], [flying(at=5, retries=2, error="429")]]
)
def test_a_call_in_flight_tells_which_attempt_it_is(events):
    activity = Model(*events).agent("w", 6).activity
    assert (activity.doing, activity.failed_attempts, activity.error) == ("model", 2, "429")


def test_an_error_that_no_client_retries_fails_at_once():
    assert "a refused login or key (401)" in Model(attempt(0, "401")).alert(2).message


def test_a_refusal_fails_the_agent_and_keeps_its_tokens():
    model = Model(call(failure="refusal"), Agent(id="w", state="waiting", at=T0 + 2))
    assert "on a refusal (refusal)" in model.alert(3).message
    assert (model.totals().calls, model.totals().output) == (1, 1500)


@pytest.mark.parametrize(
    "events",
    [
        [attempt(0), call(at=2)],
        [Agent(id="w", state="failed", error="cancelled", at=T0)],
        [attempt(0), Agent(id="w", state="waiting", at=T0 + 20)],
        [call(), attempt(3, origin="wire"), Agent(id="w", state="done", at=T0 + 3)],
    ],
    ids=["a retry succeeded", "stopped on purpose", "the user ended the retries", "a side call"],
)
def test_what_is_no_failure(events):
    assert Model(*events).alerts(5000) == []


def test_one_incident_raises_one_alert():
    model = Model(
        Agent(id="root", state="failed", at=T0 + 9),
        Agent(id="cut", parent="root", state="failed", at=T0 + 2),
        call("cut", stop="length"),
    )
    assert model.alerts() == [("truncated", "cut")]


def test_a_new_state_drops_the_cause_of_the_old_one():
    model = Model(Agent(id="w", state="failed", error="cancelled", at=T0))
    model.add(Agent(id="w", state="failed", at=T0 + 5))
    assert "its log does not say why" in model.alert().message


def test_an_alert_carries_what_a_script_needs():
    model = Model(call("root"), Agent(id="w", parent="root", label="scout"), attempt(0, "401"))
    model.view(7)
    alert = model.alert(50)
    assert (alert.label, alert.tree, alert.cost_usd) == ("scout", "root", 0.01125)
    assert (alert.at, alert.fired_at) == (T0 + 1, T0 + 7)


def test_a_row_that_only_groups_others_ends_when_they_have_failed():
    model = Model(Agent(id="w", parent="group"), attempt(0, "401"))
    assert model.agent("group").state == "done"
    assert model.alerts() == [("failed", "w")]
