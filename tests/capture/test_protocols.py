"""What the tap makes of a call, with no sockets and a clock that the test sets."""

import gzip
import json
from random import Random

import pytest

from tests.support.events import LITE, T0, Model
from tests.support.exchanges import PROTOCOLS, exchange, sse
from tests.support.wire import Wire
from treetop.api import Usage

every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
TEXTS = {
    "english": "The migration moves each invoice to the new ledger, and then checks that the totals agree. ",
    "code": "def total(rows):\n    return sum(row['amount'] * 100 for row in rows if row['id'] != 0)\n",
    "korean": "마이그레이션은 각 청구서를 새 원장으로 옮긴 다음 합계가 맞는지 확인합니다. ",
}


def split(data, random):
    cuts = sorted(random.sample(range(len(data)), random.choice([1, 9, len(data) // 2])))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]


def only_call(*chunks, protocol="chat", **options):
    (call,) = Wire().call(exchange(protocol), chunks, **options).calls()
    return call


@every_protocol
@pytest.mark.parametrize("form", ["events", "gzip", "whole"])
@pytest.mark.parametrize("seed", range(4))
def test_the_same_call_however_its_bytes_come(protocol, form, seed):
    made = exchange(protocol, tool=True)
    body = {
        "events": made.body,
        "gzip": gzip.compress(made.body),
        "whole": json.dumps(made.whole, indent=1).encode(),
    }
    wire = Wire().call(
        made,
        split(body[form], Random(seed)),
        {"content-encoding": "gzip"} if form == "gzip" else {},
    )
    (call,) = wire.calls()
    assert (call.usage.input, call.usage.cache_read, call.usage.output, call.usage.reasoning) == (
        1000,
        400,
        50,
        10,
    )
    assert (call.model, call.requested_model, call.cap, call.stop, call.basis) == (
        "model-x",
        "model-x",
        4096,
        "tool",
        None,
    )
    assert wire.model.totals().tool_calls == 1


@pytest.mark.parametrize("seed", range(10))
def test_gemini_without_sse_streams_one_array(seed):
    made = exchange("gemini", ['a "quoted" } brace \\'], tool=True)
    wire = Wire().call(made, split(json.dumps(made.events, indent=2).encode(), Random(seed)))
    assert (wire.model.totals().output, wire.model.totals().tool_calls) == (50, 1)


@every_protocol
def test_the_stop_word_decides_truncation(protocol):
    assert [
        alert.kind for alert in Wire().call(exchange(protocol, cut=True)).model.view().alerts
    ] == ["truncated"]


@every_protocol
@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize("chars_a_token", [1.2, 2.5, 5])
def test_near_cap_fires_with_a_tenth_of_the_cap_left_after_one_finished_call(
    protocol, kind, chars_a_token
):
    piece = TEXTS[kind] * 4
    tokens = len(piece) / chars_a_token
    wire = Wire().call(exchange(protocol, [piece] * 2, output=round(2 * tokens), reasoning=0))
    long = exchange(
        protocol,
        [piece] * int(65_536 / tokens),
        output=65_536,
        reasoning=0,
        cap=65_536,
        cut=True,
        id="2",
    )
    watch = wire.begin(long)
    for sent, chunk in enumerate(long.chunks, 1):
        watch.response_chunk(chunk)
        if sent % 10 == 0 and (alerts := wire.after(0.25).alerts):
            break
    assert [(alert.kind, alert.basis) for alert in alerts] == [("near_cap", "estimated")]
    assert 0.75 * 65_536 < sent * tokens < 0.9 * 65_536
    watch.response_chunk(b"".join(long.chunks[sent:]))
    watch.end()
    assert [(call.usage.output, call.basis) for call in wire.calls()][-1] == (65_536, None)


def test_a_response_that_thinks_in_silence_gets_the_projected_warning():
    wire = Wire()
    watch = wire.begin(exchange("gemini", model=LITE, cap=65_536))
    watch.response_chunk(
        sse({"candidates": [{"content": {"parts": [{"text": "a summary", "thought": True}]}}]})
    )
    assert [(alert.kind, alert.basis) for alert in wire.after(160).alerts] == [
        ("near_cap", "projected")
    ]


def test_text_after_hidden_reasoning_is_only_a_lower_bound():
    wire = Wire()
    watch = wire.begin(exchange("responses", model=LITE, cap=65_536))
    watch.response_chunk(sse({"type": "response.output_item.added", "item": {"type": "reasoning"}}))
    wire.after(158)
    watch.response_chunk(sse({"type": "response.output_text.delta", "delta": TEXTS["english"]}))
    assert [alert.basis for alert in wire.after(1).alerts] == ["projected"]
    assert (wire.calls()[0].basis, wire.calls()[0].first_token) == ("lower_bound", T0 + 158)


@pytest.mark.parametrize(
    ("protocol", "event", "basis"),
    [
        (
            "gemini",
            {"usageMetadata": {"promptTokenCount": 9, "thoughtsTokenCount": 3900}},
            "reported",
        ),
        ("chat", {"usage": {"prompt_tokens": 9, "completion_tokens": 3900}}, "reported"),
        (
            "anthropic",
            {"type": "content_block_delta", "delta": {"thinking": "", "estimated_tokens": 3900}},
            "estimated",
        ),
    ],
)
def test_a_running_count_is_published_as_what_it_is(protocol, event, basis):
    wire = Wire()
    wire.begin(exchange(protocol)).response_chunk(sse(event))
    assert [(alert.kind, alert.basis) for alert in wire.after(0.25).alerts] == [("near_cap", basis)]


@pytest.mark.parametrize(("repeats", "known"), [(1, False), (50, True)])
def test_without_usage_only_a_long_text_leaves_an_estimate(repeats, known):
    made, wire = exchange("chat", [TEXTS["english"]] * repeats), Wire()
    watch = wire.begin(made)
    watch.response_chunk(b"".join(made.chunks[:-2]))
    wire.after(1)
    watch.end()
    totals = wire.after(1).totals()
    assert (totals.calls, totals.input, totals.output is not None, totals.exact) == (
        1,
        None,
        known,
        False,
    )


@pytest.mark.parametrize(
    ("chunk", "usage"),
    [
        (
            {"usage": {"prompt_tokens": 9, "completion_tokens": 3, "total_tokens": 20}},
            Usage(input=9, output=11, reasoning=8),
        ),
        (
            {"x_groq": {"usage": {"prompt_tokens": 9, "completion_tokens": 3}}},
            Usage(input=9, output=3),
        ),
        (
            {"usage": {"prompt_tokens": 9, "prompt_cache_hit_tokens": 4}},
            Usage(input=9, cache_read=4),
        ),
        (
            {
                "usage": {
                    "completion_tokens": 3,
                    "completion_tokens_details": {"reasoning_tokens": 4},
                }
            },
            Usage(output=3, reasoning=3),
        ),
    ],
)
def test_the_ways_of_compatible_hosts(chunk, usage):
    assert only_call(b": keep-alive\n\n", sse(chunk)).usage == usage


@pytest.mark.parametrize(
    ("usage", "usd"),
    [({"cost": 0.25}, 0.25), ({"cost_usd": 0.5}, 0.5), ({}, None),
     ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, 5.25)],
)  # fmt: skip
def test_a_routers_cost(usage, usd):
    assert (
        only_call(sse({"usage": {"prompt_tokens": 9, "completion_tokens": 3} | usage})).cost_usd
        == usd
    )


def test_a_routers_headers_name_the_served_model():
    headers = {"x-orca-resolved-model": "resolved"}
    assert only_call(exchange("chat").body, headers=headers).model == "resolved"
    assert (
        only_call(
            exchange("chat").body, headers=headers | {"x-orca-fallback-model": "fallback"}
        ).model
        == "fallback"
    )


@pytest.mark.parametrize(
    ("protocol", "chunk", "error"),
    [
        ("chat", sse({"error": {"code": 502, "message": "secret"}}), "502"),
        (
            "responses",
            sse({"type": "error", "code": "server_error", "message": "secret"}),
            "server_error",
        ),
        (
            "anthropic",
            b"event: error\n" + sse({"type": "error", "error": {"type": "overloaded_error"}}),
            "overloaded_error",
        ),
        (
            "gemini",
            b'{\n "error": {\n  "code": 503,\n  "status": "UNAVAILABLE"\n }\n}\n',
            "UNAVAILABLE",
        ),
    ],
)
def test_an_error_in_mid_stream(protocol, chunk, error):
    call = only_call(exchange(protocol).chunks[0], chunk, protocol=protocol)
    assert (call.stop, call.error) == ("error", error)


def test_anthropics_compaction_is_a_call_of_its_own():
    made = exchange("anthropic")
    made.events[-2]["usage"]["iterations"] = [
        {"type": "compaction", "input_tokens": 7, "output_tokens": 5},
        {"type": "message"},
    ]
    totals = Wire().call(made).model.totals()
    assert (totals.calls, totals.input, totals.output) == (2, 1007, 55)


def test_retries_are_recorded_and_are_no_calls():
    wire = Wire()
    for status in (429, 503, 200):
        wire.call(exchange("chat"), None if status == 200 else [b"<html>"], status=status)
    assert [(call.error, call.retries) for call in wire.calls()] == [
        ("429", None),
        ("503", 1),
        (None, 2),
    ]
    assert (wire.model.totals().calls, wire.model.totals().failed_attempts) == (1, 2)


def test_a_host_that_always_gives_the_same_id_still_makes_two_calls():
    made = exchange("chat", id="chatcmpl-always-the-same")
    assert Wire().call(made).call(made).model.totals().calls == 2


@pytest.mark.parametrize(
    ("headers", "agent", "parent"),
    [
        ({"x-treetop-agent": "w%C3%B6rker", "x-treetop-parent": "lead"}, "wörker", "lead"),
        ({"x-claude-code-session-id": "s", "x-claude-code-agent-id": "a"}, "a", "s"),
        (
            {
                "x-claude-code-session-id": "s",
                "x-claude-code-agent-id": "b",
                "x-claude-code-parent-agent-id": "a",
            },
            "b",
            "a",
        ),
        ({"session-id": "s", "thread-id": "t", "x-codex-parent-thread-id": "s"}, "t", "s"),
        ({"x-session-id": "ses_2", "x-parent-session-id": "ses_1"}, "ses_2", "ses_1"),
    ],
)
def test_headers_name_the_agent_and_its_parent(headers, agent, parent):
    assert Wire().call(exchange("chat"), sent=headers).model.agent(agent).parent == parent


def test_without_headers_calls_are_grouped_by_conversation_even_if_two_open_alike():
    def follow_up(tool_id, output):
        made = exchange("chat", output=output, reasoning=0)
        made.request["messages"] += [
            {"role": "assistant"},
            {"role": "tool", "tool_call_id": tool_id},
        ]
        return made

    wire = Wire()
    for made in (
        *(
            exchange("chat", tool=True, id=name, output=size)
            for name, size in (("a", 100), ("b", 200))
        ),
        *(
            exchange("chat", prompt="other", output=400),
            follow_up("call_b", 2),
            follow_up("call_a", 1),
        ),
    ):
        wire.call(made)
    (tree,) = wire.model.view().trees
    assert [child.own.output for child in tree.children] == [101, 202, 400]


def test_a_caller_that_never_comes_back_from_a_tool_is_no_stall():
    wire = Wire().call(exchange("chat", tool=True))
    wire.after(400)
    assert wire.after(4000).alerts == ()


def test_the_events_of_a_stream_give_the_same_when_read_twice():
    wire = Wire().call(exchange("anthropic"))
    assert Model(*wire.events, *wire.events).totals() == wire.model.totals()
