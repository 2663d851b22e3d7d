"""Sums, marks, caps and activities."""

import pytest
from msgspec import structs

from tests.support.events import LITE, SPARK, T0, Model, call, fan_out, flying
from treetop.api import Agent, Figures, Rates, Tool, Usage, _figures_sum


@pytest.mark.parametrize(("model", "usd"), [(LITE, 0.225), (SPARK, 0.7525)])
def test_the_cost_of_twenty_workers(model, usd):
    assert Model(*fan_out(model=model)).totals().cost_usd == pytest.approx(usd)


def test_the_cost_of_their_reasoning():
    totals = Model(*fan_out(output=3500, reasoning=2000)).totals()
    assert (totals.reasoning_cost_usd, totals.cost_usd) == pytest.approx((0.10, 0.325))


def test_latency_is_nearest_rank_and_without_tool_time():
    calls = [
        call(at=n * 100, took=n, first_token=T0 + n * 100 + 0.5, output=100 * n)
        for n in range(1, 21)
    ]
    tools = [Tool(id=name, agent="w", started=T0 + 1, ended=T0 + 31) for name in "ab"]
    totals = Model(*calls, *tools).totals()
    assert (totals.latency_p50_s, totals.latency_p95_s, totals.first_token_p50_s) == (10, 19, 0.5)
    assert (totals.tokens_per_s, totals.model_s, totals.tool_s) == (100, 210, 30)


def test_a_percentile_is_rounded_up_to_a_whole_rank():
    totals = Model(*(call(at=10 * n, took=n) for n in (1, 2, 3))).totals()
    assert (totals.latency_p50_s, totals.latency_p95_s) == (2, 3)


def test_burn_spreads_a_call_over_its_duration():
    agent = Model(call(took=120, input=10_000, output=2000)).agent("w", 120)
    assert [agent.burn(T0 + after).tokens_per_min for after in (120, 150, 181)] == [6000, 3000, 0]
    assert agent.burn(T0 + 120).usd_per_hour == pytest.approx(0.008 / 2 * 60)


def test_a_sum_that_lacks_some_counts_is_a_lower_bound():
    totals = Model(call("a", reasoning=500, cache_read=20_000), call("b")).totals()
    assert (totals.reasoning, totals.mark("reasoning"), totals.cache_hit, totals.exact) == (
        500,
        "≥",
        0.8,
        False,
    )


def test_an_agent_that_spends_out_of_sight_is_unknown():
    model = Model(Agent(id="w", parent="root", partial=True))
    assert (model.totals().input, model.totals().cost_usd) == (None, None)
    assert (model.add(call("root")).totals().input, model.totals().mark("input")) == (25_000, "≥")


def test_a_projection_never_enters_the_totals():
    model = Model(call(), flying(at=5))
    assert model.agent("w", 105).flights[0].progress(T0 + 105).tokens == pytest.approx(34_360)
    assert (model.totals().output, model.totals().exact) == (1500, True)


def test_the_users_price_outranks_the_logs_which_outranks_the_catalogue():
    logged = call(cost_usd=1.0, reasoning=1500)
    assert Model(logged).totals().cost_usd == pytest.approx(1)
    assert Model(logged).totals().reasoning_cost_usd == pytest.approx(1 / 3)
    assert Model(
        logged, prices={"gemini-*": Rates(input=2, output=0)}
    ).totals().cost_usd == pytest.approx(0.05)


def test_the_nearest_earlier_version_stands_in_and_is_marked():
    model = Model(call(model="muse-spark-1.9"))
    assert (model.agent("w").calls[0].terms.price.model, model.totals().mark("cost_usd")) == (
        "muse-spark-1.3",
        "~",
    )


@pytest.mark.parametrize(
    ("calls", "settings", "cap"),
    [
        ([call(cap=9000)], {"cap": 20_000}, (9000, "request")),
        ([call(cap=90_000)], {"cap": 20_000}, (20_000, "user")),
        ([call()], {"cap": 20_000, "caps": {LITE: 5000}}, (5000, "user")),
        ([call(default_cap=32_000), call("x", output=8000, stop="length")], {}, (8000, "learned")),
        ([call(), call("x", output=8000, stop="length", cap=8000)], {}, (65_536, "table")),
        ([call(), call("x", output=0, stop="length")], {}, (65_536, "table")),
        ([call(), call("x", output=8000, stop="length", responses=3)], {}, (65_536, "table")),
        ([call(default_cap=32_000)], {}, (32_000, "program")),
        ([call(default_cap=32_000), call("x", output=40_000)], {}, (65_536, "table")),
        ([call(model="unheard-of")], {}, (65_536, "assumed")),
        ([call(model="unheard-of", output=70_000)], {}, None),
    ],
)
def test_which_cap_holds(calls, settings, cap):
    chosen = Model(Agent(id="x", parent="w"), *calls, **settings).agent("w").calls[0].terms.cap
    assert (chosen and (chosen.tokens, chosen.source)) == cap


