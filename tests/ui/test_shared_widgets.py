"""The list and the footer that all screens share."""

import pytest
from rich.cells import cell_len
from textual import events

from tests.support.events import fan_out, write
from tests.support.screen import app_for, driven
from treetop.reports.lines import to_ascii
from treetop.ui.screens.base import LiveScreen
from treetop.ui.widgets.line_list import LineList


class Numbers(LiveScreen):
    """A list of numbered lines, which counts the work that it is asked for."""

    AUTO_FOCUS = "LineList"

    def __init__(self):
        super().__init__()
        self.list = LineList()
        self.count = 1000
        self.asked_for = []
        self.frames = 0

    def compose_body(self):
        yield self.list

    def show_state(self):
        self.frames += 1
        self.list.show(self.count, self.line)

    def line(self, index):
        self.asked_for.append(index)
        return [(f"line {index}", "")]


@pytest.fixture
def screen(log):
    app = app_for(write(log, *fan_out(2)))
    with driven(app, (80, 12)) as screen:
        screen.call(lambda: app.open(Numbers()))
        yield screen


def test_a_scroll_asks_only_for_the_line_that_comes_into_sight(screen):
    numbers = screen.app.screen
    screen.press(*"j" * 9)
    numbers.asked_for.clear()
    frames = numbers.frames
    screen.press("j")
    assert "line 10" in screen.selected()
    assert numbers.asked_for == [10]
    assert numbers.frames == frames


@pytest.mark.parametrize("y", [0, 5], ids=["over the summary", "over the list"])
def test_the_wheel_moves_the_cursor(screen, y):
    for turn in (events.MouseScrollDown, events.MouseScrollDown, events.MouseScrollUp):
        screen.app.post_message(turn(None, 5, y, 0, 0, 0, False, False, False))
        screen.settle()
    assert "line 3" in screen.selected()


def test_a_list_that_shrinks_keeps_its_cursor_and_its_lines_in_sight(screen):
    numbers = screen.app.screen
    screen.press("G")
    numbers.count = 4
    screen.call(numbers.redraw)
    assert "line 3" in screen.selected()
    assert "line 0" in screen.text()


def test_the_footer_is_not_mounted_again_while_its_hints_stay_the_same(screen):
    hints = list(screen.app.screen.query("FooterKey"))
    screen.call(screen.app.screen.refresh_bindings)
    assert hints
    assert list(screen.app.screen.query("FooterKey")) == hints


def test_every_line_and_block_has_a_stand_in_and_all_text_keeps_its_width():
    assert "?" not in to_ascii("".join(map(chr, range(0x2500, 0x25A0))))
    assert to_ascii("╭─╮│├ └▌←↑→↓") == "+-+|| `|<^>v"
    for text in ("請求書", "e\u0301", "👩\u200d💻", "❤\ufe0f", "🔎", "\u0301a", "1\ufe0f\u20e3"):
        assert to_ascii(text).isascii()
        assert len(to_ascii(text)) == cell_len(text)
