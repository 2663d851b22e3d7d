"""The report and compare screens."""

import threading

from tests.support.events import LITE, SPARK, T0, call, fan_out, settle, write
from tests.support.screen import app_for, driven
from treetop.api import Agent
from treetop.reports.lines import local_time
from treetop.ui.screens import report


def line_with(screen, text):
    return next(line for line in screen.lines() if text in line)


def wait_for_figures(screen):
    screen.run(screen.app.workers.wait_for_complete())
    return screen.settle()


def test_the_report_names_its_period_and_shows_each_groups_share(log):
    write(log, call("a", cost_usd=3.0), call("b", at=3600, model=SPARK, cost_usd=1.0))
    with driven(app_for(log), (120, 35)) as screen:
        screen.press("r")
        assert f"{local_time(T0, '%d %b %H:%M')} to " in line_with(screen, "by model")
        assert "$3.00    75%" in line_with(screen, LITE)
        assert "$1.00    25%" in line_with(screen, SPARK)


def test_the_grouping_changes_by_key_and_by_mouse(log):
    with driven(app_for(write(log, *fan_out(2)))) as screen:
        assert "by provider" in screen.press("r", "right").text()
        assert "by model,effort" in screen.press("h", "left").text()
        assert "by month" in screen.click(screen.lines()[1].index("month"), 1).text()


def test_the_details_stay_on_the_selected_group_when_the_order_changes(log):
    write(log, call("first", cost_usd=3.0), call("second", model=SPARK, cost_usd=1.0))
    with driven(app_for(log), (120, 35)) as screen:
        screen.press("r", "down", "down")
        assert "first  " not in screen.text()
        write(log, call("third", model=SPARK, cost_usd=9.0))
        settle(screen.app.state.monitor)
        screen.app.state.pull()
        screen.press("+", "-")
        assert SPARK in screen.selected()
        assert "90%" in line_with(screen, "third")


def test_what_if_with_both_pickers_more_output_and_reset(log):
    with driven(app_for(write(log, *fan_out()))) as screen:
        assert "$0.7525" in screen.press("w", "enter", *SPARK, "enter").text()
        assert "$0.9055" in screen.press(*"+" * 12).text()
        assert "What if" not in screen.press("w", *"reset", "enter").text()


def test_a_large_report_is_added_up_once_and_in_another_thread(log, monkeypatch):
    threads = []
    make_board = report._make_board

    def recording(*arguments):
        threads.append(threading.current_thread())
        return make_board(*arguments)

    monkeypatch.setattr(report, "_make_board", recording)
    with driven(app_for(write(log, *fan_out(200))), (120, 35)) as screen:
        wait_for_figures(screen.press("r")).press("down", "up", "down")
        assert " 200 " in screen.selected()
    assert len(threads) == 1
    assert threads[0] is not threading.main_thread()


def test_a_report_of_nothing_shows_no_cost(log):
    with driven(app_for(write(log, Agent(id="idle", at=T0)))) as screen:
        assert "total" in screen.press("r").selected()
        assert "%" not in screen.selected()


def test_compare_measures_the_other_trees_against_the_selected_one(log):
    write(log, call("a", cost_usd=2.0), call("b", at=10, cost_usd=4.0))
    with driven(app_for(log)) as screen:
        screen.app.tree_screen.reveal("b")
        screen.settle().press("c")
        assert line_with(screen, "$2.00").endswith("$2.00   -50%")


def test_compare_says_when_there_is_only_one_tree(log):
    with driven(app_for(write(log, call()))) as screen:
        assert "only one tree" in screen.press("c").text()
