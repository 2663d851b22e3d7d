import pytest

from tests.support.events import T0, Model, call, flying
from treetop.api import AlertSettings, Call, Usage
from treetop_plugins.alerts.cap.model_mismatch import answers_to


@pytest.mark.parametrize(
    ("output", "severities"), [(52_428, []), (52_429, ["warning"]), (62_260, ["critical"])]
)
def test_near_cap_begins_at_80_percent(output, severities):
    alerts = Model(call(output=output)).view().alerts
    assert [alert.severity for alert in alerts] == severities


def test_the_cap_is_for_one_response():
    responses = [call(output=10_000) for _ in range(7)]
    a_sum_of_responses = call(output=70_000, responses=None)
    assert Model(*responses, a_sum_of_responses).alerts() == []


def test_a_response_that_passed_its_requests_limit_whole_was_not_held_to_it():
    assert Model(call(cap=16, output=165, reasoning=162)).alerts() == []


def test_a_flash_lite_call_160_seconds_in_flight_may_be_near_its_cap():
    model = Model(flying())
    assert model.alerts(150) == []
    alert = model.alert(160)
    assert (alert.kind, alert.basis) == ("near_cap", "projected")
    assert alert.message.startswith("w may be near its cap: ~55k of 65,536, about 31s left.")


def test_a_projection_is_withdrawn_if_the_call_ends_small():
    model = Model(flying())
    assert model.alerts(160)
    assert (
        model.add(Call(id="flying", ended=T0 + 161, stop="end", usage=Usage(output=90))).alerts(162)
        == []
    )


def test_a_projection_fires_once_again_when_it_gets_worse_and_ends_as_a_stall():
    model = Model(flying())
    for after_s in range(140, 320, 2):
        model.view(after_s)
    fired = [(alert.kind, alert.severity) for alert in model.fired]
    assert fired == [("near_cap", "warning"), ("near_cap", "critical"), ("stalled", "warning")]
    assert model.alerts(400) == [("stalled", "w")]


def test_speed_is_learned_only_from_long_calls():
    unknown = flying(at=100, requested_model="unheard-of")
    assert Model(call(model="unheard-of", output=3999, took=4), unknown).alerts(160) == []
    assert (
        Model(call(model="unheard-of", output=4000, took=4), unknown).alert(160).basis
        == "projected"
    )


def test_one_fast_call_does_not_make_a_stall_of_one_at_the_usual_pace():
    assert Model(call(output=30_000, took=20), flying(at=20)).agent("w", 200).state == "running"


@pytest.mark.parametrize(
    ("fields", "basis"),
    [
        ({"stop": "length", "output": 0}, "reported"),
        ({"stop": None, "output": 65_500}, "estimated"),
    ],
)
def test_truncated(fields, basis):
    alert = Model(call(**fields)).alert()
    assert (alert.kind, alert.basis) == ("truncated", basis)


def test_a_stop_reason_outranks_a_size_at_the_cap():
    assert Model(call(stop="end", output=65_536)).alerts() == [("near_cap", "w")]


def test_thresholds_are_settings():
    assert Model(call(output=40_000), alerts=AlertSettings(near_cap=0.5)).alerts() == [
        ("near_cap", "w")
    ]


@pytest.mark.parametrize(
    ("asked", "served", "same"),
    [
        ("sonnet", "claude-sonnet-4-6", True),
        ("claude-sonnet-4-6", "anthropic/claude-4.6-sonnet-20260217", True),
        ("gpt-4o", "gpt-4o-2024-08-06", True),
        ("gpt-5.6", "gpt-5.6-sol", True),
        ("gemini-flash-lite-latest", "gemini-3.5-flash-lite", True),
        ("openrouter/auto", "kimi-k3", True),
        ("gpt-5.6", "gpt-5.6-luna", False),
        ("sonnet", "claude-haiku-4-5", False),
        ("gemini-3.5-flash", "gemini-3.5-flash-lite", False),
        ("muse-spark-1.3", "azure/muse-special", False),
    ],
)
def test_aliases_and_dated_releases_are_no_mismatch(asked, served, same):
    assert answers_to(served, asked) == same


@pytest.mark.parametrize(("took", "severity"), [(5, "info"), (190, "warning")])
def test_only_a_slow_lost_response_may_have_hit_its_cap(took, severity):
    alert = Model(call(stop="lost", usage=None, took=took)).alert(200)
    assert (alert.kind, alert.severity) == ("lost_response", severity)
    assert ("perhaps at its cap" in alert.message) == (severity == "warning")
