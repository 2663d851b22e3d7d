"""When frames are drawn, and when the screen sleeps."""

import asyncio
import time

import pytest

from tests.support.events import call, write
from tests.support.screen import driven
from treetop.api import Agent
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.ui.app import TreetopApp
from treetop.ui.pacing import FramePacer
from treetop.ui.state import UiState


def frames_in_a_minute(cost_s, news_every_s, refresh_s=0.02):
    """Count the frames for news that comes at a steady rate, on a clock with steps of 10 ms."""
    pacer = FramePacer(refresh_s)
    frames = 0
    has_news = False
    for step in range(6000):
        now = step / 100
        has_news |= step % round(news_every_s * 100) == 0
        if has_news and pacer.wait_s(now, frames * cost_s) == 0:
            pacer.note_frame(now)
            frames += 1
            has_news = False
    return frames


@pytest.mark.parametrize(
    ("cost_s", "news_every_s", "refresh_s", "frames"),
    [
        (0.01, 0.1, 0.02, 600),  # Each piece of news gets its frame.
        (0.03, 0.01, 0.02, 240),  # The frames take 12% of the time.
        (0.3, 0.01, 0.02, 120),  # However dear they are, two come in each second.
        (0.001, 0.01, 1.0, 60),
    ],
)
def test_frames_keep_to_the_budget_and_the_refresh_rate(cost_s, news_every_s, refresh_s, frames):
    assert frames_in_a_minute(cost_s, news_every_s, refresh_s) == pytest.approx(frames, rel=0.02)


def test_a_burst_after_a_rest_is_drawn_at_once():
    pacer = FramePacer(0.02)
    pacer.wait_s(0, 0)
    pacer.note_frame(10)
    pacer.wait_s(10, 0)
    assert pacer.wait_s(10.05, 0.05) == 0


def state_of(log, state, age_s):
    at = time.time() - age_s
    write(log, Agent(id="w", state=state, at=at), call("w", started=at - 1, ended=at))
    runtime = Runtime(Config())
    monitor = runtime.monitor([log])
    monitor.step()
    return UiState(runtime, monitor)


@pytest.mark.parametrize(
    ("state", "age_s", "sleep_s"),
    [("running", 1, 1), ("idle", 1, 1), ("idle", 600, 30), ("done", 600, 30)],
)
def test_the_screen_sleeps_until_the_clock_changes_it(state, age_s, sleep_s, log, monkeypatch):
    ui_state = state_of(log, state, age_s)
    assert ui_state.pull()
    now = int(time.time()) + 31
    monkeypatch.setattr(time, "time", lambda: now)
    ui_state.monitor.clock = time.time
    assert ui_state.pull()
    assert ui_state.seconds_until_outdated() == sleep_s
    now += sleep_s - 0.01
    assert not ui_state.pull()
    now += 0.02
    assert ui_state.pull()
    ui_state.monitor.stop()


def test_a_sleeping_screen_wakes_for_a_new_view_and_when_a_pause_ends(log, monkeypatch):
    monkeypatch.setattr(UiState, "seconds_until_outdated", lambda self: 3600)
    monkeypatch.setattr(FramePacer, "wait_s", lambda self, now, cpu_s: 0)
    state = state_of(log, "done", 600)

    def add_agent(label):
        write(log, Agent(id=label, label=label, state="done", at=time.time()))
        screen.run(asyncio.to_thread(state.monitor.step))
        screen.settle()

    with driven(TreetopApp(state)) as screen:
        add_agent("second")
        assert "second" in screen.text()
        screen.call(screen.app.action_pause)
        add_agent("third")
        assert "third" not in screen.text()
        screen.call(screen.app.action_pause)
        assert "third" in screen.text()
    state.monitor.stop()
