"""Tiers, regions, sellers and kinds of token have the right price, or else a mark."""

from datetime import UTC, datetime

import pytest

from tests.support.cli import as_json, pick, run
from tests.support.events import T0, Model, call
from treetop.api import Rates
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.reports.agent_facts import fact_lines

OPUS = "claude-opus-4-6"
SONNET = "claude-sonnet-4-6"
TERRA = "gpt-5.6-terra"
# With these counts, a cost is a tenth of the input rate plus a hundredth of the output rate.
COUNTS = {"input": 100_000, "output": 10_000}


def priced(model, when="2026-10-06T12:00", prices=None, **fields):
    """Return the cost of one call and its mark."""
    at = datetime.fromisoformat(when).replace(tzinfo=UTC).timestamp()
    event = call(model=model, at=at - T0, **COUNTS | fields)
    totals = Model(event, prices=prices or {}).totals()
    return round(totals.cost_usd, 9), totals.mark("cost_usd")


@pytest.mark.parametrize(
    ("model", "fields", "usd"),
    [
        (OPUS, {"service_tier": "fast"}, 3 + 1.5),
        ("claude-opus-4-6[1m]", {"service_tier": "fast"}, 3 + 1.5),
        (OPUS, {"service_tier": "fast", "cache_read": 100_000}, 0.3 + 1.5),
        (OPUS, {"service_tier": "fast", "cache_write": 10**5, "cache_write_1h": 10**5}, 6 + 1.5),
        (OPUS, {"service_tier": "fast", "input": 300_000, "when": "2026-03-01"}, 18 + 2.25),
        (OPUS, {"service_tier": "fast", "input": 300_000, "when": "2026-03-20"}, 9 + 1.5),
        (OPUS, {"service_tier": "fast", "region": "us"}, 4.5 * 1.1),
        ("claude-opus-5-5", {"service_tier": "fast"}, 0.8 + 0.4),
        (SONNET, {"region": "us", "cache_read": 100_000}, (0.03 + 0.15) * 1.1),
        (SONNET, {"region": "us", "searches": 2}, 0.45 * 1.1 + 0.02),
        (SONNET, {"region": "global", "service_tier": "standard"}, 0.45),
        (TERRA, {"service_tier": "fast"}, 0.4 + 0.24),
        (TERRA, {"service_tier": "priority", "cache_read": 100_000}, 0.04 + 0.24),
        (TERRA, {"service_tier": "priority", "input": 300_000}, 2.4 + 0.36),
        (TERRA, {"service_tier": "priority", "when": "2026-07-01"}, 0.5 + 0.3),
        (TERRA, {"service_tier": "flex"}, 0.1 + 0.06),
        (TERRA, {"cache_write": 10**5, "cache_write_12h": 10**5}, 0.5 + 0.12),
        (TERRA, {"cache_write": 10**5, "cache_write_12h": 10**5, "service_tier": "fast"}, 1.24),
        ("gpt-5.5", {"service_tier": "priority"}, 1.25 + 0.75),
        ("gpt-5.5", {"searches": 3}, 0.5 + 0.3 + 0.03),
        ("gpt-6-astra", {"service_tier": "ultrafast"}, 6 + 3),
        ("gemini-3.5-flash", {"service_tier": "priority"}, 0.27 + 0.162),
        ("gemini-3.5-flash", {"service_tier": "flex"}, 0.075 + 0.045),
        ("gpt-audio", {"audio_input": 10_000, "audio_output": 10_000}, 0.225 + 0.32 + 0.64),
        ("gemini-2.5-flash-image", {"image_output": 10_000}, 0.03 + 0.3),
        ("zai/glm-4.7", {}, 0.06 + 0.022),
        ("accounts/fireworks/models/gpt-oss-120b", {}, 0.015 + 0.006),
        ("fireworks_ai/accounts/fireworks/models/gpt-oss-120b", {}, 0.015 + 0.006),
        ("fireworks_ai/gpt-oss-120b", {}, 0.015 + 0.006),
        ("deepseek-v4-pro", {"when": "2026-10-06T07:00"}, 0.132 + 0.0396),
        ("deepseek-v4-pro", {"when": "2026-10-10T07:00"}, 0.066 + 0.0198),
    ],
)
def test_a_known_rate_is_exact(model, fields, usd):
    assert priced(model, **fields) == (pytest.approx(usd), "")


