"""Every screen copes when its trees come and go, and no frame is drawn for the wrong size."""

import pytest

from scripts.screenshot import demo_app
from tests.support.events import T0, call, fan_out, settle, write
from tests.support.screen import app_for, driven
from treetop.api import Agent, View
from treetop.engine.monitor import Monitor
from treetop.ui.screens.agent import AgentScreen


def show_changes(screen):
    settle(screen.app.state.monitor)
    return screen.call(screen.app.tick)


@pytest.mark.parametrize("key", ["enter", "t", "r", "c", "a", "s", "slash", "ctrl+p", "$"])
def test_every_tree_may_leave_while_a_screen_is_open(key, log, monkeypatch):
    write(log, *fan_out(3, odd={"stop": "length"}))
    with driven(app_for(log), (130, 45)) as screen:
        screen.press("down", key)
        with monkeypatch.context() as patch:
            patch.setattr(Monitor, "view", View(now=T0))
            screen.call(screen.app.tick)
            assert not screen.app.state.view.trees
            screen.press("down", "enter", "right", "escape", "escape")
            assert screen.app.screen is screen.app.tree_screen
            assert "No agents yet" in screen.text()
        write(log, call("newcomer"))
        assert "newcomer" in show_changes(screen).text()
        assert screen.press("G").selected()


def test_the_first_rows_are_whole_in_the_first_frame_that_has_them(log, monkeypatch):
    with driven(app_for(write(log))) as screen:
        frames = []
        tree = screen.app.tree_screen

        def note_frame():
            frames.append("\n".join(strip.text for strip in tree._compositor.render_strips()))

        monkeypatch.setattr(tree, "_compositor_refresh", note_frame)
        write(log, Agent(id="w", label="the only agent"), call())
        show_changes(screen)
    with_rows = [frame for frame in frames if "▌" in frame]
    assert with_rows
    assert all("the only agent" in frame and "1 of 1" not in frame for frame in with_rows)


def test_a_screen_knows_its_size_class_before_its_first_frame(monkeypatch):
    with driven(demo_app()) as screen:
        was_narrow = []
        monkeypatch.setattr(
            AgentScreen, "show_state", lambda self: was_narrow.append(self.has_class("-narrow"))
        )
        screen.press("enter")
        assert was_narrow
        assert all(was_narrow)


def test_a_filter_follows_an_agent_whose_name_changes(log):
    with driven(app_for(write(log, *fan_out(2), Agent(id="w1", label="alpha")))) as screen:
        assert "2 rows" in screen.press("/", *"alp").text()
        write(log, Agent(id="w1", label="beta"))
        assert "No agent matches" in show_changes(screen).text()


def test_a_frame_that_comes_while_a_screen_closes_draws_nothing():
    with driven(demo_app()) as screen:
        closed = screen.press("a").app.screen
        screen.press("escape").call(closed.redraw)
        assert screen.app.is_running
    screen.app.tree_screen.redraw()
