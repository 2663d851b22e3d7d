"""`treetop report`: groups, the split of the cost, and rewards."""

import csv
import io

import msgspec
import pytest

from tests.support.cli import as_json, pick, run, snapshot
from tests.support.events import LITE, SPARK, T0, call, fan_out, write
from tests.support.truth import recording
from treetop.api import Agent, Tool, format_usd
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.engine.survey import survey_of_view
from treetop.reports.group_board import GroupBoard
from treetop.reports.group_question import GroupQuestion
from treetop.reports.groupings import KEYS
from treetop.reports.groups import Report
from treetop.reports.lines import plain

# An agent with several tags counts under each, so groups by tag need not add up.
DISJOINT_GROUPINGS = [key for key in KEYS if key != "tag"]


def calls_by_group(log, by):
    groups = as_json("report", log, "--by", by)["groups"]
    return {group["key"]: group["calls"] for group in groups}


def csv_rows(*arguments):
    text = run("report", *arguments, "--csv").stdout
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize("by", [*DISJOINT_GROUPINGS, "model,effort", "day,tool,project"])
def test_the_groups_add_up_to_the_snapshot(by):
    logs = [recording("codex/fanout"), recording("claude-code/fanout")]
    totals = snapshot(*logs)["totals"]
    groups = as_json("report", *logs, "--by", by)["groups"]
    for name in ("calls", "tool_calls", "input", "output", "cost_usd"):
        assert sum(group[name] for group in groups) == pytest.approx(totals[name])


def test_the_screen_marks_a_group_whose_logs_were_deleted(log):
    write(log, call("gone", cost_usd=2.0), call("kept", cost_usd=1.0))
    view = Runtime(Config()).monitor([log]).read_once()
    (gone,) = (tree.id for tree in view.trees if tree.label == "gone")
    view = msgspec.structs.replace(view, deleted_trees=frozenset([gone]))
    question = GroupQuestion(["label"], with_agents=True)
    board = GroupBoard(Report(question, survey_of_view(view, question).trees), view.trees)
    assert [plain(board.name(row)) for row in range(3)] == ["total", "*gone", "kept"]
    assert "* Includes 1 tree ($2.00) with deleted logs" in board.notes[0]


def test_the_released_columns_of_the_csv_keep_their_places():
    released = """
        model models calls tool_calls input cache_read cache_write output reasoning peak_output
        truncated cost_usd reasoning_cost_usd cache_hit latency_p50_s latency_p95_s exact searches
        failed_attempts unpriced_calls calls_without_final_usage first_token_p50_s tokens_per_s
        model_s tool_s cache_saved_usd requested_models cost_fresh_input_usd cost_cache_read_usd
        cost_cache_write_usd cost_reasoning_usd cost_answer_usd cost_search_usd cost_unsplit_usd
    """.split()  # noqa: SIM905
    columns = list(csv_rows(recording("codex/fanout"))[0])
    assert columns[: len(released)] == released


def test_a_parent_is_an_orchestrator_and_its_children_are_workers(log):
    write(log, *fan_out(3), call("root"))
    assert calls_by_group(log, "role") == {"orchestrator": 1, "worker": 3}


def test_groups_by_several_keys_come_dearest_first(log):
    write(log, *fan_out(3, effort="low"), call("root", model=SPARK, effort="high"))
    assert list(calls_by_group(log, "model,effort")) == [f"{SPARK},high", f"{LITE},low"]


def test_an_agent_with_two_tags_counts_under_each_and_once_in_the_total(log):
    write(log, Agent(id="w", tags=("a", "b")), call())
    assert calls_by_group(log, "tag") == {"a": 1, "b": 1}
    assert as_json("report", log, "--by", "tag")["totals"]["calls"] == 1


def test_a_worker_counts_under_its_parents_project_and_its_own_branch(log):
    root = Agent(id="root", cwd="/srv/shop", branch="main")
    worker = Agent(id="w", parent="root", branch="fix")
    write(log, root, worker, call("root"), call("w"), call("w"), call("elsewhere"))
    assert calls_by_group(log, "project") == {"shop": 3, "(none)": 1}
    assert calls_by_group(log, "branch") == {"fix": 2, "main": 1, "(none)": 1}


def tool(name, at, **fields):
    times = {"started": T0 + at, "ended": T0 + at + 1} | fields
    return Tool(id=f"{name}{at}", agent="w", name=name, **times)


def by_tool(log):
    groups = as_json("report", log, "--by", "tool")["groups"]
    return {g["key"]: pick(g, "tool_calls", "failed_tool_calls", "cost_usd") for g in groups}


