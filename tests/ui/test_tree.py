from random import Random

import pytest
from textual import events

from scripts.screenshot import demo_app
from tests.support.events import call, fan_out, settle, write
from tests.support.screen import app_for, driven
from treetop.api import Agent


@pytest.fixture
def demo():
    with driven(demo_app()) as screen:
        yield screen


def labels(screen):
    return [line[3:15] for line in screen.lines()[2:5]]


def test_a_root_and_twenty_workers_fit_at_80x24_with_all_five_figures(demo):
    lines = demo.lines()
    assert lines[1].split() == ["AGENT", "NOW", "P95", "TOK/MIN", "COST", "THINK", "HIT", "CAP"]
    assert "migrate billing" in lines[2]
    assert "document api" in lines[22]
    assert "sort" in lines[23]
    assert not demo.app.screen.query_one("LineList").show_vertical_scrollbar


def test_arrows_vim_keys_and_the_mouse_move_alike(demo):
    assert "write schema" in demo.press("down", "j").selected()
    assert "parse invoices" in demo.press("k").selected()
    assert "document api" in demo.press("G").selected()
    assert "dump tables" in demo.click(10, 5).selected()


def test_a_double_click_opens_the_agent(demo):
    demo.click(10, 3, times=2)
    assert demo.app.screen is not demo.app.tree_screen
    assert demo.app.selected.label == "parse invoices"


def test_folding_by_key_and_by_click(demo):
    assert "+20" in demo.press("space").selected()
    assert "parse invoices" not in demo.text()
    assert "parse invoices" in demo.click(1, 2).text()
    assert "migrate billing" in demo.press("down", "left").selected()
    assert "+20" in demo.press("z").selected()
    assert "+20" not in demo.press("right").selected()


def test_sorting_by_letter_by_list_and_by_title(demo):
    assert "audit currency" in demo.press("s", "c").lines()[3]
    assert "audit currency" in demo.press("S").lines()[22]
    assert "dump tables" in demo.click(77, 1).lines()[3]
    assert "parse invoices" in demo.press("s", "u").lines()[3]
    assert "AGENT↑" in demo.press("s", "j", "enter").lines()[1]
    assert "AGENT↑" in demo.press("s", "escape").lines()[1]


def test_every_column_can_be_sorted_by_and_its_title_stays_whole(demo):
    async def sort_by(key):
        demo.app.tree_screen.sort_by(key)

    for key, column in demo.app.state.columns.items():
        demo.run(sort_by(key))
        assert column.title.strip() in demo.settle().lines()[1]


def test_a_filter_keeps_the_ancestors_until_it_is_cleared(demo):
    demo.press("/", *"port ", "down")
    assert labels(demo) == ["migrate bill", "port refunds", "port coupons"]
    assert "port refunds" in demo.selected()
    assert "port coupons" in demo.press("enter", "j").selected()
    assert "3 rows" in demo.text()
    assert "parse invoices" in demo.press("escape").text()
    assert "port coupons" in demo.selected()


def test_a_filter_can_be_pasted_and_may_hold_a_slash(demo):
    async def paste():
        demo.app.post_message(events.Paste("[b]port"))

    demo.press("/").run(paste())
    assert "No agent matches '[b]port/s'." in demo.settle().press("/", "s").text()


def test_a_paste_may_start_with_a_line_break_and_hold_a_tab(demo):
    demo.press("/").call(lambda: demo.app.post_message(events.Paste("\nport\trefunds\n")))
    assert "/ port refunds" in demo.text()
    assert "2 rows" in demo.text()


def test_keys_that_arrive_together_reach_the_filter(demo):
    async def type_at_once():
        demo.app.post_message(events.Key("slash", "/"))
        for letter in "port":
            demo.app.post_message(events.Key(letter, letter))

    demo.run(type_at_once())
    assert "port refunds" in labels(demo.settle())
    assert "paused" not in demo.text()


