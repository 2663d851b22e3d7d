"""The budget refuses new calls as soon as it is spent."""

import pytest

from tests.support.exchanges import PROTOCOLS, exchange
from tests.support.upstream import Answer, Upstream
from tests.support.wire import Wire
from treetop.api import Price, PriceList, Rates, Tariff
from treetop.testing import make_context
from treetop_plugins.capture.brake.budget import Brake
from treetop_plugins.capture.recording.callers import CallerName


class CentForEachOutputToken(PriceList):
    """Makes a scripted call of 50 output tokens cost $0.50."""

    def price(self, model):
        if model == "model-x":
            tariff = Tariff(rates=Rates(input=0, cache_read=0, output=10_000))
            return Price(model=model, source="test", tariffs=(tariff,))
        return None


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def brake(tmp_path, warnings):
    return Brake(make_context(tmp_path, prices=CentForEachOutputToken()), 1.0, warnings.append)


@pytest.fixture
def wire(brake):
    return Wire(brake=brake)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_calls_pass_until_the_budget_is_spent(wire, brake, protocol):
    wire.call(exchange(protocol, id="1"))
    second = wire.ask(exchange(protocol, id="2"))
    assert not second.may_be_refused
    assert second.refusal() is None
    second.response_began(200, {})
    second.response_chunk(exchange(protocol, id="2").body)
    second.end()
    assert not brake.has_refused

    third = wire.ask(exchange(protocol, id="3"))
    assert third.may_be_refused
    assert third.refusal().status == 402
    third.end(cancelled=True)
    assert brake.has_refused
    assert brake.spent_usd == pytest.approx(1.0)
    assert len(wire.calls()) == 2


def test_a_stream_in_flight_counts_at_once_and_is_not_cut(wire, brake):
    long = exchange("chat", ["many words here "] * 200, output=700)
    streaming = wire.begin(long)
    for chunk in long.chunks[:150]:
        streaming.response_chunk(chunk)
    assert wire.ask(exchange("chat", prompt="other")).refusal() is not None

    for chunk in long.chunks[150:]:
        streaming.response_chunk(chunk)
    streaming.end()
    assert brake.spent_usd == pytest.approx(7.0)


def test_spending_that_only_logs_show_counts_too(wire, brake):
    wire.call(exchange("chat"))
    brake.set_spent_elsewhere(0.5)
    assert wire.ask(exchange("chat")).refusal() is not None


def test_a_refused_request_that_was_sent_anyway_counts(wire, brake):
    brake.set_spent_elsewhere(1.0)
    observer = wire.ask(exchange("chat"))
    assert observer.refusal() is not None
    observer.response_began(200, {})
    observer.response_chunk(exchange("chat").body)
    observer.end()
    assert brake.spent_usd == pytest.approx(1.5)


def test_only_the_first_refused_agent_fails_on_the_budget(wire, brake):
    names = [CallerName(f"worker-{number}") for number in range(20)]
    for observer in [wire.ask(exchange("chat"), name=name) for name in names]:
        observer.response_began(200, {})
        observer.response_chunk(exchange("chat").body)
        observer.end()
    for name in names * 2:
        wire.ask(exchange("chat"), name=name).refusal()
    (tree,) = wire.close().after(0).trees
    errors = {agent.label: agent.activity.error for agent in tree.children}
    assert errors.pop("worker-0") == "budget"
    assert list(errors.values()) == ["cancelled"] * 19


def test_an_unpriced_model_is_warned_of_once(wire, warnings):
    for number in range(3):
        wire.call(exchange("chat", model="homemade", id=str(number)))
    assert warnings == ["homemade has no price, so --budget cannot count or brake its calls."]
    assert wire.ask(exchange("chat")).refusal() is None


REFUSAL = r"the budget of \$1.00 is spent"


# The SDKs take seconds to import, so only the worker that runs these tests imports them.
def ask_openai(url):
    import openai

    client = openai.OpenAI(base_url=url, api_key="none")
    with pytest.raises(openai.APIStatusError, match=REFUSAL):
        client.chat.completions.create(model="model-x", messages=[])


def ask_anthropic(url):
    import anthropic

    client = anthropic.Anthropic(base_url=url, api_key="none")
    with pytest.raises(anthropic.APIStatusError, match=REFUSAL):
        client.messages.create(model="model-x", max_tokens=9, messages=[])


def ask_gemini(url):
    from google import genai

    options = {"base_url": url, "retry_options": {"attempts": 3}}
    client = genai.Client(api_key="none", http_options=options)
    with pytest.raises(genai.errors.ClientError, match=REFUSAL):
        client.models.generate_content(model="model-x", contents="hi")


@pytest.mark.parametrize(
    ("protocol", "ask"),
    [
        ("chat", ask_openai),
        ("anthropic", ask_anthropic),
        ("gemini", ask_gemini),
    ],
)
def test_an_sdk_shows_the_refusal_and_does_not_retry(wire, brake, protocol, ask):
    brake.set_spent_elsewhere(1.0)
    refusal = wire.ask(exchange(protocol)).refusal()
    answer = Answer([refusal.body.encode()], refusal.status, refusal.headers)
    with Upstream(lambda request: answer) as upstream:
        ask(upstream.url)
    assert len(upstream.requests) == 1