def test_a_call_counts_once_under_the_tool_that_it_asked_for(log):
    write(
        log,
        *[call(at=0, cost_usd=1), tool("bash", 2), tool("bash", 3, failed=True)],
        *[call(at=10, cost_usd=2), tool("bash", 12), tool("read", 13)],
        call(at=20, cost_usd=4),
    )
    assert by_tool(log) == {
        "bash": (3, 1, 1),
        "read": (1, 0, 0),
        "(several)": (0, 0, 2),
        "(none)": (0, 0, 4),
    }
    lines = run("report", log, "--by", "tool").stdout.splitlines()
    (read,) = (line for line in lines if line.startswith("read"))
    assert "$" not in read


@pytest.mark.parametrize("times", [{}, {"started": None, "ended": T0 + 2}])
def test_a_tool_at_the_moment_between_two_calls_belongs_to_the_first(log, times):
    write(log, call(at=0, cost_usd=1), tool("read", 2, **times), call(at=2, cost_usd=2))
    assert by_tool(log) == {"read": (1, 0, 1), "(none)": (0, 0, 2)}


def test_one_sum_for_many_responses_goes_to_no_single_tool(log):
    write(log, call(at=0, took=20, cost_usd=1, responses=3), tool("read", 2))
    assert by_tool(log) == {"read": (1, 0, 0), "(several)": (0, 0, 1)}


def test_a_model_that_answered_in_place_of_another_is_named(log):
    write(log, call(requested_model=SPARK))
    assert f"Requested {SPARK}, served {LITE}: 1 call." in run("report", log).stdout


def test_the_cost_is_split_by_cause(log):
    response = call(
        model="claude-sonnet-4-6",
        input=100_000,
        cache_read=60_000,
        cache_write=30_000,
        output=3000,
        reasoning=1000,
        searches=2,
    )
    totals = as_json("report", write(log, response))["totals"]
    assert totals["cost_split_usd"] == pytest.approx(
        {
            "fresh_input": 0.03,
            "cache_read": 0.018,
            "cache_write": 0.1125,
            "reasoning": 0.015,
            "answer": 0.03,
            "search": 0.02,
            "unsplit": 0,
            "request": 0,
        }
    )
    cost_without_cache = 0.27
    assert totals["cache_saved_usd"] == pytest.approx(cost_without_cache - 0.018 - 0.1125)


def test_request_fees_are_shown_apart_from_search_fees(log, configure):
    configure("[prices.acme]\ninput = 1\noutput = 1\nsearch = 10\nrequest = 5\n")
    write(log, call(model="acme", searches=2))

    split = as_json("report", log)["totals"]["cost_split_usd"]
    assert pick(split, "search", "request") == (0.02, 0.005)

    (row,) = csv_rows(log)
    assert pick(row, "cost_search_usd", "cost_request_usd") == ("0.02", "0.005")

    cost_table = run("report", log, "--wide").stdout.split("\n\n")[1]
    titles, _, total = cost_table.splitlines()
    assert titles.split()[-2:] == ["SEARCH", "REQUEST"]
    assert total.split()[-2:] == ["$0.020", "$0.0050"]


def test_fees_that_nobody_paid_get_no_column(log):
    text = run("report", write(log, call()), "--wide").stdout
    assert "FRESH" in text
    assert "SEARCH" not in text
    assert "REQUEST" not in text


def test_csv_has_plain_decimals_and_leaves_unknowns_empty(log):
    (row,) = csv_rows(write(log, call(input=10, output=1)))
    assert row["cost_usd"] == "0.0000055"
    assert row["reasoning"] == ""


@pytest.mark.parametrize(
    ("usd", "text"), [(0.0007, "$0.0007"), (0.011, "$0.011"), (1.27, "$1.27"), (1e-6, "<$0.001")]
)
def test_fractions_of_a_cent_stay_legible(usd, text):
    assert format_usd(usd) == text


def test_rewards_give_the_success_rate_and_the_cost_of_a_success():
    totals = as_json("report", recording("verifiers/eval"), "--optimal-tools", 2)["totals"]
    assert pick(totals, "successes", "rollouts") == (5, 9)
    assert totals["cost_per_success_usd"] == pytest.approx(totals["cost_usd"] / 5)
    assert totals["tool_calls_over_optimal"] == pytest.approx(23 / 9 / 2)


def test_without_a_success_its_cost_is_unknown():
    totals = as_json("report", recording("verifiers/eval"), "--success-at", 99)["totals"]
    assert totals["cost_per_success_usd"] is None


@pytest.mark.parametrize(
    ("flags", "is_shown"),
    [
        ("--by model", True),
        ("--by day", False),
        ("--by day --wide", True),
        ("--by day --optimal-tools 2", True),
    ],
)
def test_a_report_by_date_leaves_rewards_out_unless_they_are_asked_for(flags, is_shown):
    text = run("report", recording("verifiers/eval"), *flags.split()).stdout
    assert ("$/SUCCESS" in text) == is_shown
    assert ("and the rewards" in text) != is_shown
