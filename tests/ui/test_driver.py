"""The driver and its grid, held against Textual's own driver in a terminal emulator."""

import ast
import pkgutil
import signal
import sys
from pathlib import Path
from random import Random

import pyte
import pytest
import textual.widgets
from rich.cells import cell_len
from textual.app import App
from textual.screen import Screen
from textual.scroll_view import ScrollView
from textual.widgets import Footer

import treetop.ui
from tests.support.cli import eventually
from tests.support.events import fan_out, write
from tests.support.terminal import Terminal
from treetop.api import Agent
from treetop.ui.grid import Grid

WORDS = ["plain", "請求書", "e\u0301te\u0301", "│─╮", "  ", "한글", "x"]
STYLES = ["", "1", "7;31", "2;4;38;5;9", "38;2;1;38;48;48;2;4;5;38", "1;93;104", "44"]


def appearance(screen):
    """What each cell looks like. A bare space has no ink."""
    rows = []
    for y in range(screen.lines):
        cells = [screen.buffer[y][x] for x in range(screen.columns)]
        rows.append([cell.bg if is_bare(cell) else cell for cell in cells])
    return rows


def is_bare(cell):
    return cell.data == " " and not (cell.reverse or cell.underscore)


def emulated(output, size):
    screen = pyte.Screen(*size)
    pyte.Stream(screen).feed("\x1b[?7l" + output)
    return appearance(screen)


def random_row(random, y, width):
    row = f"\x1b[{y + 1};1H"
    room = width
    while cell_len(word := random.choice(WORDS)) < room:
        row += f"\x1b[{random.choice(STYLES)}m{word}\x1b[0m"
        room -= cell_len(word)
    return row + " " * room


@pytest.mark.parametrize("frames_per_write", [1, 4])
def test_the_changes_look_like_the_frames_that_they_stand_for(frames_per_write):
    random = Random(1)
    size = (30, 3)
    grid = Grid(*size)
    frames = ""
    changes = ""
    for _ in range(25):
        for _ in range(frames_per_write):
            frame = random_row(random, random.randrange(3), 30)
            grid.paint(frame)
            frames += frame
        changes += grid.take_changes()
        assert emulated(changes, size) == emulated(frames, size)


def test_only_the_cells_that_changed_are_sent():
    grid = Grid(20, 2)
    grid.paint("\x1b[2;1H\x1b[1m請求 \x1b[0m\x1b[31m12s 45%\x1b[0m\x1b[1;1H")
    grid.take_changes()
    grid.paint("\x1b[2;1H\x1b[1m請求 \x1b[0m\x1b[31m13s 46%\x1b[0m\x1b[1;1H")
    assert grid.take_changes() == "\x1b[2;7H\x1b[31m3\x1b[3C6\x1b[0m\x1b[1;1H"
    assert grid.take_changes() == ""


def test_a_wide_character_that_was_half_covered_is_sent_again():
    grid = Grid(4, 1)
    for frame in ("\x1b[1;1H請求", "\x1b[1;2Hab"):
        grid.paint(frame)
        grid.take_changes()
    grid.paint("\x1b[1;1H請求")
    changes = grid.take_changes()
    assert "請" in changes
    assert "求" in changes


# The real application with a clock that stands still, on the driver that the first argument names.
STILL_APP = """
import sys
from textual.drivers.linux_driver import LinuxDriver
from tests.support.screen import app_for
from pathlib import Path

app = app_for(Path(sys.argv[2]))
if sys.argv[1] == "stock":
    app.driver_class = LinuxDriver
app.run()
"""


def still_app(driver, log):
    env = {"PYTHONPATH": str(Path(__file__).parents[2]), "COLORTERM": "truecolor"}
    return Terminal(driver, log, env=env, program=[sys.executable, "-c", STILL_APP])


def test_the_screen_is_the_same_as_with_the_stock_driver(log):
    labels = ["請求書の解析", "re\u0301sume\u0301 of 한글", "plain"]
    agents = [Agent(id=f"w{n}", label=labels[n % 3] * (1 + n % 4)) for n in range(1, 30)]
    write(log, *agents, *fan_out(30))
    with still_app("ours", log) as ours, still_app("stock", log) as stock:

        def assert_same(*words):
            def are_same():
                ours.text()
                stock.text()
                return appearance(ours.screen) == appearance(stock.screen)

            for terminal in (ours, stock):
                terminal.shows(*words)
            eventually(are_same)

        def press(keys, *words):
            ours.press(keys)
            stock.press(keys)
            assert_same(*words)

        assert_same("請求書の解析", "help")
        press("jjT", "16-colour")
        press("\r")
        eventually(lambda: "16-colour" not in ours.text() + stock.text())
        press("G")
        for size in ((61, 15), (130, 40)):
            ours.resize(*size)
            stock.resize(*size)
            eventually(lambda: "help" in ours.text().splitlines()[-1])
            assert_same("help")
        assert len(ours.received) < len(stock.received) / 2


def test_the_screen_is_repainted_after_a_resize_back_to_the_same_size(log):
    with still_app("ours", write(log, *fan_out(3))) as terminal:
        terminal.shows("w3", "help")
        terminal.screen.reset()
        terminal.process.send_signal(signal.SIGWINCH)
        terminal.shows("w3", "help")


def private_names(path):
    """The private names in a file that could be Textual's."""
    names = set()
    for statement in ast.parse(path.read_text("utf-8")).body:
        is_subclass = isinstance(statement, ast.ClassDef) and bool(statement.bases)
        for node in ast.walk(statement):
            if isinstance(node, ast.Attribute):
                owner = ast.unparse(node.value)
                if owner != "os" and (is_subclass or owner != "self"):
                    names.add(node.attr)
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and is_subclass:
                names.add(node.name)
            elif isinstance(node, ast.ImportFrom) and node.module.startswith("textual"):
                names.update(node.module.split("."), (alias.name for alias in node.names))
    return {name for name in names if name.startswith("_") and not name.endswith("__")}


def test_only_one_folder_uses_private_names_of_textual():
    """This also finds a private name of ours that would override one of Textual's by accident."""
    instances = [App(), Screen(), ScrollView(), Footer()]
    of_textual = {name for instance in instances for name in dir(instance)}
    of_textual |= {module.name for module in pkgutil.iter_modules(textual.__path__)}
    of_textual |= {module.name for module in pkgutil.iter_modules(textual.widgets.__path__)}
    found = {}
    for path in Path(treetop.ui.__file__).parent.rglob("*.py"):
        if names := private_names(path) & of_textual:
            found[path] = names
    assert {path.parent.name for path in found} == {"internals"}, found
