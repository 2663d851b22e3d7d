"""How sums, breakdowns and calls on the side show in the reports and in the details."""

from types import SimpleNamespace

import pytest

from tests.support.cli import as_json, kinds, run, snapshot
from tests.support.truth import copy_of
from treetop.api import Call, CallView, Cap, Figures, PriceAndLimits, Rates, Tool, Usage
from treetop.reports import cells
from treetop.reports.agent_charts import _context_tokens
from treetop.reports.agent_facts import fact_lines, latest_model
from treetop.reports.call_list import call_notes
from treetop.reports.costs import cost_split
from treetop.reports.desk import session_name
from treetop.reports.tool_turns import calls_with_their_tools

RATES = Rates(input=2, output=10, cache_write=2.5)
USAGE = Usage(input=100, output=10)
REQUESTED_CAP = Cap(1000, "request")


def call(model="m", cap=REQUESTED_CAP, **fields):
    event = Call(**{"id": "a", "ended": 5, "usage": USAGE, **fields})
    return CallView(event, PriceAndLimits(model, cap, None, None, RATES, "cost_usd" in fields))


def breakdown(**fields):
    return call(usage=Usage(reasoning=300, cache_write=800), responses=0, breakdown_of=3, **fields)


def text(line):
    return "".join(words for words, _ in line)


def test_calls_beside_a_sum_of_unknown_size_are_a_lower_bound():
    root = Figures.of_calls([call(), call(), call(responses=None)])
    total = Figures.sum([root, Figures.of_calls([call()])])
    assert (root.calls, text(cells.calls(root))) == (None, "≥2")
    assert (total.calls, text(cells.calls(total))) == (3, "≥3")
    assert text(cells.calls(Figures.of_calls([call(responses=None)]))) == "–"


def test_a_breakdown_that_is_alone_in_its_part_still_adds_to_a_sum():
    calls = [call(usage=Usage(input=1000, output=500)), breakdown()]
    total = Figures.sum(Figures.of_calls([each]) for each in calls)
    assert total.reasoning == 300
    assert total.cost_usd == pytest.approx(Figures.of_calls(calls).cost_usd)


def test_a_breakdown_without_all_its_calls_makes_no_cost_negative():
    figures = Figures.of_calls([call(), breakdown()])
    amounts = [usd for usd in cost_split(figures).values() if usd is not None]
    assert min(amounts) == 0
    assert sum(amounts) == pytest.approx(figures.cost_usd)


@pytest.mark.parametrize(
    ("output", "stop", "peak"), [(20, "end", None), (950, "end", 950), (20, "length", 20)]
)
def test_a_side_total_is_the_peak_only_if_it_is_large_or_cut_off(output, stop, peak):
    side = call(usage=Usage(output=output), stop=stop, responses=1, context_tokens=0)
    assert Figures.of_calls([side]).peak_output == peak


@pytest.mark.parametrize("aside", [breakdown(ended=4), call(ended=4, context_tokens=0)])
def test_a_call_on_the_side_takes_no_tool(aside):
    asking = call(started=1)
    tool = Tool(id="t", started=5)
    agent = SimpleNamespace(calls=[aside, asking], tools=[tool])
    assert calls_with_their_tools(agent) == [(asking, [tool]), (aside, [])]


def test_calls_on_the_side_add_no_cap_or_price_line_and_do_not_name_the_model():
    title = call("small", Cap(65_536, "table"), context_tokens=0)
    rest = call(None, Cap(32_000, "program"), responses=None, cost_usd=0.1)
    agent = SimpleNamespace(calls=[rest, call(), title])
    lines = [text(line) for line in fact_lines(agent, Figures())]
    caps = [line for line in lines if line.startswith("cap")]
    assert caps == ["cap      1,000, the request's own limit"]
    assert not any("the cost in the log" in line for line in lines)
    assert latest_model(agent) == "m"


def test_an_untitled_root_names_its_project_once():
    place = SimpleNamespace(project="shop", cwd="/src/shop")
    root = SimpleNamespace(label="code: shop", parent=None, workplace=place)
    assert session_name(root) == "shop: code"


def test_a_call_on_the_side_says_so_and_stays_out_of_the_context_chart():
    title = call(context_tokens=0)
    assert list(map(text, call_notes(title))) == ["on the side"]
    assert (_context_tokens(title), _context_tokens(call())) == (0, 110)


def test_explain_marks_a_number_of_calls_that_is_a_lower_bound(tmp_path):
    logs = copy_of("opencode/version-2", tmp_path / "logs")
    assert "in ≥14 calls" in run("explain", logs).stdout


def test_spending_out_of_sight_marks_the_total_and_gets_no_empty_row(tmp_path):
    logs = copy_of("goose/lifecycle", tmp_path / "logs")
    report = as_json("report", logs)
    assert all(group["calls"] for group in report["groups"])
    assert not report["totals"]["exact"]


def test_a_silence_of_goose_is_not_called_a_stall(tmp_path):
    logs = copy_of("goose/lifecycle", tmp_path / "logs")
    assert kinds(snapshot(logs)) == ["failed", "open_tool", "open_tool"]
    assert "no news" in run("snapshot", logs).stdout


def test_a_mismatch_is_counted_among_the_calls_that_were_answered(tmp_path):
    logs = copy_of("pi/fanout", tmp_path / "logs")
    messages = [alert["message"] for alert in snapshot(logs)["alerts"]]
    assert any("in 1 of 2 calls" in message for message in messages)


def test_a_breakdown_survives_the_event_log(tmp_path):
    logs = copy_of("hermes/fanout", tmp_path / "logs")
    events = tmp_path / "events.jsonl"
    events.write_text(run("events", logs).stdout)
    totals = as_json("report", events)["totals"]
    assert totals["reasoning"] == 24_905
    assert totals == as_json("report", logs)["totals"]


def test_a_call_that_is_dated_too_early_takes_no_tool_from_the_one_that_asked():
    asking = call(started=1, ended=2, stop="tool")
    following = call(started=3, ended=9, stop="length")
    tools = [Tool(id="t", started=4), Tool(id="u", started=4.5)]
    agent = SimpleNamespace(calls=[asking, following], tools=tools)
    assert calls_with_their_tools(agent) == [(asking, tools), (following, [])]


@pytest.mark.parametrize(
    ("recording", "words"),
    [("cline/no-hub", "after ≥26k tokens"), ("hermes/nested-resume", "finish took 2 calls")],
)
def test_explain_marks_a_cut_of_unknown_size_and_counts_no_breakdown(tmp_path, recording, words):
    logs = copy_of(recording, tmp_path / "logs")
    assert words in " ".join(run("explain", logs).stdout.split())
