"""What is shown of one agent: its calls, its use of the cap and its cost by cause."""

import pytest

from tests.support.events import T0, Model, call, flying
from treetop.api import AlertSettings, Cost, Figures, Usage
from treetop.reports.call_list import call_line
from treetop.reports.cap_use import cap_use
from treetop.reports.costs import COST_PARTS, cost_lines
from treetop.reports.lines import plain

NOW = T0 + 100


def line_of(event, **settings):
    agent = Model(event).agent("w")
    return call_line(agent.calls[0], agent, NOW, AlertSettings(**settings))


@pytest.mark.parametrize(
    ("fields", "cost"),
    [
        ({}, "$0.011"),
        ({"basis": "reported"}, "$0.011"),
        ({"basis": "estimated"}, "~$0.011"),
        ({"basis": "lower_bound"}, "≥$0.011"),
        ({"responses": 3}, "~$0.011"),
        ({"output": None}, "≥$0.0075"),
    ],
)
def test_a_calls_cost_has_the_mark_that_it_gives_the_total(fields, cost):
    assert cost in plain(line_of(call(**fields))).split()


def test_a_failed_attempt_shows_no_figures_that_it_did_not_report():
    line = line_of(call(stop="error", error="429", usage=None))
    assert plain(line).split()[2:9] == ["–", "–", "–", "–", "–", "–", "429"]


@pytest.mark.parametrize(
    ("output", "near_cap", "span"),
    [(6000, 0.5, ("60%", "warning")), (8500, 0.9, ("85%", ""))],
)
def test_a_calls_share_of_the_cap_is_coloured_by_the_near_cap_setting(output, near_cap, span):
    assert span in line_of(call(output=output, cap=10_000), near_cap=near_cap)


@pytest.mark.parametrize(
    ("basis", "mark"), [("reported", ""), ("estimated", "~"), ("lower_bound", "≥")]
)
def test_the_use_of_the_cap_has_the_mark_of_the_output(basis, mark):
    agent = Model(call(output=5000, cap=10_000, basis=basis)).agent("w")
    assert cap_use(agent, NOW) == (0.5, mark)


def test_a_call_in_flight_does_not_mark_a_larger_finished_one():
    in_flight = flying(at=99, requested_model="unlisted", usage=Usage(output=10), basis="estimated")
    agent = Model(call(output=5000, cap=10_000), in_flight).agent("w")
    assert cap_use(agent, NOW) == (0.5, "")


def test_every_part_of_a_cost_is_shown():
    parts = set(Cost.__struct_fields__) - {"saved"}
    assert {part.key for part in COST_PARTS} == parts


def test_request_fees_have_a_line_of_their_own():
    figures = Figures(cost_usd=4.0, cost=Cost(search=1.0, request=3.0))
    *_, search, request = [plain(line) for line in cost_lines(figures, width=40)]
    assert search.startswith("search fees")
    assert request.startswith("request fees")
    assert request.endswith("$3.00  75%")
