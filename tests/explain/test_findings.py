"""Each kind of finding, with dollars that are worked out by hand.

Per million tokens, the model costs $3 for input, $0.30 for a cache read, $3.75 for a write ($6 for
an hour) and $15 for output.
"""

import msgspec
import pytest

from tests.support.events import T0, Model, call, fan_out
from treetop.api import Agent, AlertSettings, Tool
from treetop.history.questions import ALL_TIME, Period
from treetop.reports.explain.explanation import explain_view
from treetop.reports.explain.question import CasesQuestion, TreeCases

SONNET = "claude-sonnet-4-5"
UNPRICED = "house-model"
LATER_S = 100_000


def findings(events, kind=None):
    found = explain_view(Model(*events).view(LATER_S)).findings
    return [finding for finding in found if kind in (None, finding.kind)]


def turn(at, size, cached, **fields):
    """A call that writes to the cache all the input that it does not read from it."""
    fields = {"model": SONNET, "output": 100, "cache_write": size - cached} | fields
    return call(at=at, input=size, cache_read=cached, **fields)


def plain(agent="w", at=0, **fields):
    """A call that costs $0.018, unless the fields say otherwise."""
    return call(agent, at, **{"model": SONNET, "input": 1000, "output": 1000} | fields)


def workers(width=5, **odd):
    """Workers that cost $0.018 each. The first has the given fields."""
    return fan_out(width, odd=odd, model=SONNET, input=1000, output=1000)


def rounds(count, names=("bash",), **fields):
    """A call and a tool, again and again, with the same arguments for each name."""
    events = []
    for step, name in enumerate(names * count):
        tool = {"name": name, "digest": name, "started": T0 + step * 10 + 2} | fields
        events.append(plain(at=step * 10, stop="tool"))
        events.append(Tool(id=f"t{step}", agent="w", ended=T0 + step * 10 + 3, **tool))
    return events


def test_a_healthy_fan_out_has_no_findings():
    assert findings(workers(20)) == []


def test_a_costly_worker_counts_its_excess_over_the_median():
    (found,) = findings(workers(output=21_000))
    assert (found.kind, found.agent, found.amount) == ("outlier", "w1", "$0.30 extra")
    assert found.usd == pytest.approx(0.318 - 0.018)
    assert "17.7 times the median of its 4 siblings" in found.message
    assert "difference is output" in found.message


def test_a_worker_with_another_role_is_not_compared():
    assert findings([*workers(output=21_000), Agent(id="w1", role="planner")]) == []


def test_a_median_of_lower_bounds_is_one_too_but_the_excess_is_an_estimate():
    (found,) = findings([*workers(output=21_000), Agent(id="w2", partial=True)], "outlier")
    assert "siblings (≥$0.018)" in found.message
    assert found.amount == "~$0.30 extra"


def test_a_costlier_model_is_named_as_the_cause():
    events = fan_out(5, odd={"model": "claude-opus-4-5"}, model="claude-haiku-4-5")
    (found,) = findings(events)
    assert "claude-opus-4-5" in found.message


@pytest.mark.parametrize(("output", "cause"), [(1000, "4 calls"), (60_000, "is output")])
def test_more_calls_are_the_cause_only_if_they_explain_most_of_the_cost(output, cause):
    (found,) = findings([*workers(), *(plain("w1", at, output=output) for at in (10, 20, 30))])
    assert cause in found.message


def test_siblings_that_failed_early_do_not_make_a_worker_costly():
    failures = [Agent(id=f"w{number}", state="failed", at=T0 + 5) for number in (2, 3, 4)]
    assert findings([*workers(output=21_000)[:9], *failures], "outlier") == []


def test_a_costly_worker_does_not_count_again_through_its_parent():
    events = [Agent(id="root")]
    for team in "abc":
        events += [Agent(id=team, parent="root"), plain(team)]
        for name in (f"{team}{number}" for number in range(3)):
            events.append(Agent(id=name, parent=team))
            events.append(plain(name, output=60_000 if name == "a0" else 1000))
    assert [found.agent for found in findings(events)] == ["a0"]


def test_unpriced_workers_are_compared_by_tokens_and_have_no_dollars():
    (found,) = findings(fan_out(5, odd={"input": 90_000}, model=UNPRICED, input=1000))
    assert (found.agent, found.usd, found.amount) == ("w1", None, "cost unknown")


