from tests.support.events import SPARK, T0, Model, call, fan_out
from treetop.api import Agent, AlertSettings
from treetop.reports.burn_cache import BurnCache
from treetop.reports.columns import COLUMNS
from treetop.reports.outliers import Outliers, Rank
from treetop.reports.rows import RenderContext, flatten


def outliers(*events):
    """The ranks of each agent that has any, by its label."""
    finder = Outliers(RenderContext(BurnCache(T0 + 100), AlertSettings()))
    rows = flatten(Model(*events).view().trees)
    ranks = {row.agent.label: finder.ranks(row, COLUMNS) for row in rows}
    return {label: found for label, found in ranks.items() if found}


def test_the_worker_that_spends_far_more_is_the_only_one_marked():
    found = outliers(*fan_out(calls=4, odd={"input": 650_000, "output": 39_000}))
    assert list(found) == ["w1"]
    assert set(found["w1"]) == {"cost", "burn", "rate", "input", "output"}


def test_a_slow_worker_a_cold_cache_and_another_model_are_marked():
    assert {"p50", "p95"} <= set(outliers(*fan_out(calls=4, odd={"took": 12.0}))["w1"])
    cold = fan_out(calls=4, cache_read=22_000, odd={"cache_read": 0})
    assert "hit" in outliers(*cold)["w1"]
    assert "model" in outliers(*fan_out(odd={"model": SPARK}))["w1"]


def test_an_outlier_that_another_dwarfs_ranks_lower():
    found = outliers(*fan_out(odd={"input": 900_000}), call("w2", input=200_000))
    assert found["w1"]["input"] is Rank.LEADING
    assert found["w2"]["input"] is Rank.LESSER


def test_siblings_that_simply_vary_are_not_marked():
    more_work = [call(f"w{n}", input=n * n * 10_000) for n in range(1, 21)]
    assert outliers(*fan_out(), *more_work) == {}


def test_small_figures_and_small_families_are_not_marked():
    assert outliers(*fan_out(input=100, output=10, odd={"input": 2600, "output": 260})) == {}
    assert outliers(*fan_out(3, odd={"input": 900_000})) == {}


def test_roots_are_not_compared_and_neither_is_a_parent_with_leaves():
    assert outliers(*(call(f"s{n}") for n in range(9)), call("big", input=900_000)) == {}
    team = [Agent(id=f"t{n}", parent="w1", at=T0) for n in range(9)]
    assert outliers(*fan_out(), *team, *(call(agent.id) for agent in team)) == {}
