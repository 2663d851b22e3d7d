"""Bundled prices agree with genai-prices, and `treetop prices` shows and updates them."""

import json
from datetime import UTC, datetime
from itertools import product

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from tests.support.cli import as_json, pick, run
from tests.support.events import LITE, Model, call
from tests.support.upstream import Answer
from treetop.api import Usage, canonical_model
from treetop_plugins.prices import library, tables

DECEMBER_MORNING = datetime(2026, 12, 2, 7, tzinfo=UTC)
MOMENTS = [
    datetime(2026, 7, 1, 2, tzinfo=UTC),
    datetime(2026, 9, 1, 12, tzinfo=UTC),
    DECEMBER_MORNING,
    datetime(2026, 12, 2, 23, tzinfo=UTC),
]
USAGES = [
    Usage(
        input=25_000,
        cache_read=0,
        cache_write=0,
        cache_write_1h=0,
        output=1500,
        reasoning=0,
        searches=0,
    ),
    Usage(
        input=90_000,
        cache_read=50_000,
        cache_write=30_000,
        cache_write_1h=10_000,
        output=9000,
        reasoning=4000,
        searches=3,
    ),
    Usage(
        input=400_000,
        cache_read=300_000,
        cache_write=0,
        cache_write_1h=0,
        output=700,
        reasoning=100,
        searches=0,
    ),
]
PRICES = [
    {
        "id": "acme",
        "name": "Acme",
        "api_pattern": "x",
        "model_match": {"starts_with": "acme"},
        "models": [
            {
                "id": "acme-1",
                "match": {"equals": "acme-1"},
                "prices": {"input_mtok": 2, "output_mtok": 8},
            }
        ],
    }
]
CAPS = {
    "acme-1": {
        "litellm_provider": "openai",
        "mode": "chat",
        "max_output_tokens": 9000,
        "max_input_tokens": 50_000,
    }
}


def library_cost(model, usage, when, **options):
    """Return the cost that genai-prices itself works out."""
    counts = genai_prices.Usage(
        input_tokens=usage.input,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        cache_write_1h_tokens=usage.cache_write_1h,
        output_tokens=usage.output,
        output_reasoning_tokens=usage.reasoning,
        web_searches=usage.searches,
    )
    price = genai_prices.calc_price(counts, model, genai_request_timestamp=when, **options)
    return float(price.total_price)


def library_spelling(name):
    """Return the name as it is if the library knows it, and else its canonical form."""
    try:
        get_snapshot().find_provider_model(name, None, None, None)
    except LookupError:
        return canonical_model(name)
    return name


def shown(model):
    """Return what `treetop prices --json` says about a model."""
    return as_json("prices", model)["models"][0]


def test_every_bundled_price_agrees_with_the_library_at_every_date_hour_and_tier():
    bundled = tables.load(tables.BUNDLED)
    names = bundled.names
    assert len(names) > 300
    for (name, key), usage, when in product(names.items(), USAGES, MOMENTS):
        rates = bundled.price(key).rates(when.timestamp(), usage.input)
        provider = key.partition("/")[0]
        wanted = library_cost(library_spelling(name), usage, when, provider_id=provider)
        assert rates.cost(usage).total == pytest.approx(wanted), (name, usage, when)


def test_a_service_tier_has_its_own_price():
    model = "gpt-5.6-terra"
    usage = USAGES[0]
    tier = {"service_tier": "priority"}
    wanted = library_cost(model, usage, DECEMBER_MORNING, price_context=tier)
    assert wanted > library_cost(model, usage, DECEMBER_MORNING)
    totals = Model(call(model=model, usage=usage, service_tier="priority")).totals()
    assert totals.cost_usd == pytest.approx(wanted)


def test_the_bundled_table_is_what_the_script_makes_of_the_installed_library():
    bundled = tables.load(tables.BUNDLED)
    regenerated = library.tables(bundled.limits)
    for key in bundled.prices:
        assert regenerated.price(key) == bundled.price(key)


@pytest.mark.parametrize(
    "name",
    [
        "google/gemini-3.5-flash-lite",
        "models/gemini-3.5-flash-lite",
        "openrouter/google/gemini-3.5-flash-lite",
    ],
)
def test_other_spellings_find_the_model(name):
    assert pick(shown(name), "input", "output", "cap") == (0.3, 2.5, 65_536)


def test_a_new_version_is_priced_as_the_one_before():
    assert "priced as claude-opus-5-5" in run("prices", "claude-opus-5-6").stdout


def test_an_unknown_model_says_how_to_set_its_price():
    assert '[prices."zzz"]' in run("prices", "zzz", status=1).stderr


def test_the_users_price_is_shown(configure):
    configure('[prices."my-model"]\ninput = 1\noutput = 2.5\n')
    assert pick(shown("my-model"), "input", "output", "source") == (1, 2.5, "your config file")


def json_answer(value):
    return Answer([json.dumps(value).encode()])


def update(upstream, *answers, status=0):
    """Run `prices update` against a mock that gives these answers: prices first, then caps."""
    upstream.queue += answers
    return run(
        "prices", "update", "--prices-url", upstream.url, "--caps-url", upstream.url, status=status
    )


@pytest.mark.parametrize(
    "failure",
    [
        pytest.param([Answer(status=503)], id="the server is down"),
        pytest.param([json_answer([])], id="no prices"),
        pytest.param([json_answer(PRICES), Answer([b"<html>"])], id="the caps are not JSON"),
        pytest.param([json_answer(PRICES), json_answer({})], id="no caps"),
    ],
)
def test_an_update_adds_models_and_one_that_fails_keeps_them(failure, upstream):
    update(upstream, json_answer(PRICES), json_answer(CAPS))
    assert "the old prices and caps stay" in update(upstream, *failure, status=1).stderr
    assert pick(shown("acme-1"), "input", "output", "cap") == (2, 8, 9000)
    assert shown(LITE)["output"] == 2.5


def test_a_routers_list_gives_prices_and_caps(upstream):
    models = [
        {
            "id": "acme/open",
            "top_provider": {"max_completion_tokens": 7000},
            "pricing": {"prompt": "0.000001", "completion": "0.000004"},
        },
        {
            "id": "acme/orca",
            "max_completion_tokens": 8000,
            "pricing": {
                "prompt_per_million": "0.3",
                "completion": "0.00000249999",
                "completion_per_million": "2.5",
            },
        },
        {"id": "acme/auto", "pricing": {"prompt": "-1", "completion": "-1"}},
        {"id": "acme/unpriced", "pricing": {}},
    ]
    upstream.queue.append(json_answer({"data": models}))
    run("prices", "update", "--router", upstream.url + "/v1")
    assert upstream.requests[0].path == "/v1/models"
    assert pick(shown("acme/open"), "input", "output", "cap") == (1, 4, 7000)
    assert pick(shown("orca"), "input", "output", "cap") == (0.3, 2.5, 8000)
    assert "No price" in run("prices", "acme/unpriced", status=1).stderr