def test_misses_cost_the_write_less_a_read_of_what_was_sent_before():
    sizes = (20_000, 21_000, 22_000, 23_000)
    (found,) = findings([turn(step * 10, size, 0) for step, size in enumerate(sizes)])
    assert (found.kind, found.mark, found.is_extra) == ("cache_miss", "~", True)
    assert found.usd == pytest.approx(63_000 * (3.75 - 0.30) / 1e6)


def test_misses_are_scaled_to_a_cost_from_the_log():
    half_price = (60_000 * 3.75 + 100 * 15) / 1e6 / 2
    (found,) = findings([turn(at, 60_000, 0, cost_usd=half_price) for at in (0, 10)])
    assert found.usd == pytest.approx(60_000 * (3.75 - 0.30) / 1e6 / 2)


NO_MISSES = {
    "first call": [turn(0, 90_000, 0)],
    "compaction": [turn(0, 90_000, 0), turn(900, 60_000, 0)],
    "logged compaction": [
        turn(0, 90_000, 0),
        Agent(id="w", compacted_at=T0 + 5),
        turn(10, 90_000, 0),
    ],
    "change of model": [turn(0, 90_000, 0), turn(10, 91_000, 0, model="claude-opus-4-5")],
    "call on the side": [turn(0, 90_000, 0), turn(10, 91_000, 0, context_tokens=0)],
    "one small miss": [turn(0, 30_000, 0), turn(10, 31_000, 0), turn(20, 32_000, 31_000)],
    "hit after a gap": [turn(0, 90_000, 0), turn(900, 91_000, 90_000)],
    "no counts of the cache": [plain(at=at, input=30_000) for at in range(0, 90, 10)],
    "unrelated requests": [
        turn(step * 10, 30_000 + 900 * (step % 2), 0, cache_write=0) for step in range(12)
    ],
}


@pytest.mark.parametrize("name", NO_MISSES)
def test_what_is_no_miss(name):
    assert findings(NO_MISSES[name]) == []


def test_an_idle_gap_costs_the_extra_over_a_cache_read():
    (found,) = findings([turn(0, 60_000, 0), turn(1500, 61_000, 20_000)])
    assert found.kind == "idle_gap"
    assert found.usd == pytest.approx(40_000 * (3.75 - 0.30) / 1e6)
    assert "paused for 25m, which outlasted its 5-minute cache" in found.message
    assert "one-hour cache" in found.next_step


@pytest.mark.parametrize(("gap_s", "kind"), [(1500, "cache_miss"), (4000, "idle_gap")])
def test_a_cache_that_was_written_for_an_hour_lasts_an_hour(gap_s, kind):
    (found,) = findings([turn(at, 60_000, 0, cache_write_1h=60_000) for at in (0, gap_s)])
    assert found.kind == kind
    assert found.usd == pytest.approx(60_000 * (6 - 0.30) / 1e6)
    assert "one-hour cache" not in found.next_step


def test_an_idle_gap_on_an_unpriced_model_has_no_dollars():
    (found,) = findings([turn(at, 60_000, 0, model=UNPRICED) for at in (0, 1500)])
    assert (found.kind, found.usd) == ("idle_gap", None)


def test_reasoning_counts_its_own_tokens():
    (found,) = findings([plain(output=10_000, reasoning=8000, effort="high")])
    assert (found.kind, found.agent, found.amount) == ("reasoning", "w", "$0.12 spent")
    assert "high" in found.next_step


def test_a_little_reasoning_does_not_stand_out():
    assert findings([plain(output=10_000, reasoning=100)]) == []


def growing_context(start, calls):
    sizes = [start + step * 1000 for step in range(calls)]
    return [turn(step * 10, size, size - 1000) for step, size in enumerate(sizes)]


def test_a_long_context_counts_what_was_sent_again_and_not_what_was_new():
    (found,) = findings(growing_context(120_000, 6))
    assert found.kind == "long_context"
    assert found.usd == pytest.approx((120 + 121 + 122 + 123 + 124) * 1000 * 0.30 / 1e6)


@pytest.mark.parametrize(("start", "calls"), [(120_000, 5), (55_000, 30)])
def test_a_context_that_was_long_for_a_short_while_does_not_stand_out(start, calls):
    assert findings(growing_context(start, calls)) == []


