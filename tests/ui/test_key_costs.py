"""What keeps a key quick, pinned by counting work."""

import asyncio
import gc
import threading
import weakref
from unittest.mock import Mock

import pytest
from textual import constants
from textual.screen import Screen

from tests.support.events import fan_out, write
from tests.support.screen import app_for, driven
from treetop.ui import background, collector, preloading, terminal
from treetop.ui.screens import report


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "run.treetop.jsonl", *fan_out(5))


@pytest.mark.parametrize(
    ("key", "words"), [("enter", "cost by cause"), ("a", "No alerts."), ("s", "the order in which")]
)
def test_the_first_frame_of_a_screen_has_its_content(log, monkeypatch, key, words):
    frames = []

    def note_frame(shown, update):
        if update is not None and shown is not screen.app.tree_screen:
            frames.append(update.render_segments(screen.app.console))

    with driven(app_for(log), size=(160, 48)) as screen:
        monkeypatch.setattr(screen.app, "_display", note_frame)
        screen.press(key)
    assert words in frames[0]


def test_a_dialog_does_not_lay_out_the_screen_under_it(log, monkeypatch):
    laid_out = []
    lay_out = Screen._refresh_layout

    def note_layout(screen, *arguments):
        laid_out.append(screen)
        lay_out(screen, *arguments)

    with driven(app_for(log), size=(160, 48)) as screen:
        screen.settle()
        monkeypatch.setattr(Screen, "_refresh_layout", note_layout)
        screen.press("s")
        assert set(laid_out) == {screen.app.screen}


def test_the_cursor_moves_before_a_theme_is_previewed(log, monkeypatch):
    themes_painted = []

    def note_frame(shown, update):
        if update is not None:
            themes_painted.append(screen.app.theme)

    with driven(app_for(log)) as screen:
        first = screen.press("T").app.theme
        monkeypatch.setattr(screen.app, "_display", note_frame)
        screen.press("down").settle()
    assert themes_painted[0] == first
    assert themes_painted[-1] != first


def test_the_screens_are_imported_before_their_keys(log, monkeypatch):
    async def wait_for_imports():
        async with asyncio.timeout(60):
            while "treetop.ui.palette" not in imported:
                await asyncio.sleep(0.001)

    imported = []
    monkeypatch.setattr(preloading, "_PAUSE_S", 0)
    monkeypatch.setattr(preloading, "import_module", imported.append)
    with driven(app_for(log)) as screen:
        screen.run(wait_for_imports())
    assert "treetop.ui.screens.report" in imported


def test_a_closed_report_lets_go_of_its_figures_without_a_collection(log):
    with driven(app_for(log)) as screen:
        closed = screen.press("r").app.screen
        board = weakref.ref(closed._board)
        screen.press("escape").settle()
        assert board() is None


def test_of_choices_that_come_during_heavy_work_only_the_last_is_worked_out(log, monkeypatch):
    groupings = []
    may_finish = threading.Event()
    make_board = report._make_board

    def held_back(view, catalogue, grouping, *others):
        groupings.append(grouping)
        may_finish.wait(60)
        return make_board(view, catalogue, grouping, *others)

    async def open_and_step_twice():
        await screen.app._press_keys("r")
        while not groupings:
            await asyncio.sleep(0.001)
        await screen.app._press_keys("ll")

    monkeypatch.setattr(background, "_MOST_ITEMS_IN_A_FRAME", 0)
    monkeypatch.setattr(report, "_make_board", held_back)
    first, _, third, *_ = report._GROUPINGS
    with driven(app_for(log)) as screen:
        screen.run(open_and_step_twice())
        text_meanwhile = screen.text()
        may_finish.set()
        assert f"by {third}" in screen.settle().text()
        assert screen.app.screen.query_one("Tab.-active").label_text == third
    assert "Adding up the calls" in text_meanwhile
    assert groupings == [first, third]


def test_a_click_on_a_tab_chooses_it(log):
    with driven(app_for(log)) as screen:
        second = report._GROUPINGS[1]
        x = screen.press("r").lines()[1].index(second)
        assert f"by {second}" in screen.click(x, 1).text()


def test_no_collection_runs_while_a_screen_opens(log, monkeypatch):
    monkeypatch.setattr(collector, "_KEY_IS_ANSWERED_AFTER_S", 600)
    with driven(app_for(log)) as screen:
        screen.press("j")
        gc.collect(0)
        before = gc.get_stats()
        screen.press("a")
        assert gc.get_stats() == before


def test_a_delay_that_begins_during_another_is_no_longer():
    thresholds = set()
    for _ in range(12):
        collector.CollectorDelay(Mock()).note_key()
        thresholds.add(gc.get_threshold())
    assert len(thresholds) == 1


def test_full_collections_wait_until_the_keys_stop(log, monkeypatch):
    async def wait_for(thresholds):
        async with asyncio.timeout(60):
            while gc.get_threshold() != thresholds:
                await asyncio.sleep(0.001)

    usual = gc.get_threshold()
    with driven(app_for(log)) as screen:
        monkeypatch.setattr(collector, "_TYPING_ENDS_AFTER_S", 600)
        screen.press("j")
        assert gc.get_threshold()[2] > usual[2]
        monkeypatch.setattr(collector, "_TYPING_ENDS_AFTER_S", 0.001)
        screen.press("k").run(wait_for(usual))


@pytest.mark.parametrize(
    ("variable", "delay_s"), [("LANG", 0.01), ("SSH_TTY", 0.1), ("ESCDELAY", 0.1)]
)
def test_escape_is_quick_unless_the_link_is_remote_or_the_user_chose(
    monkeypatch, variable, delay_s
):
    monkeypatch.setattr(constants, "ESCAPE_DELAY", 0.1)
    monkeypatch.setenv(variable, "100")
    terminal.shorten_escape_delay()
    assert delay_s == constants.ESCAPE_DELAY
