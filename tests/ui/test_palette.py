"""The command palette, and the `[keys]` table of the config file."""

import pytest
from textual.widgets import Input, OptionList

from tests.support.events import T0, fan_out, write
from tests.support.screen import app_for, driven
from treetop.api import Agent, UserError
from treetop.ui.keys import ACTIONS


@pytest.fixture
def team(log):
    return write(log, *fan_out(3), Agent(id="odd", parent="root", label="[/b] $x", at=T0))


def search(screen, query):
    """Open the palette, type the query, and return the lines that it finds."""
    palette = screen.press("ctrl+p").app.screen
    screen.app.call_later(setattr, palette.query_one(Input), "value", query)
    screen.settle()
    while any(worker.is_running for worker in screen.app.workers):
        screen.settle()
    screen.settle()
    return [" ".join(str(each.prompt).split()) for each in palette.query_one(OptionList).options]


def test_every_action_is_listed_on_another_screen_and_without_a_key(team, configure):
    configure('[keys]\nmute = ""\npause = ""')
    with driven(app_for(team)) as screen:
        listed = "\n".join(search(screen.press("r"), ""))
    names = [*ACTIONS, "copy_id", "prices"]
    assert [name for name in names if f"({name})" not in listed] == ["palette"]
    assert "Screenshot" not in listed


def test_an_action_runs(team):
    with driven(app_for(team)) as screen:
        search(screen, "pause")
        assert screen.press("enter").app.state.paused


def test_an_agents_label_stays_text_and_leads_to_its_row(team):
    with driven(app_for(team)) as screen:
        assert search(screen.press("a"), "[/b]")[0].startswith("agent [/b] $x")
        assert screen.press("enter").app.screen is screen.app.tree_screen
        assert screen.app.selected.id == "odd"


def test_a_sort_order_and_a_theme_are_chosen(team):
    with driven(app_for(team)) as screen:
        assert search(screen, "sort cost")[0].startswith("sort by cost")
        screen.press("enter")
        assert search(screen, "light")[0].startswith("theme light")
        assert screen.press("enter").app.theme_set.current.name == "light"


def test_few_of_many_agents_are_listed_and_an_exact_match_is_first(log):
    labels = [*(f"scout {number}" for number in range(200)), "scout"]
    write(log, *(Agent(id=f"a{n}", label=label, at=T0) for n, label in enumerate(labels)))
    with driven(app_for(log)) as screen:
        found = search(screen, "scout")
    assert len(found) == 30
    assert found[0].endswith("a200")


@pytest.mark.parametrize(
    ("spelling", "key"),
    [
        ("?", "?"),
        ("question_mark", "?"),
        ("slash", "/"),
        ("comma", ","),
        (" f5 , é ", "é"),
        ("j", "j"),
        ("down", "down"),
        ("enter", "enter"),
        ("y", "y"),
        ("tab", "tab"),
        ("ctrl+p", "ctrl+p"),
        ("ctrl+q", "ctrl+q"),
    ],
)
def test_a_key_moves_to_the_action_that_the_user_gives_it(team, configure, spelling, key):
    configure(f'[keys]\npause = "{spelling}"')
    with driven(app_for(team)) as screen:
        assert not screen.press("p").app.state.paused
        assert screen.press(key).app.state.paused
        assert screen.app.screen is screen.app.tree_screen
        assert screen.app.selected.id == "root"


def test_two_actions_can_swap_keys(team, configure):
    configure('[keys]\nup = "j"\ndown = "k"')
    with driven(app_for(team)) as screen:
        assert screen.press("k", "k", "j").app.selected.id == "w1"


def test_an_unknown_action_is_refused(team, configure):
    configure('[keys]\nfly = "f"')
    with pytest.raises(UserError, match=r"no action 'fly'.*copy_id"):
        app_for(team)