def test_a_cap_is_learned_for_its_own_tree_only():
    assert (
        Model(call(), call("stranger", output=8000, stop="length"))
        .agent("w")
        .calls[0]
        .terms.cap.tokens
        == 65_536
    )


@pytest.mark.parametrize(
    ("events", "after_s", "doing"),
    [
        ([flying()], 30, "model"),
        ([flying()], 400, "silent"),
        ([call(), Tool(id="t", agent="w", name="bash", started=T0 + 2)], 30, "tool"),
        ([call(), Tool(id="t", agent="w", name="bash", started=T0 + 2)], 700, "silent"),
        ([Agent(id="kid", parent="w"), flying("kid")], 30, "waiting"),
        ([Agent(id="w", state="waiting")], 7000, "idle"),
        ([Agent(id="w", state="done", at=T0), flying(at=5)], 30, "model"),
        ([flying(), Agent(id="w", state="failed", at=T0 + 5)], 30, "failed"),
    ],
)
def test_what_an_agent_is_doing(events, after_s, doing):
    assert (
        Model(Agent(id="w", state="running", at=T0), *events).agent("w", after_s).activity.doing
        == doing
    )


def test_counts_that_break_the_rules_are_refused_or_fitted():
    with pytest.raises(ValueError, match="must include"):
        Usage(input=10, cache_read=90)
    fitted = Usage.fitted(input=10, cache_read=90, output=5, reasoning=6)
    assert fitted == Usage(input=100, cache_read=90, output=5, reasoning=5)


@pytest.mark.parametrize(
    ("output", "truncated"), [(9989, False), (9991, True), (10_009, True), (10_011, False)]
)
def test_without_a_stop_reason_a_response_within_a_thousandth_of_its_cap_was_cut(output, truncated):
    (seen,) = Model(call(output=output, cap=10_000, stop=None)).agent("w").calls
    assert seen.truncated == truncated


def test_tools_that_partly_overlap_count_the_shared_time_once():
    spans = [(0, 10), (2, 4), (5, 15), (20, 21)]
    tools = [
        Tool(id=f"t{start}", agent="w", started=T0 + start, ended=T0 + end) for start, end in spans
    ]
    assert Model(*tools).totals().tool_s == 16


@pytest.mark.parametrize(
    ("fields", "mark"),
    [
        ({}, ""),
        ({"basis": "reported"}, ""),
        ({"basis": "estimated"}, "~"),
        ({"basis": "lower_bound"}, "≥"),
        ({"responses": 3}, "~"),
        ({"usage": None, "cost_usd": 0.5}, ""),
        ({"input": None}, "≥"),
    ],
)
def test_one_call_has_the_figures_and_the_mark_of_an_agent_that_made_only_it(fields, mark):
    agent = Model(call(**fields)).agent("w")
    assert agent.calls[0].figures == agent.own
    assert agent.calls[0].figures.mark("cost_usd") == mark


def test_each_field_of_the_figures_is_summed_in_exactly_one_way():
    groups = (
        _figures_sum.COUNTS_IF_KNOWN,
        _figures_sum.DOLLARS_IF_KNOWN,
        _figures_sum.COUNTS,
        _figures_sum.SECONDS,
        _figures_sum.PEAKS,
        _figures_sum.SAMPLES,
        _figures_sum.SETS,
        _figures_sum.COST,
    )
    assert sorted(name for group in groups for name in group) == sorted(Figures.__struct_fields__)


def test_a_sum_over_agents_equals_the_sum_over_their_calls_in_every_field():
    counts = {"cache_read": 9, "cache_write": 8, "reasoning": 7, "searches": 1}
    events = [
        call("a", first_token=T0 + 1, stop="length", retries=1, basis="estimated", **counts),
        call("b", model="unheard-of", basis="lower_bound", took=3),
        call("c", usage=None, responses=0, took=4),
        call("b", responses=None),
        Tool(id="t", agent="a", started=T0 + 2, ended=T0 + 3),
    ]
    agents = list(Model(*events).view().walk())
    calls = [each for agent in agents for each in agent.calls]
    tools = [each for agent in agents for each in agent.tools]
    total = Figures.sum(agent.own for agent in agents)
    # Only the sum over agents keeps a count of calls, as a lower bound, beside one that is unknown.
    assert total == structs.replace(Figures.of_calls(calls, tools), calls=2)
    assert all(getattr(total, name) != getattr(Figures(), name) for name in total.__struct_fields__)