@pytest.mark.parametrize(
    ("model", "fields", "usd", "mark"),
    [
        (SONNET, {"service_tier": "fast"}, 0.45, "~"),
        (SONNET, {"region": "moon"}, 0.45, "~"),
        (TERRA, {"service_tier": "scale", "region": "us"}, 0.32 * 1.1, "~"),
        ("gpt-5.5", {"service_tier": "priority", "input": 300_000}, 7.5 + 1.125, "~"),
        ("claude-opus-5-6", {"service_tier": "fast"}, 0.8 + 0.4, "~"),
        ("deepinfra/claude-sonnet-4-6", {}, 0.45, "~"),
        ("gemini-2.5-flash", {"audio_input": 10_000, "cache_read": 50_000}, 0.0485, "~"),
        (SONNET, {"audio_input": 1}, 0.45, "≥"),
        (SONNET, {"audio_output": 1}, 0.45, "≥"),
        (SONNET, {"image_output": 1}, 0.45, "≥"),
        (SONNET, {"cache_write": 10**5, "cache_write_12h": 10**5}, 0.375 + 0.15, "≥"),
        ("zai/glm-4.7", {"searches": 1}, 0.082, "≥"),
    ],
)
def test_an_unknown_rate_is_marked(model, fields, usd, mark):
    assert priced(model, **fields) == (pytest.approx(usd), mark)


def test_deepseek_had_no_peak_hours_before_they_began():
    model = "deepseek-v4-pro"
    assert priced(model, "2026-08-04T07:00") == priced(model, "2026-08-04T12:00")


def test_each_call_has_its_own_tier_and_mark():
    tiers = [None, "fast", "unheard-of", None]
    model = Model(*[call(model="claude-opus-5-5", service_tier=tier, **COUNTS) for tier in tiers])
    agent = model.agent("w")
    assert [each.cost.total for each in agent.calls] == pytest.approx([0.6, 1.2, 0.6, 0.6])
    assert [each.figures.mark("cost_usd") for each in agent.calls] == ["", "", "~", ""]
    text = "".join(part for line in fact_lines(agent, model.totals()) for part, _ in line)
    assert "no rate for unheard-of" in text


@pytest.mark.parametrize(
    ("fields", "mark"),
    [({}, ""), ({"service_tier": "fast"}, "~"), ({"region": "us"}, "~"), ({"searches": 1}, "≥")],
)
def test_the_users_price_is_the_standard_one(fields, mark):
    assert priced(OPUS, prices={OPUS: Rates(input=1, output=10)}, **fields) == (0.2, mark)


def test_a_free_model_is_free_in_every_tier():
    free = {OPUS: Rates(input=0, output=0)}
    assert priced(OPUS, prices=free, service_tier="fast", searches=1) == (0, "")


def test_a_logged_cost_is_not_multiplied_again():
    assert priced(OPUS, service_tier="fast", region="us", cost_usd=4.0) == (4.0, "")


def test_a_logged_cost_that_overlooks_the_tier_gives_way_to_the_list():
    assert priced(OPUS, service_tier="fast", cost_usd=0.75) == (4.5, "")
    assert priced(OPUS, service_tier="unheard-of", cost_usd=0.75) == (0.75, "~")


def test_a_new_version_borrows_a_window_and_marks_it():
    catalogue = Runtime(Config()).catalogue
    borrowed = catalogue.limits("claude-opus-5-6")
    assert (borrowed.window, borrowed.window_estimated) == (1_000_000, True)
    assert not catalogue.limits("claude-opus-5-5").window_estimated
    assert "~1,000,000" in run("prices", "claude-opus-5-6").stdout


def test_the_command_shows_tiers_and_regions():
    shown = as_json("prices", OPUS)["models"][0]
    assert pick(shown["service_tiers"]["fast"], "input", "cache_read", "output") == (30, 3, 150)
    assert pick(shown["regions"]["us"], "input", "factor") == (5.5, 1.1)
    lines = [line.split()[:3] for line in run("prices", OPUS).stdout.splitlines()]
    assert ["tier", "fast", "30"] in lines
    assert ["region", "us", "5.5"] in lines


def test_a_logged_cost_that_overlooks_a_fallback_gives_way_to_the_list():
    fallback = call(
        requested_model="gemini-3.5-flash-lite", model="gemini-3.1-flash-lite", cost_usd=0.01125
    )
    assert Model(fallback).totals().cost_usd == pytest.approx(0.0085)
