"""Pictures of the main states.

After a change that is meant, run `pytest tests/ui --snapshot-update`.
"""

from pathlib import Path

import pytest

import treetop_themes
from scripts.screenshot import demo_app
from tests.support.screen import app_for

THEMES = ("dark", "light", "high-contrast", "colour-blind", "16-colour")
both_sizes = pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=["80x24", "160x48"])
STATES = {
    "tree": [],
    "agent": ["n", "enter"],
    "alerts": ["a"],
    "timeline": ["t"],
    "what_if": ["w", "enter", "enter"],
    "help": ["question_mark"],
    "filtered_and_sorted": ["s", "c", "slash", "r", "e"],
}


@both_sizes
@pytest.mark.parametrize("state", STATES)
def test_state(snap_compare, state, size):
    assert snap_compare(demo_app(), press=STATES[state], terminal_size=size)


@both_sizes
def test_nothing_to_show(snap_compare, size, home, monkeypatch):
    monkeypatch.chdir(home)
    monkeypatch.setenv("XDG_STATE_HOME", str(home / ".local/state"))
    assert snap_compare(app_for(), terminal_size=size)


@pytest.mark.parametrize("theme", THEMES[1:])
def test_theme(snap_compare, theme):
    assert snap_compare(demo_app(theme))


def test_the_smallest_terminal_in_ascii(snap_compare):
    assert snap_compare(demo_app(ascii_only=True), terminal_size=(60, 15))


def test_every_bundled_theme_has_a_picture():

    assert {path.stem for path in Path(treetop_themes.__file__).parent.glob("*.toml")} == set(
        THEMES
    )
