from random import Random

import pytest

from scripts.screenshot import demo_app
from tests.support.events import append, call, fan_out, settle, write
from tests.support.screen import Screen, app_for
from tests.support.truth import RECORDINGS
from treetop.api import Agent, UserError
from treetop.reports.lines import width_of
from treetop.ui.keys import ACTIONS


@pytest.fixture
def demo():
    return Screen(demo_app())


def test_a_root_and_twenty_workers_fit_at_80x24_with_all_five_figures(demo):
    lines = demo.lines()
    assert lines[1].split() == ["AGENT", "NOW", "P95", "TOK/MIN", "COST", "THINK", "HIT", "CAP"]
    assert "migrate billing" in lines[2]
    assert "document api" in lines[22]


def test_arrows_vim_keys_and_the_mouse_move_alike(demo):
    assert "write schema" in demo.press("down", "j").selected()
    assert "parse invoices" in demo.press("k").selected()
    assert "document api" in demo.press("G").selected()
    assert "dump tables" in demo.click(10, 5).selected()
    assert "65,536, learned from a truncation" in demo.click(10, 5, double=True).text()


def test_folding(demo):
    assert "+20" in demo.press("space").selected()
    assert "parse invoices" not in demo.text()
    assert "parse invoices" in demo.click(1, 2).text()


def test_sorting_by_key_and_by_title(demo):
    assert "audit currency" in demo.press("s", "c").lines()[3]
    assert "audit currency" in demo.press("S").lines()[22]
    assert "dump tables" in demo.click(77, 1).lines()[3]


def test_every_column_can_be_sorted_by(demo):
    for key, column in demo.session.columns.items():
        demo.stack._tree.sort_by(key)
        assert column.title.strip() in demo.lines()[1]


def test_a_filter_keeps_the_ancestors(demo):
    assert [line[3:15] for line in demo.press("/", *"port ", "enter").lines()[2:6]] == [
        "migrate bill",
        "port refunds",
        "port coupons",
        "",
    ]
    assert "parse invoices" in demo.press("escape").text()


def test_a_parents_row_switches_to_its_own_share(demo):
    assert "$0.072" not in demo.selected()
    assert "$0.072" in demo.press("o").selected()


def test_n_goes_through_the_alerting_agents_even_if_they_are_folded_away(demo):
    assert "write schema" in demo.press("space", "n").selected()
    assert "dump tables" in demo.press("n").selected()


def test_alerts_can_be_acknowledged_and_muted(demo):
    assert demo.lines()[0].endswith("▲3")
    assert demo.press("a", "x").lines()[0].endswith("▲2")
    assert "muted" in demo.press("down", "m").text()
    assert demo.lines()[0].endswith("▲1")


def test_pause_holds_the_screen_and_loses_nothing(log):
    screen = Screen(app_for(write(log, call("first")))).press("p")
    write(log, call("second"))
    settle(screen.session.monitor)
    screen.session.pull()
    assert "second" not in screen.text()
    screen.press("p").session.pull()
    assert "second" in screen.text()


def test_what_if_with_the_model_picker(log):
    screen = Screen(app_for(write(log, *fan_out()))).press("w", "enter", *"muse-spark-1.2", "enter")
    assert "$0.7525" in screen.text()
    assert "$0.9055" in screen.press(*"+" * 12).text()


def test_problems_are_listed_with_file_and_line(log):
    screen = Screen(app_for(append(write(log, call()), b"oops\n")), (200, 24))
    assert "1 problem" in screen.lines()[-1]
    assert f"{log}:3: skipped" in screen.press("!").text()


def test_keys_and_columns_come_from_the_config_file(configure, log):
    configure('columns = ["calls", "cost"]\n[keys]\ndown = "n"')
    screen = Screen(app_for(write(log, *fan_out(2))))
    assert screen.lines()[1].split() == ["AGENT", "CALLS", "COST"]
    assert "w1" in screen.press("j", "n").selected()
    configure('[keys]\ndwon = "n"')
    with pytest.raises(UserError, match="no action 'dwon'"):
        app_for(log)


@pytest.mark.parametrize("seed", range(4))
def test_any_keys_at_any_size_fill_the_screen_exactly(seed, log):
    random = Random(seed)
    write(log, Agent(id="w", label="請求書を解析する 한국어 [b]é[/]" * 3), call(stop="length"))
    screen = Screen(
        app_for(log, RECORDINGS / ("verifiers", "takt/cutoff", "muse-code", "codex")[seed])
    )
    keys = [action.keys.split(",")[0] for action in ACTIONS.values()]
    for _ in range(300):
        width, height = screen.size = random.choice(
            [(60, 15), (80, 24), (160, 48), (random.randint(1, 200), random.randint(1, 60))]
        )
        screen.press(random.choice(keys))
        if random.random() < 0.1:
            screen.click(random.randrange(width), random.randrange(height), random.random() < 0.5)
        assert [width_of(line) for line in screen.stack.draw(width, height)] == [width] * height