def test_a_loop_counts_each_repeat_once():
    (found,) = findings(rounds(12))
    assert (found.kind, found.usd) == ("loop", pytest.approx(11 * 0.018))
    assert found.message.startswith("w called bash 12 times in a row with the same arguments.")


def test_a_cycle_of_two_tools_is_a_loop():
    (found,) = findings(rounds(5, ("edit", "test")))
    assert "edit, test 5 times" in found.message


def test_polling_and_a_few_repeats_are_no_loop():
    assert findings(rounds(12, polls=True)) == []
    assert findings(rounds(12, ("mcp__ci__wait_for_job",))) == []
    assert findings(rounds(4)) == []


def test_a_failed_session_counts_only_its_last_turn():
    events = [plain(at=0), plain(at=10, stop="tool"), plain(at=20, stop="tool")]
    (found,) = findings([*events, Agent(id="w", state="failed", error="429", at=T0 + 30)])
    assert (found.kind, found.usd) == ("failed", pytest.approx(2 * 0.018))
    assert "a rate limit (429)" in found.message


def test_a_refusal_counts_although_the_agent_went_on():
    (found,) = findings([plain(at=0, failure="refusal"), plain(at=10)])
    assert (found.kind, found.usd) == ("failed", pytest.approx(0.018))


def test_a_cancelled_agent_and_a_free_retry_are_no_failed_work():
    assert findings([plain(), Agent(id="w", state="failed", error="cancelled", at=T0 + 5)]) == []
    assert findings([plain(stop="error", usage=None, error="529"), plain(at=10)]) == []


def test_failing_at_the_cap_counts_only_as_truncated_work():
    (found,) = findings([plain(stop="length"), Agent(id="w", state="failed", at=T0 + 5)])
    assert (found.kind, found.usd) == ("truncated", pytest.approx(0.018))


def test_findings_overlap_by_the_parts_that_they_share():
    truncated, reasoning = findings([plain(output=10_000, reasoning=8000, stop="length")])
    assert (truncated.overlaps, reasoning.overlaps) == (("reasoning",), ("truncated",))
    assert truncated.overlap_note == "It shares up to $0.12 with finding 2 (reasoning)."


def test_input_and_reasoning_of_the_same_call_do_not_overlap():
    events = [turn(0, 60_000, 0), turn(1500, 60_000, 0, output=9000, reasoning=8000)]
    assert [(found.kind, found.overlaps) for found in findings(events)] == [
        ("idle_gap", ()),
        ("reasoning", ()),
    ]


def test_many_small_cases_merge_and_a_large_one_stands_apart():
    events = [plain(f"s{number}", stop="length") for number in range(100)]
    many, large = findings([*events, plain("large", output=60_000, stop="length")])
    assert (many.agent, many.cases, many.usd) == (None, 100, pytest.approx(1.8))
    assert many.message.startswith("100 other agents were cut off at the output cap. The largest")
    assert (large.agent, large.usd) == ("large", pytest.approx(0.903))


def test_a_sum_with_an_unpriced_part_is_a_lower_bound():
    (found,) = findings([plain(stop="length"), plain(at=10, stop="length", model=UNPRICED)])
    assert found.amount == "≥$0.018 spent"


def answer(events, period):
    (tree,) = Model(*events).view(LATER_S).trees
    return CasesQuestion(AlertSettings()).answer(tree, period, T0 + LATER_S)


def test_a_gap_counts_in_the_period_in_which_it_was_paid_for():
    events = [turn(0, 60_000, 0), turn(1500, 60_000, 0)]
    assert answer(events, Period(end=T0 + 1000)).cases == []
    later = answer(events, Period(start=T0 + 1000))
    assert [case.kind for case in later.cases] == ["idle_gap"]


def test_an_answer_survives_the_history_and_holds_no_argument_of_a_tool():
    events = [Agent(id="w", project="shop"), *rounds(6, summary="rm -r secret")]
    events.append(plain(at=90, output=10_000, reasoning=8000, stop="length"))
    original = answer(events, ALL_TIME)
    stored = msgspec.msgpack.encode(original)
    assert b"secret" not in stored
    assert msgspec.msgpack.decode(stored, type=TreeCases) == original
    assert answer(events, Period(T0 - 1, T0 + 1000)) == original
