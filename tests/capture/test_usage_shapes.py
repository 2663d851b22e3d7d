"""`treetop.api.usage`: each vendor's usage object and stop words."""

import json

import pytest

from tests.support.cli import ROOT
from tests.support.docs import code_block
from treetop.api import Usage, decoder
from treetop.api.usage import (
    AnthropicUsage,
    GeminiUsage,
    OpenAIUsage,
    RouterCost,
    SideCall,
    anthropic_stop,
    chat_stop,
    gemini_stop,
    gemini_usage,
    priced_tier,
    responses_stop,
)


def decode(shape, **fields):
    return decoder(shape)(json.dumps(fields).encode())


def test_anthropic_input_includes_cache_reads_and_writes():
    # The cache is smaller than the fresh input, so that `Usage.fitted` cannot hide a mistake.
    counts = decode(
        AnthropicUsage,
        input_tokens=1000,
        cache_read_input_tokens=200,
        cache_creation_input_tokens=30,
        cache_creation={"ephemeral_1h_input_tokens": 10},
        output_tokens=50,
        output_tokens_details={"thinking_tokens": 20},
        server_tool_use={"web_search_requests": 2},
    )
    assert counts.usage() == Usage(
        input=1230,
        cache_read=200,
        cache_write=30,
        cache_write_1h=10,
        output=50,
        reasoning=20,
        searches=2,
    )


@pytest.mark.parametrize("shape", [AnthropicUsage, OpenAIUsage])
def test_a_count_that_is_missing_stays_unknown(shape):
    assert decode(shape).usage() == Usage()


def test_only_iterations_that_are_billed_apart_are_side_calls():
    counts = decode(
        AnthropicUsage,
        iterations=[
            {"type": "compaction", "input_tokens": 900, "output_tokens": 40},
            {"type": "message", "input_tokens": 5, "output_tokens": 6},
            {"type": "advisor_message", "model": "claude-opus-5", "output_tokens": 7},
        ],
    )
    assert counts.side_calls() == [
        SideCall(0, None, Usage(input=900, output=40)),
        SideCall(2, "claude-opus-5", Usage(output=7)),
    ]


def test_only_a_tier_with_its_own_prices_is_kept():
    assert decode(AnthropicUsage, speed="fast").service_tier == "fast"
    assert decode(AnthropicUsage, speed="standard").service_tier is None
    assert priced_tier("flex") == "flex"
    assert priced_tier("default") is None


@pytest.mark.parametrize(
    ("input_name", "output_name"),
    [("prompt_tokens", "completion_tokens"), ("input_tokens", "output_tokens")],
)
def test_both_of_openais_apis_give_the_same_counts(input_name, output_name):
    fields = {
        input_name: 100,
        f"{input_name}_details": {"cached_tokens": 60},
        output_name: 30,
        f"{output_name}_details": {"reasoning_tokens": 10},
        "total_tokens": 130,
    }
    expected = Usage(input=100, cache_read=60, output=30, reasoning=10)
    assert decode(OpenAIUsage, **fields).usage() == expected


def test_reasoning_that_only_the_total_counts_is_added_to_output():
    counts = decode(OpenAIUsage, prompt_tokens=100, completion_tokens=30, total_tokens=200)
    assert counts.usage() == Usage(input=100, output=100, reasoning=70)


def test_gemini_adds_tool_prompts_to_input_and_thoughts_to_output():
    counts = decode(
        GeminiUsage,
        promptTokenCount=100,
        toolUsePromptTokenCount=5,
        candidatesTokenCount=30,
        thoughtsTokenCount=20,
    )
    expected = Usage(input=105, cache_read=0, cache_write=0, output=50, reasoning=20, searches=1)
    assert counts.usage(searches=1) == expected


def test_gemini_counts_that_a_log_lacks_stay_unknown():
    usage = gemini_usage(prompt=7, tool_prompt=None, cached=None, candidates=None, thoughts=None)
    assert usage == Usage(input=7)


@pytest.mark.parametrize(
    ("fields", "dollars"),
    [
        ({}, None),
        ({"cost": 0.5}, 0.5),
        ({"cost": {"total_cost": 0.5}}, 0.5),
        ({"cost": 0.5, "cost_usd": 0.25}, 0.25),
        ({"cost": 0.5, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 2.5),
        ({"cost": 0.5, "is_byok": False, "cost_details": {"upstream_inference_cost": 2}}, 0.5),
        ({"cost": -1}, None),
        ({"cost": "free"}, None),
    ],
)
def test_a_routers_cost(fields, dollars):
    assert decode(RouterCost, **fields).dollars() == dollars


@pytest.mark.parametrize(
    ("translate", "words", "stop"),
    [
        (anthropic_stop, [None], None),
        (anthropic_stop, ["end_turn"], "end"),
        (anthropic_stop, ["tool_use"], "tool"),
        (anthropic_stop, ["max_tokens"], "length"),
        (anthropic_stop, ["model_context_window_exceeded"], "length"),
        (chat_stop, [""], None),
        (chat_stop, ["stop"], "end"),
        (chat_stop, ["tool_calls"], "tool"),
        (chat_stop, ["length"], "length"),
        (chat_stop, ["error"], "error"),
        (responses_stop, ["in_progress"], None),
        (responses_stop, ["completed"], "end"),
        (responses_stop, ["incomplete", "max_output_tokens"], "length"),
        (responses_stop, ["failed"], "error"),
        (gemini_stop, [None], None),
        (gemini_stop, ["STOP"], "end"),
        (gemini_stop, ["MAX_TOKENS"], "length"),
    ],
)
def test_stop_words(translate, words, stop):
    assert translate(*words) == stop


def test_the_example_in_the_docs_runs():
    names = {}
    exec(code_block(ROOT / "docs/usage-shapes.md", "from msgspec import"), names)
    assert names["usage"] == Usage(input=1000, cache_read=900, output=64)


@pytest.mark.parametrize(
    "counts",
    [
        {"input": 10, "audio_input": 11},
        {"output": 10, "audio_output": 6, "image_output": 5},
        {"cache_write": 10, "cache_write_1h": 6, "cache_write_12h": 5},
    ],
)
def test_a_part_that_exceeds_its_whole_is_refused_or_cut_down(counts):
    with pytest.raises(ValueError, match="must include"):
        Usage(**counts)

    whole, *parts = [getattr(Usage.fitted(**counts), name) for name in counts]
    assert sum(parts) == whole == 10
