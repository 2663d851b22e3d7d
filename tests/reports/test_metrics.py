"""The counters for Prometheus, which must agree with the figures that treetop shows."""

from collections import Counter

import pytest

from tests.support.events import SPARK, T0, Model, call, flying
from treetop.api import Call, Usage
from treetop.reports.metrics import Metrics


def metrics_of(model):
    return Metrics(model.view, alert_kinds=[], since_s=None)


def scrape(metrics):
    """Return each metric's value, summed over its labels."""
    values = Counter()
    for family in metrics.collect():
        for sample in family.samples:
            values[sample.name] += sample.value
    return values


def test_a_call_with_a_cost_and_no_usage_is_counted():
    values = scrape(metrics_of(Model(call(usage=None, cost_usd=1.25))))
    assert values["treetop_cost_usd_total"] == 1.25
    assert values["treetop_calls_total"] == 1


def test_the_counters_equal_the_totals_as_calls_are_added():
    model = Model()
    metrics = metrics_of(model)
    calls = [
        call(reasoning=500, cache_read=100),
        call(model=SPARK, stop="length"),
        call(model="unlisted"),
        call(usage=None),
        call(usage=None, cost_usd=0.5),
        call(stop="error"),
        call(responses=4),
        call(usage=None, responses=0),
    ]
    for event in calls:
        totals = model.add(event).totals()
        expected = {
            "calls": totals.calls,
            "input_tokens": totals.input,
            "cache_read_tokens": totals.cache_read,
            "output_tokens": totals.output,
            "reasoning_tokens": totals.reasoning,
            "cost_usd": totals.cost_usd,
            "reasoning_cost_usd": totals.reasoning_cost_usd,
            "unpriced_calls": totals.unpriced,
            "truncated_responses": totals.truncated,
            "model_seconds": totals.model_s,
        }
        values = scrape(metrics)
        assert {name: values[f"treetop_{name}_total"] for name in expected} == pytest.approx(
            expected
        )


def test_a_sum_over_an_unknown_number_of_responses_counts_as_one():
    model = Model(call(), call(responses=3), call(responses=None))
    assert scrape(metrics_of(model))["treetop_calls_total"] == 5


def test_a_call_counts_once_it_has_finished_and_a_revision_replaces_it():
    model = Model(flying(id="c", usage=Usage(output=900), basis="estimated"))
    metrics = metrics_of(model)
    assert scrape(metrics)["treetop_output_tokens_total"] == 0

    model.add(Call(id="c", ended=T0 + 5, stop="end", usage=Usage(output=100)))
    assert scrape(metrics)["treetop_output_tokens_total"] == 100

    model.add(Call(id="c", usage=Usage(output=150)))
    assert scrape(metrics)["treetop_output_tokens_total"] == 150


def test_a_breakdown_that_grows_is_counted_once():
    model = Model(call(id="a"))
    metrics = metrics_of(model)
    for reasoning in (10, 30):
        usage = Usage(reasoning=reasoning)
        totals = model.add(call(id="b", usage=usage, responses=0, breakdown_of=1)).totals()
        values = scrape(metrics)
        assert values["treetop_reasoning_tokens_total"] == reasoning
        assert values["treetop_cost_usd_total"] == pytest.approx(totals.cost_usd)
        assert values["treetop_calls_total"] == 1
