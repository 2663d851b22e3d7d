"""The alert list, the sources and the help."""

from scripts.screenshot import demo_app
from tests.support.events import append, call, write
from tests.support.screen import app_for, driven


def test_alerts_can_be_acknowledged_and_muted():
    with driven(demo_app()) as screen:
        assert screen.lines()[0].endswith("▲3")
        assert screen.press("a", "x").lines()[0].endswith("▲2")
        assert "acknowledged" in screen.text()
        assert "muted" in screen.press("down", "m").text()
        assert screen.lines()[0].endswith("▲1")
        assert "▲" not in screen.press("X").lines()[0]


def test_the_selected_alert_is_shown_whole_on_a_small_screen():
    with driven(demo_app(), (60, 15)) as screen:
        screen.press("a", "down")
        shown = " ".join(screen.text().replace("│", " ").split())
        assert screen.app.state.view.alerts[-2].message in shown


def test_enter_and_a_double_click_go_to_the_alerts_agent():
    with driven(demo_app()) as screen:
        assert screen.press("a", "down", "enter").app.selected.label == "dump tables"
        assert screen.app.screen is screen.app.tree_screen
        assert screen.press("a").click(10, 5, times=2).app.selected.label == "audit currency"
        assert screen.app.screen is screen.app.tree_screen


def test_an_empty_alert_list_names_what_was_not_checked(configure, log):
    configure('[alerts]\nmute = ["truncated"]')
    with driven(app_for(write(log, call(stop="length")))) as screen:
        text = screen.press("a", "x", "m", "enter").text()
        assert "the config file mutes them: truncated" in text
        assert "clear of its cap" not in text


def test_problems_are_listed_with_file_and_line(log):
    with driven(app_for(append(write(log, call()), b"oops\n")), (200, 24)) as screen:
        assert f"{log}:3: skipped" in screen.press("!").text()
        assert "1 file, 1 agent" in screen.text()


def test_help_lists_the_keys_in_force_the_marks_and_the_columns(configure, log):
    configure('[keys]\npause = "f2"')
    with driven(app_for(write(log, call()))) as screen:
        assert "f2  pause" in screen.press("?").text()
        assert "a lower bound" in screen.press("pagedown", "up", "up", "up", "up").text()
        assert "CAP  " in screen.press("G").text()