def test_a_parents_row_switches_to_its_own_share(demo):
    assert "$0.072" not in demo.selected()
    assert "$0.072" in demo.press("o").selected()
    assert "own share" in demo.lines()[1]


def test_n_goes_through_the_alerting_agents_even_if_folded_or_filtered_away(demo):
    assert "write schema" in demo.press("space", "n").selected()
    assert "dump tables" in demo.press("n").selected()
    assert "write schema" in demo.press("/", *"port", "enter", "n").selected()
    assert "parse invoices" in demo.text()


def test_the_selected_agents_alert_is_shown_whole_above_the_hints(demo):
    demo.press("n")
    message = demo.app.state.open_alerts[0].message
    assert message in " ".join(demo.text().split())
    assert "sort" in demo.lines()[-1]
    lines = demo.press("G").lines()
    assert "migrate billing" in lines[2]
    assert "document api" in lines[22]
    assert not demo.app.screen.query_one("LineList").show_vertical_scrollbar


def test_pause_holds_the_screen_and_loses_nothing(log):
    with driven(app_for(write(log, call("first")))) as screen:

        async def tick():
            screen.app.tick()

        screen.press("p")
        write(log, call("second"))
        settle(screen.app.state.monitor)
        screen.run(tick())
        assert "second" not in screen.settle().text()
        screen.press("p").run(tick())
        assert "second" in screen.settle().text()


def test_keys_and_columns_come_from_the_config_file(configure, log):
    configure('columns = ["calls", "cost"]\n[keys]\ndown = "n"')
    with driven(app_for(write(log, *fan_out(2)))) as screen:
        assert screen.lines()[1].split() == ["AGENT", "CALLS", "COST"]
        assert "w1" in screen.press("j", "n").selected()


def test_larger_terminals_get_panes_and_keep_every_row():
    with driven(demo_app(), (120, 35)) as screen:
        text = screen.settle().text()
        for words in ("burn", "cost by cause", "nearest the cap", "document api"):
            assert words in text
    with driven(demo_app(), (200, 50)) as screen:
        text = screen.press("down").text()
        for words in ("3 open", "─ parse invoices · ", "document api"):
            assert words in text


def test_a_terminal_that_is_too_small_says_so_and_recovers(demo):
    demo.run(demo.pilot.resize_terminal(30, 8))
    assert "needs more room" in demo.settle().text()
    demo.run(demo.pilot.resize_terminal(80, 24))
    assert "parse invoices" in demo.settle().press("down").selected()


def test_with_no_agents_the_hints_lead_to_the_sources(tmp_path):
    with driven(app_for(tmp_path)) as screen:
        hints = screen.settle().lines()[-1]
        assert "sources" in hints
        assert "sort" not in hints


def test_workers_with_the_same_long_name_can_be_told_apart(log):
    workers = [Agent(id=f"w{n}", label=f"gemini-3.5-flash-lite #{n}") for n in range(1, 6)]
    with driven(app_for(write(log, *fan_out(5), *workers))) as screen:
        for number, line in enumerate(screen.lines()[3:8], start=1):
            assert f"…#{number} " in line


def test_any_of_the_trees_keys_at_any_size_leave_an_agent_selected(log):
    random = Random(1)
    wide_label = Agent(id="w1", label="請求書を解析する 한국어 [b]é[/]" * 3)
    write(log, *fan_out(30), wide_label, call("w1", stop="length"))
    keys = ("down", "up", "left", "right", "space", "z", "G", "g", "S", "o", "n", "pagedown")
    sizes = ((1, 1), (40, 10), (200, 50), (39, 60), (130, 12), (60, 45), (120, 30))
    with driven(app_for(log)) as screen:
        for size in sizes:
            screen.run(screen.pilot.resize_terminal(*size))
            screen.settle().press(*random.sample(keys, 4))
        assert screen.settle().selected()
