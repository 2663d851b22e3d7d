"""Pictures of every screen at two sizes, and of every theme.

After a change that is meant, run `pytest tests/ui/test_looks.py --snapshot-update`.
"""

from pathlib import Path

import pytest

import treetop_themes
from scripts.screenshot import demo_app
from tests.support.events import T0, call, write
from tests.support.screen import app_for, settle
from treetop.api import Agent
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime

THEMES = sorted(path.stem for path in Path(treetop_themes.__file__).parent.glob("*.toml"))
KEYS_TO_EACH_SCREEN = {
    "tree": [],
    "agent": ["n", "enter"],
    "alerts": ["a"],
    "timeline": ["t"],
    "report": ["r"],
    "explain": ["e"],
    "picker": ["w"],
    "what_if": ["w", "enter", "enter"],
    "sources": ["exclamation_mark"],
    "help": ["question_mark"],
    "sort": ["s"],
    "filtered_and_sorted": ["s", "c", "slash", "r", "e"],
    "palette": ["ctrl+p", "t", "a", "x"],
    "prices": ["dollar_sign"],
}
both_sizes = pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=["80x24", "160x48"])


@pytest.fixture(autouse=True)
def true_colour(home, monkeypatch):
    monkeypatch.setenv("COLORTERM", "truecolor")


def pressing(keys):
    """Press the keys, and wait for the work that each of them starts."""

    async def press(pilot):
        for key in [*keys, None]:
            await settle(pilot)
            if key is not None:
                await pilot.press(key)

    return press


@both_sizes
@pytest.mark.parametrize("screen", KEYS_TO_EACH_SCREEN)
def test_screen(snap_compare, screen, size):
    keys = KEYS_TO_EACH_SCREEN[screen]
    assert snap_compare(demo_app(), run_before=pressing(keys), terminal_size=size)


@both_sizes
@pytest.mark.parametrize("keys", [[], ["n", "n", "enter"]], ids=["tree", "agent"])
def test_the_desk(snap_compare, keys, size):
    assert snap_compare(demo_app(desk=True), run_before=pressing(keys), terminal_size=size)


def test_the_desk_in_ascii(snap_compare):
    assert snap_compare(demo_app(desk=True, ascii_only=True), run_before=pressing([]))


@both_sizes
def test_two_trees_side_by_side(snap_compare, size, log):
    for name, output in (("before", 9000), ("after", 2000)):
        write(log, Agent(id=name, state="done", at=T0 + 2), call(name, output=output))
    assert snap_compare(app_for(log), run_before=pressing(["c"]), terminal_size=size)


@both_sizes
def test_nothing_to_show(snap_compare, size, home, monkeypatch):
    monkeypatch.chdir(home)
    monkeypatch.setenv("XDG_STATE_HOME", str(home / ".local/state"))
    (home / ".codex/sessions").mkdir(parents=True)
    # The picture is to stay the same when a provider is added.
    shown = {"claude-code", "codex", "gemini-cli", "opencode"}
    providers = [each for each in Runtime(Config()).providers if each.name in shown]
    monkeypatch.setattr(Runtime, "providers", providers)
    assert snap_compare(app_for(), run_before=pressing([]), terminal_size=size)


@pytest.mark.parametrize("theme", THEMES)
def test_theme(snap_compare, theme):
    assert snap_compare(demo_app(theme), run_before=pressing([]))


def test_the_smallest_terminal_in_ascii(snap_compare):
    app = demo_app(ascii_only=True)
    assert snap_compare(app, run_before=pressing([]), terminal_size=(60, 15))
