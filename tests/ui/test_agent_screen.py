"""The agent's screen and the timeline."""

import pytest

from scripts.screenshot import demo_app
from tests.support.events import T0, call, fan_out, settle, write
from tests.support.screen import app_for, driven
from treetop.api import Agent, Tool


def take_changes(screen):
    """Read what has been written to the log, and draw it."""

    async def draw():
        screen.app.state.pull()
        screen.app.redraw()

    settle(screen.app.state.monitor)
    screen.run(draw())
    return screen.settle()


def wait_for_jobs(screen):
    screen.run(screen.app.workers.wait_for_complete())
    return screen.settle()


@pytest.mark.parametrize("size", [(80, 24), (120, 35), (200, 50)])
def test_an_agent_is_shown_whole_at_every_size(size):
    with driven(demo_app(), size) as screen:
        text = screen.press("down", "down", "down", "enter").text()
    assert "65,536, learned from a truncation" in text
    assert "$0.30 in, $2.50 out per M" in text
    assert "w03 · in session lead" in text
    assert "dump tables was cut off" in text
    assert "context 87k" in text
    assert "cost so far $0.19" in text
    assert "fresh input" in text
    assert "▸ bash" in text


def test_the_layout_follows_a_resize():
    with driven(demo_app(), (140, 40)) as screen:
        assert "cost by cause" in screen.press("down", "enter").text()
        screen.run(screen.pilot.resize_terminal(80, 24))
        assert "╭" not in screen.settle().text()
        assert "cost so far" in screen.text()
        assert "▸ " in screen.text()


def test_a_subagent_has_the_folder_of_its_session(log):
    write(log, *fan_out(1), Agent(id="root", cwd="/srv/[bold]shop"))
    with driven(app_for(log)) as screen:
        assert "folder   /srv/[bold]shop" in screen.press("down", "enter").text()


def test_o_switches_to_the_subtree_and_enter_opens_a_subagent(log):
    write(log, *fan_out(2), call("root"))
    with driven(app_for(log)) as screen:
        assert "its own share" in screen.press("enter").text()
        assert "work     1 call " in screen.text()
        assert "with its 2 subagents" in screen.press("o").text()
        assert "work     3 calls" in screen.text()
        screen.press("down", "enter")
        assert screen.app.selected.id == "w2"
        assert "w2" in screen.press("escape").selected()


def test_the_cursor_stays_with_its_line_when_calls_arrive(log):
    write(log, call(output=111), Tool(id="t", agent="w", name="grep", started=T0 + 2, ended=T0 + 3))
    with driven(app_for(log)) as screen:
        assert " 111 " in screen.press("enter", "down").selected()
        write(log, call(at=10, output=222))
        assert " 222 " in take_changes(screen).text()
        assert " 111 " in screen.selected()


def test_a_long_session_is_charted_between_key_presses(log):
    write(log, *(call(at=-second, took=0.5) for second in range(2000)))
    with driven(app_for(log)) as screen:
        assert "context 26k" in wait_for_jobs(screen.press("enter")).text()
        assert "▆▆▆▆" in wait_for_jobs(screen.press("t")).selected()


def test_the_timeline_follows_a_resize(log):
    with driven(app_for(write(log, *fan_out(3))), (200, 50)) as screen:
        screen.press("t").run(screen.pilot.resize_terminal(80, 24))
        assert "w3" in screen.settle().text()
        assert "a fan-out" in screen.lines()[-2]


def test_enter_on_a_lane_goes_to_its_agent(log):
    with driven(app_for(write(log, *fan_out(3)))) as screen:
        assert "critical path" in screen.press("t").text()
        screen.press("down", "down", "enter")
        assert screen.app.screen is screen.app.tree_screen
        assert screen.app.selected.id == "w2"


def test_left_and_right_go_through_the_fan_outs(log):
    write(log, *fan_out(3))
    for name in ("x", "y"):
        write(log, Agent(id=name, parent="root"), call(name, at=20))
    with driven(app_for(log)) as screen:
        assert "2/2 root → 2 workers" in screen.press("t").text()
        assert "1/2 root → 3 workers" in screen.press("right").text()
        assert "2/2 root → 2 workers" in screen.press("left").text()


def test_the_cursor_stays_with_its_lane_when_an_earlier_agent_appears(log):
    with driven(app_for(write(log, *fan_out(2)))) as screen:
        screen.press("t", "down", "down")
        write(log, Agent(id="early", parent="root"), call("early", at=-10))
        assert "early" in take_changes(screen).text()
        assert "w2" in screen.selected()


@pytest.mark.parametrize("key", ["enter", "t"])
def test_an_agent_that_is_gone_is_said_to_be(key, log):
    with driven(app_for(write(log, Agent(id="w", state="done", at=T0)))) as screen:
        screen.press(key)
        write(log, Agent(id="w", withdrawn=True))
        assert "has left the window of time" in take_changes(screen).press("o", "enter").text()


@pytest.mark.parametrize("size", [(20, 5), (60, 15)])
def test_both_screens_survive_a_small_terminal(size):
    with driven(demo_app(), size) as screen:
        assert "LATENCY" in screen.press("enter").text()
        assert "AGENT" in wait_for_jobs(screen.press("o", "t")).press("G").text()
