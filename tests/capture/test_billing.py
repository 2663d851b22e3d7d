"""The facts on the wire that change a call's price."""

import pytest

from tests.support.exchanges import exchange, sse
from tests.support.wire import Wire

USAGE_KEYS = {"gemini": "usageMetadata"}


def call_with(protocol, usage=None, model="model-x", **fields):
    """Return the call for a response that has these fields, and these more in its usage."""
    made = exchange(protocol, model=model)
    made.whole[USAGE_KEYS.get(protocol, "usage")] |= usage or {}
    (call,) = Wire().call(made, [sse(made.whole | fields)]).calls()
    return call


@pytest.mark.parametrize(
    ("protocol", "fields", "tier"),
    [
        ("chat", {"service_tier": "default"}, None),
        ("responses", {"service_tier": "ultrafast"}, "ultrafast"),
        ("interactions", {"service_tier": "flex"}, "flex"),
        ("anthropic", {"usage": {"service_tier": "standard", "speed": "fast"}}, "fast"),
        ("anthropic", {"usage": {"service_tier": "priority", "speed": "standard"}}, "priority"),
        ("gemini", {"usage": {"serviceTier": "flex"}}, "flex"),
        ("gemini", {"usage": {"trafficType": "ON_DEMAND"}}, None),
        ("gemini", {"usage": {"trafficType": "ON_DEMAND_PRIORITY"}}, "priority"),
        ("gemini", {"usage": {"trafficType": "PROVISIONED_THROUGHPUT"}}, "provisioned_throughput"),
    ],
)
def test_the_tier(protocol, fields, tier):
    assert call_with(protocol, **fields).service_tier == tier


@pytest.mark.parametrize(
    ("name", "region"), [("us", "us"), ("global", None), ("not_available", None), ("", None)]
)
def test_the_region(name, region):
    assert call_with("anthropic", {"inference_geo": name}).region == region


@pytest.mark.parametrize(
    ("protocol", "usage", "part", "tokens"),
    [
        ("chat", {"prompt_tokens_details": {"audio_tokens": 30}}, "audio_input", 30),
        ("chat", {"completion_tokens_details": {"audio_tokens": 30}}, "audio_output", 30),
        ("chat", {"completion_tokens_details": {"image_tokens": 999}}, "image_output", 50),
        (
            "responses",
            {
                "input_tokens_details": {
                    "cache_write_tokens": 90,
                    "cache_write_tokens_details": {"ttl_12h_tokens": 30},
                }
            },
            "cache_write_12h",
            30,
        ),
        (
            "gemini",
            {"promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 30}]},
            "audio_input",
            30,
        ),
        (
            "gemini",
            {"candidatesTokensDetails": [{"modality": "IMAGE", "tokenCount": 30}]},
            "image_output",
            30,
        ),
        (
            "interactions",
            {"output_tokens_by_modality": [{"modality": "audio", "tokens": 30}]},
            "audio_output",
            30,
        ),
    ],
)
def test_tokens_with_their_own_prices_are_parts_of_the_whole(protocol, usage, part, tokens):
    counts = call_with(protocol, usage).usage
    assert (counts.input, counts.output, getattr(counts, part)) == (1000, 50, tokens)


def test_only_a_search_action_is_billed():
    items = [
        {"type": "web_search_call", "id": action, "action": {"type": action}}
        for action in ("search", "open_page", "find_in_page")
    ]
    assert call_with("responses", output=items).usage.searches == 1


@pytest.mark.parametrize(("model", "searches"), [("gemini-2.5-pro", 1), ("gemini-3.5-flash", 3)])
def test_gemini_bills_each_query_only_from_version_3(model, searches):
    candidate = {"finishReason": "STOP", "groundingMetadata": {"webSearchQueries": ["a", "b", "c"]}}
    assert call_with("gemini", model=model, candidates=[candidate]).usage.searches == searches


@pytest.mark.parametrize(
    ("earlier", "expected"),
    [
        ({"model": "first", "output_tokens": 20}, [("first", 20, "us"), ("second", 50, "us")]),
        ({"model": "first", "output_tokens": 0}, [("second", 50, "us")]),
        ({"model": "second", "output_tokens": 20}, [("second", 50, "us")]),
    ],
    ids=["declined part of the way", "declined at once", "a step of the fallback model"],
)
def test_each_model_in_a_fallback_is_billed_for_its_own_tokens(earlier, expected):
    made = exchange("anthropic", model="first")
    message_delta = made.events[-2]
    message_delta["usage"]["inference_geo"] = "us"
    message_delta["usage"]["iterations"] = [
        {"type": "message", "input_tokens": 1000} | earlier,
        {"type": "fallback_message", "model": "second", "input_tokens": 1000, "output_tokens": 50},
    ]

    calls = Wire().call(made).calls()

    assert sorted((call.model, call.usage.output, call.region) for call in calls) == expected
