"""Prices from a router, from an out-of-date mirror, and from an update that 0.1.0 stored."""

import json
from datetime import UTC, datetime
from importlib.metadata import version

import pytest

from tests.plugins.test_prices import CAPS, json_answer, shown, update
from treetop.api import Price, Rates, Tariff
from treetop_plugins.prices import routers, staleness, tables
from treetop_plugins.prices.price_list import CataloguePrices


def moment(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("when", "input_tokens", "rates"),
    [
        pytest.param("2026-10-06T12:00", 10, (1, 4), id="no override"),
        pytest.param("2026-10-06T16:30", 10, (0.5, 4), id="the hours begin"),
        pytest.param("2026-10-07T00:29", 10, (0.5, 4), id="past midnight"),
        pytest.param("2026-10-07T00:30", 10, (1, 4), id="the hours end"),
        pytest.param("2026-10-06T12:00", 1001, (1, 8), id="a long prompt"),
        pytest.param("2026-10-06T17:00", 1001, (0.5, 8), id="a long prompt in the hours"),
        pytest.param("2026-10-10T12:00", 10, (0.25, 4), id="a Saturday"),
    ],
)
def test_a_routers_overrides_hold_for_their_hours_days_and_sizes(when, input_tokens, rates):
    overrides = [
        {"min_prompt_tokens": 0, "utc_start": 1630, "utc_end": 30, "prompt": "0.0000005"},
        {"min_prompt_tokens": 1000, "completion": "0.000008"},
        {"utc_days": ["saturday"], "prompt": "0.00000025"},
    ]
    pricing = {"prompt": "0.000001", "completion": "0.000004", "overrides": overrides}
    body = json.dumps({"data": [{"id": "acme/one", "pricing": pricing}]}).encode()
    found = routers.tables_from(body, "a test").price("acme/one").rates(moment(when), input_tokens)
    assert (found.input, found.output) == rates


def mirror(model, *changes):
    """Return a list in which one OpenAI model costs $7, and then each (date, rate) for input."""
    prices = [{"prices": {"input_mtok": 7, "output_mtok": 70}}]
    for date, rate in changes:
        rates = {"input_mtok": rate, "output_mtok": 70}
        prices.append({"constraint": {"start_date": date}, "prices": rates})
    provider = {
        "id": "openai",
        "name": "OpenAI",
        "api_pattern": "x",
        "model_match": {"starts_with": "gpt-"},
        "models": [{"id": model, "match": {"equals": model}, "prices": prices}],
    }
    return json_answer([provider])


def test_a_mirror_that_lacks_a_change_of_price_does_not_undo_it(upstream):
    result = update(upstream, mirror("gpt-5.6-terra"), json_answer(CAPS))
    assert "kept its newer prices for 1 of its models" in result.stdout
    assert shown("gpt-5.6-terra")["input"] == 2


def test_a_stale_mirror_does_not_undo_an_earlier_update(upstream):
    first = update(upstream, mirror("gpt-acme", ("2025-01-01", 3)), json_answer(CAPS))
    assert "out of date" not in first.stdout
    assert "out of date" in update(upstream, mirror("gpt-acme"), json_answer(CAPS)).stdout
    assert shown("gpt-acme")["input"] == 3


def flat_prices(rate, keys):
    result = tables.Tables()
    for key in keys:
        tariff = Tariff(rates=Rates(input=rate, output=rate))
        result.add(key, Price(model=key, source="", tariffs=(tariff,)))
    return result


@pytest.mark.parametrize(("keys", "stale"), [("ab", ["a", "b"]), ("abc", []), ("abde", [])])
def test_a_copy_of_the_list_is_stale_if_it_lacks_more_models_than_it_adds(keys, stale):
    installed = flat_prices(1, "abc")
    assert staleness.keep_newer_prices(flat_prices(2, keys), tables.Tables(), installed) == stale


def test_an_update_stored_by_0_1_0_keeps_its_rates_and_gains_tiers_and_regions(tmp_path):
    rates = {"input": 3.0, "output": 30.0}
    # For the time before a tier's rates were known, 0.1.0 stored the standard ones.
    tariffs = [
        {"rates": rates, "since": 0.0},
        {"rates": rates, "since": 0.0, "service_tier": "priority"},
        {"rates": {"input": 4.0, "output": 40.0}, "since": moment("2030-01-01")},
    ]
    stored = {
        "source": "genai-prices, updated 2026-12-26",
        "library_version": version("genai-prices"),
        "names": {"gpt-5.6-terra": "openai/gpt-5.6-terra"},
        "prices": {"openai/gpt-5.6-terra": {"model": "terra", "source": "", "tariffs": tariffs}},
        "limits": {},
    }
    (tmp_path / tables.UPDATED).write_text(json.dumps(stored))
    problems = []
    price = CataloguePrices(tmp_path, problems.append).price("gpt-5.6-terra")
    assert price.rates(moment("2026-10-06")).input == 3
    assert price.rates(moment("2026-10-06"), service_tier="priority").input == 6
    assert dict(price.regions)["us"] == 1.1
    assert not problems
