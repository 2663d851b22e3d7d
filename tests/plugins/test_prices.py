import json
from contextlib import suppress
from datetime import UTC, datetime
from itertools import product

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from tests.support.cli import as_json, pick, run
from tests.support.events import LITE, Model, call
from tests.support.upstream import Answer
from treetop.api import Usage, canonical_model
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop_plugins.prices import library, tables

MOMENTS = [
    datetime(2026, *moment, tzinfo=UTC)
    for moment in ((7, 1, 2), (9, 1, 12), (12, 2, 7), (12, 2, 23))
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


def oracle(model, usage, when, **options):
    counts = genai_prices.Usage(
        input_tokens=usage.input,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        cache_write_1h_tokens=usage.cache_write_1h,
        output_tokens=usage.output,
        output_reasoning_tokens=usage.reasoning,
        web_searches=usage.searches,
    )
    return float(
        genai_prices.calc_price(counts, model, genai_request_timestamp=when, **options).total_price
    )


def known_as_is(name):
    with suppress(LookupError):
        return get_snapshot().find_provider_model(name, None, None, None)


def shown(model):
    return as_json("prices", model)["models"][0]


def test_every_bundled_price_agrees_with_the_library_at_every_date_hour_and_tier():
    catalogue, names = Runtime(Config()).catalogue, tables.load(tables.BUNDLED).names
    assert len(names) > 300
    for (name, key), usage, when in product(names.items(), USAGES, MOMENTS):
        ours = catalogue.price(name).rates(when.timestamp(), usage.input).cost(usage).total
        wanted = oracle(
            name if known_as_is(name) else canonical_model(name),
            usage,
            when,
            provider_id=key.partition("/")[0],
        )
        assert ours == pytest.approx(wanted), (name, usage, when)


def test_a_service_tier_has_its_own_price():
    totals = Model(call(model="gpt-5.6-terra", service_tier="priority")).totals()
    wanted = oracle(
        "gpt-5.6-terra", USAGES[0], MOMENTS[2], price_context={"service_tier": "priority"}
    )
    assert totals.cost_usd == pytest.approx(wanted)
    assert wanted > oracle("gpt-5.6-terra", USAGES[0], MOMENTS[2])


def test_the_bundled_table_is_what_the_script_makes_of_the_installed_library():
    bundled = tables.load(tables.BUNDLED)
    made = library.tables(bundled.limits)
    assert {key: made.price(key) for key in bundled.prices} == {
        key: bundled.price(key) for key in bundled.prices
    }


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


def test_the_table_shows_stand_ins_and_an_unknown_model_says_what_to_do():
    assert "priced as claude-opus-5-5" in run("prices", "claude-opus-5-6").stdout
    assert '[prices."zzz"]' in run("prices", "zzz", status=1).stderr


def test_the_users_price_is_shown(configure):
    configure('[prices."my-model"]\ninput = 1\noutput = 2.5\n')
    assert pick(shown("my-model"), "input", "output", "source") == (1, 2.5, "your config file")


def update(upstream, *answers, status=0):
    upstream.queue += [
        each if isinstance(each, Answer) else Answer([json.dumps(each).encode()])
        for each in answers
    ]
    return run(
        "prices", "update", "--prices-url", upstream.url, "--caps-url", upstream.url, status=status
    )


@pytest.mark.parametrize(
    "failure", [[Answer(status=503)], [[]], [PRICES, Answer([b"<html>"])], [PRICES, {}]]
)
def test_an_update_adds_models_and_one_that_fails_keeps_them(failure, upstream):
    update(upstream, PRICES, CAPS)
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
    upstream.queue.append(Answer([json.dumps({"data": models}).encode()]))
    run("prices", "update", "--router", upstream.url + "/v1")
    assert upstream.requests[0].path == "/v1/models"
    assert [pick(shown(name), "input", "output", "cap") for name in ("acme/open", "orca")] == [
        (1, 4, 7000),
        (0.3, 2.5, 8000),
    ]
    assert "No price" in run("prices", "acme/unpriced", status=1).stderr
