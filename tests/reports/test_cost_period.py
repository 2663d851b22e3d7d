from tests.support.events import T0, Model, call
from treetop.reports.lines import local_time
from treetop.reports.summary import cost_period

HOUR = 3600.0
DAY = 24 * HOUR


def test_a_cost_from_today_is_dated_from_its_start():
    view = Model(call()).view()
    assert cost_period(view, T0 + 100, 6 * HOUR) == f"since {local_time(T0, '%H:%M')}"


def test_a_tree_that_is_older_than_the_window_gives_its_whole_length():
    view = Model(call(at=-3 * DAY), call()).view()
    assert cost_period(view, T0 + 100, 6 * HOUR).startswith("over 3d")


def test_a_job_of_an_earlier_day_gives_its_length():
    view = Model(call(took=40.0)).view()
    assert cost_period(view, T0 + 9 * DAY, None).startswith("over 40")
