"""The desk on the screen: who needs the user, and the keys that lead to them."""

from scripts.screenshot import demo_app
from tests.support.events import T0, call, write
from tests.support.screen import app_for, driven
from treetop.api import Agent, Quota


def test_n_visits_the_longest_wait_first_and_unfolds_on_the_way():
    with driven(demo_app(desk=True)) as screen:
        assert "3 need you · 3 busy" in screen.lines()[0]
        assert "codex 5h 93%" in screen.lines()[0]
        screen.press("z", "G")
        visited = [screen.press("n").app.selected.id for _ in range(5)]
    assert visited == ["api", "cli", "web-migration", "infra", "api"]


def test_only_an_open_session_has_hints_for_its_actions_and_their_keys_work():
    with driven(demo_app(desk=True)) as screen:
        assert "! permission: rm -r build  2m" in screen.selected()
        assert "J jump  i interrupt  K end" in screen.lines()[-1]
        started = []
        screen.app.action_runner.start = lambda action, agent: started.append(action.name)
        screen.press("i", "G", "up")
        assert started == ["interrupt"]
        assert "died in bash" in screen.selected()
        assert "interrupt" not in screen.lines()[-1]


def test_the_alert_pane_names_those_who_wait_after_their_alerts_are_acknowledged():
    with driven(demo_app(desk=True), (160, 48)) as screen:
        text = screen.press("X").text()
        assert "Nothing needs a look" not in text
        assert "! permission 2m  api: Clean the build folder" in text
        assert "only a guess" in screen.press("n").text()


def frames_at(state, *offsets_s):
    """Whether a frame is due at each of these times after T0."""
    due = []
    for offset_s in offsets_s:
        state.monitor.clock = lambda offset_s=offset_s: T0 + offset_s
        due.append(state.pull())
    return due


def test_an_age_ticks_while_it_is_in_seconds_and_then_the_screen_rests(log):
    write(log, call(), Agent(id="w", state="waiting", waiting_for="permission", at=T0 + 90))
    state = app_for(log).state
    assert frames_at(state, 100, 110, 111, 151, 152, 181) == [True, True, True, True, False, True]


def test_the_reset_of_a_quota_gets_a_frame(log):
    quota = Quota(provider="codex", name="5h", used=0.5, at=T0, resets_at=T0 + 110)
    write(log, call(), Agent(id="w", state="done", at=T0 + 2, quotas=(quota,)))
    assert frames_at(app_for(log).state, 100, 109, 110) == [True, False, True]
