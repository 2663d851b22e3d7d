"""The explain screen."""

import threading

import pytest

from tests.support.events import T0, call, fan_out, settle, write
from tests.support.screen import app_for, driven
from treetop.api import Agent
from treetop.ui import background
from treetop.ui.screens import explain


@pytest.fixture
def two_trees(log):
    """A fan-out in which w1 and w2 were cut off, and a later tree with one plain call."""
    write(log, *fan_out(6, cost_usd=1.0, odd={"cost_usd": 20.0, "stop": "length"}))
    write(log, call("w2", at=5, cost_usd=3.5, stop="length"))
    return write(log, Agent(id="other", at=T0 + 9), call("other", at=9, cost_usd=4.0))


def explaining(screen, agent_id):
    return screen.call(lambda: screen.app.reveal(agent_id)).press("e")


def test_it_explains_the_selected_tree_or_all_of_them(two_trees):
    with driven(app_for(two_trees)) as screen:
        assert "root cost $28.50" in explaining(screen, "w3").text()
        assert "Next: " in screen.text()
        assert "cost $32.50" in screen.press("right").text()
        assert "root cost $28.50" in screen.press("right").text()
        assert "findings" not in screen.press("e").text()
        assert "Nothing stands out" in explaining(screen, "other").press("down", "enter").text()


def test_enter_goes_to_the_agent_of_a_finding_whose_rank_has_changed(two_trees):
    with driven(app_for(two_trees)) as screen:
        explaining(screen, "root").press("down", "down")
        assert "$3.50 spent" in screen.selected()
        write(two_trees, call("w2", at=8, cost_usd=90.0, stop="length"))
        settle(screen.app.state.monitor)
        screen.app.state.pull()
        assert "$93.50 spent" in screen.call(screen.app.redraw).selected()
        assert screen.press("enter").app.selected.id == "w2"
        assert screen.app.screen is screen.app.tree_screen


def test_a_large_view_is_explained_in_another_thread(two_trees, monkeypatch):
    threads = []
    explain_view = explain.explain_view

    def noting_the_thread(*arguments):
        threads.append(threading.current_thread())
        return explain_view(*arguments)

    monkeypatch.setattr(background, "_MOST_ITEMS_IN_A_FRAME", 0)
    monkeypatch.setattr(explain, "explain_view", noting_the_thread)
    with driven(app_for(two_trees)) as screen:
        assert "root cost $28.50" in explaining(screen, "root").text()
    assert threading.current_thread() not in threads
