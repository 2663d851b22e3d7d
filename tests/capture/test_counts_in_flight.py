"""The output that the recorder counts or estimates while a response streams."""

import pytest

from tests.support.events import LITE, T0
from tests.support.exchanges import PROTOCOLS, exchange, sse
from tests.support.wire import Wire

CAP = 65_536
TEXTS = {
    "english": (
        "The migration moves each invoice to the new ledger, "
        "and then checks that the totals agree. "
    ),
    "code": (
        "def total(rows):\n    return sum(row['amount'] * 100 for row in rows if row['id'] != 0)\n"
    ),
    "korean": "마이그레이션은 각 청구서를 새 원장으로 옮긴 다음 합계가 맞는지 확인합니다. ",
}


def kinds_and_bases(view):
    return [(alert.kind, alert.basis) for alert in view.alerts]


def send_until_an_alert(wire, observer, chunks):
    """Send 40 chunks a second, and return how many had been sent when an alert first showed."""
    for sent, chunk in enumerate(chunks, start=1):
        observer.response_chunk(chunk)
        if sent % 10 == 0 and wire.after(0.25).alerts:
            return sent
    pytest.fail("No alert fired.")


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize("characters_per_token", [1.2, 2.5, 5])
def test_after_one_finished_call_near_cap_fires_with_a_tenth_of_the_cap_left(
    protocol, kind, characters_per_token
):
    piece = TEXTS[kind] * 4
    piece_tokens = len(piece) / characters_per_token
    short = exchange(protocol, [piece] * 2, output=round(2 * piece_tokens), reasoning=0)
    pieces = [piece] * int(CAP / piece_tokens)
    long = exchange(protocol, pieces, output=CAP, reasoning=0, cap=CAP, cut=True, id="2")
    wire = Wire().call(short)

    observer = wire.begin(long)
    sent = send_until_an_alert(wire, observer, long.chunks)

    assert kinds_and_bases(wire.after(0)) == [("near_cap", "estimated")]
    assert 0.75 * CAP < sent * piece_tokens < 0.9 * CAP

    observer.response_chunk(b"".join(long.chunks[sent:]))
    observer.end()

    finished = wire.calls()[-1]
    assert (finished.usage.output, finished.basis) == (CAP, None)


@pytest.mark.parametrize(("choices", "most"), [(1, 300), (2, 600)])
def test_an_estimate_is_held_to_the_cap_of_each_choice(choices, most):
    # Left to itself, the estimate for this text is 800 tokens.
    made = exchange("chat", ["word " * 1000], cap=300)
    made.request["n"] = choices
    wire = Wire()

    wire.begin(made).response_chunk(made.chunks[0])

    (call,) = wire.calls()
    assert (call.usage.output, call.basis) == (most, "estimated")


def test_a_response_that_thinks_in_silence_gets_the_projected_warning():
    wire = Wire()
    observer = wire.begin(exchange("gemini", model=LITE, cap=CAP))
    thought = {"text": "a summary", "thought": True}

    observer.response_chunk(sse({"candidates": [{"content": {"parts": [thought]}}]}))

    assert kinds_and_bases(wire.after(160)) == [("near_cap", "projected")]


def test_text_after_hidden_reasoning_is_only_a_lower_bound():
    wire = Wire()
    observer = wire.begin(exchange("responses", model=LITE, cap=CAP))
    reasoning = {"type": "response.output_item.added", "item": {"type": "reasoning"}}
    text = {"type": "response.output_text.delta", "delta": TEXTS["english"]}

    observer.response_chunk(sse(reasoning))
    wire.after(158)
    observer.response_chunk(sse(text))

    assert kinds_and_bases(wire.after(1)) == [("near_cap", "projected")]
    (call,) = wire.calls()
    assert (call.basis, call.first_token) == ("lower_bound", T0 + 158)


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
    assert kinds_and_bases(wire.after(0.25)) == [("near_cap", basis)]


@pytest.mark.parametrize(("sentences", "keeps_estimate"), [(1, False), (50, True)])
def test_without_usage_only_a_long_text_leaves_an_estimate(sentences, keeps_estimate):
    made = exchange("chat", [TEXTS["english"]] * sentences)
    *without_usage, _usage, _done = made.chunks

    totals = Wire().call(made, without_usage).after(1).totals()

    assert (totals.calls, totals.input, totals.exact) == (1, None, False)
    assert (totals.output is not None) == keeps_estimate


def basis_in_flight(wire, made):
    wire.begin(made).response_chunk(made.chunks[0])
    return wire.calls()[-1].basis


@pytest.mark.parametrize(
    ("protocol", "model", "options", "basis"),
    [
        ("chat", "gpt-4o", {}, "estimated"),
        ("chat", "openai/gpt-5-mini", {}, "lower_bound"),
        ("chat", "gpt-5.2", {"reasoning_effort": "none"}, "estimated"),
        ("chat", "model-x", {"reasoning_effort": "high"}, "lower_bound"),
        ("gemini", "gemini-2.0-flash", {}, "estimated"),
        ("gemini", "gemini-2.5-flash", {}, "lower_bound"),
    ],
)
def test_a_stream_that_may_hide_reasoning_is_a_lower_bound(protocol, model, options, basis):
    made = exchange(protocol, [TEXTS["english"]], model=model)
    made.request |= options
    assert basis_in_flight(Wire(), made) == basis


@pytest.mark.parametrize(
    ("model", "reasoning", "basis"), [("model-x", 10, "lower_bound"), ("gpt-5", 0, "estimated")]
)
def test_a_finished_call_shows_whether_its_model_reasons(model, reasoning, basis):
    made = exchange("chat", [TEXTS["english"]], model=model, reasoning=reasoning)
    assert basis_in_flight(Wire().call(made), made) == basis


@pytest.mark.parametrize(
    ("model", "basis"), [("grok-3-mini", "lower_bound"), ("deepseek-v4-flash", "estimated")]
)
def test_a_summary_of_reasoning_is_a_lower_bound(model, basis):
    made = exchange("chat", model=model)
    made.events[0]["choices"][0]["delta"] = {"reasoning_content": TEXTS["english"]}
    assert basis_in_flight(Wire(), made) == basis


def test_a_lower_bound_stays_one_if_no_count_comes():
    made = exchange("chat", [TEXTS["english"]] * 50, model="gpt-5")
    *without_usage, _usage, _done = made.chunks

    (call,) = Wire().call(made, without_usage).calls()

    assert call.basis == "lower_bound"


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("ending", [{"error": "broken stream"}, {"cancelled": True}])
def test_a_stream_that_breaks_before_its_usage_spent_an_unknown_amount(protocol, ending):
    made = exchange(protocol)
    wire = Wire()
    observer = wire.begin(made)

    observer.response_chunk(made.chunks[0])
    wire.after(1)
    observer.end(**ending)

    totals = wire.after(1).totals()
    assert (totals.output, totals.exact, totals.failed_attempts) == (None, False, 1)


def test_a_request_that_was_turned_away_spent_nothing():
    totals = Wire().call(exchange("chat"), [b"{}"], status=429).after(1).totals()
    assert (totals.output, totals.exact) == (0, True)
