from random import Random

import pyte
import pytest
from rich.color import ColorSystem

from scripts.screenshot import demo_app
from tests.support.screen import Screen
from treetop.ui.patches import patch
from treetop.ui.themes import PLAIN

SIZE = 130, 44


def seen(*patches):
    """What each cell looks like. A space has no ink."""
    screen = pyte.Screen(*SIZE)
    pyte.Stream(screen).feed("\x1b[?7l" + "".join(patches))
    cells = (screen.buffer[y][x] for y in range(SIZE[1]) for x in range(SIZE[0]))
    return [cell if cell.data != " " or cell.reverse else cell.bg for cell in cells]


@pytest.mark.parametrize("theme", ["dark", "16-colour"])
def test_patch_upon_patch_looks_like_the_last_frame_drawn_afresh(theme):
    app, random = demo_app(theme), Random(1)
    screen, blank, patches = Screen(app, SIZE), [[]] * SIZE[1], []
    shown, style = blank, app.canvas._theme.style
    for _ in range(12):
        frame = screen.press(
            random.choice(["j", "j", "n", "s", "c", "t", "escape", "enter"])
        ).stack.draw(*SIZE)
        patches.append(patch(shown, frame, style, ColorSystem.TRUECOLOR))
        shown = frame
    assert seen(*patches) == seen(patch(blank, shown, style, ColorSystem.TRUECOLOR))


def test_only_the_cells_that_changed_are_sent():
    before, after = (
        [[("unchanged", "")], [("model ", "bold"), (time, "")]] for time in ("12s", "13s")
    )
    assert patch(before, after, PLAIN.style, ColorSystem.STANDARD) == "\x1b[2;8H3"


def test_a_line_with_wide_characters_is_sent_whole():
    assert (
        patch([[("請求 1", "")]], [[("請求 2", "bold")]], PLAIN.style, ColorSystem.STANDARD)
        == "\x1b[1;1H\x1b[1m請求 2\x1b[22;27m"
    )
