"""Plugins' actions, screens, columns and keys, in the running application."""

import base64
import sys
import threading
from pathlib import Path
from types import ModuleType

import pytest
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Static

from tests.support.cli import ROOT
from tests.support.docs import code_block
from tests.support.events import LITE, T0, call, fan_out, write
from tests.support.screen import app_for, driven
from treetop.api import Action, Agent, Column, PluginScreen, UserError, hookimpl
from treetop.engine import runtime
from treetop.ingest.entry_points import EntryPoint
from treetop.reports.rows import flatten
from treetop.ui.keys import key_help

GUIDE = ROOT / "docs/extending-the-screen.md"


@pytest.fixture
def team(log):
    return write(log, *fan_out(3))


@pytest.fixture
def add_plugin(monkeypatch):
    """Return a function that installs a plugin "mine", from source code or from its entries."""
    bundled = runtime.installed()

    def add(*entries, source=""):
        module = ModuleType("mine")
        module.treetop_actions = hook_for(Action, entries)
        module.treetop_screens = hook_for(PluginScreen, entries)
        module.treetop_columns = hook_for(Column, entries)
        exec(source, vars(module))
        monkeypatch.setitem(sys.modules, "mine", module)
        points = (EntryPoint("mine", "mine"), *bundled)
        monkeypatch.setattr(runtime, "installed", lambda: points)

    return add


def hook_for(kind, entries):
    return hookimpl(lambda: [entry for entry in entries if isinstance(entry, kind)])


def action(**fields):
    return Action(**{"name": "poke", "description": "poke it", "keys": "P", "run": str} | fields)


def fail(*arguments):
    raise RuntimeError("boom")


def finish_actions(screen):
    for thread in threading.enumerate():
        if thread.name.startswith("action "):
            thread.join()
    return screen.settle()


def notices(screen):
    return [notice.message for notice in finish_actions(screen).app._notifications]


def problems(screen):
    return [f"{each.where}: {each.message}" for each in screen.app.state.runtime.problems()]


def test_the_guides_action_asks_and_then_runs(add_plugin, team):
    add_plugin(source=code_block(GUIDE, "treetop_actions"))
    bookmarks = Path.home() / "bookmarks.txt"
    with driven(app_for(team)) as screen:
        assert notices(screen.press("B")) == ['"bookmark the agent" does not apply to root.']
        assert "Bookmark w1?" in screen.press("down", "B").text()
        finish_actions(screen.press("enter", "B", "escape"))
        assert not bookmarks.exists()
        assert notices(screen.press("B", "y"))[-1] == "Bookmarked w1."
        assert bookmarks.read_text() == "w1\n"


def test_the_guides_screen_opens_and_closes(add_plugin, team):
    add_plugin(source=code_block(GUIDE, "treetop_screens"))
    with driven(app_for(team)) as screen:
        for closing_key in ("escape", "M"):
            assert f"3  {LITE}" in screen.press("M").text()
            assert screen.press(closing_key).app.screen is screen.app.tree_screen


def test_the_guides_column_is_styled_and_follows_the_clock(add_plugin, team):
    add_plugin(source=code_block(GUIDE, "treetop_columns"))
    state = app_for(team).state
    for now, cell in ((T0 + 7, ("5.0s", "dim")), (T0 + 722, ("12m", "warning"))):
        state.monitor.clock = lambda now=now: now
        state.pull()
        row = flatten(state.view.trees)[1]
        assert state.columns["quiet"].cell(row, state.context) == [cell]


def test_a_timed_column_is_drawn_again_with_no_new_events(add_plugin, team, configure):
    add_plugin(source=code_block(GUIDE, "treetop_columns"))
    configure('columns = ["agent", "quiet"]')
    with driven(app_for(team)) as screen:
        assert "12m" not in screen.selected()
        screen.app.state.monitor.clock = lambda: T0 + 722
        screen.app.state.pull()
        screen.app.call_later(screen.app.redraw)
        assert "12m" in screen.settle().selected()


@pytest.mark.parametrize("style", [fail, lambda value: "purple"])
def test_a_column_with_a_bad_style_is_named(add_plugin, team, style):
    column = Column(
        key="odd", title="ODD", width=3, description="", value=lambda *_: 1, style=style
    )
    add_plugin(column)
    with driven(app_for(team), (200, 24)) as screen:
        (problem,) = problems(screen)
        assert problem.startswith("column odd: failed")


def test_a_confirmation_acts_on_the_agent_that_it_named(add_plugin, team):
    add_plugin(action(confirm=lambda agent: f"[b]{agent.id}?", run=lambda agent: agent.id))
    with driven(app_for(team)) as screen:
        assert "[b]w1?" in screen.press("down", "P").text()
        screen.app.call_later(screen.app.tree_screen.reveal, "w3")
        assert notices(screen.settle().press("y")) == ["w1"]


def test_the_key_that_asks_the_question_does_not_answer_it(add_plugin, team, configure):
    add_plugin(action(confirm=lambda agent: "Sure?"))
    configure('[keys]\npoke = "y"')
    with driven(app_for(team)) as screen:
        assert "Sure?" in screen.press("y").text()
        assert notices(screen) == []


def test_nothing_runs_if_the_action_stops_applying_during_the_question(add_plugin, team):
    add_plugin(action(confirm=lambda agent: "Sure?", applies=lambda agent: agent.state != "done"))
    with driven(app_for(team)) as screen:
        screen.press("P")
        write(team, Agent(id="root", state="done", at=T0 + 50))
        screen.app.state.monitor.read_once()
        assert notices(screen.press("y")) == ['"poke it" does not apply to root.']


def test_a_slow_action_blocks_no_key_and_runs_once(add_plugin, team):
    release = threading.Event()
    add_plugin(action(run=lambda agent: release.wait(30) and "Done."))
    with driven(app_for(team)) as screen:
        assert screen.press("P", "P", "down").app.selected.id == "w1"
        release.set()
        assert notices(screen) == ['"poke it" is still running for root.', "Done."]


def test_a_user_error_is_shown_and_is_no_problem(add_plugin, team):
    def refuse(agent):
        raise UserError("Not [/now].")

    add_plugin(action(run=refuse))
    with driven(app_for(team)) as screen:
        assert notices(screen.press("P")) == ["Not [/now]."]
        assert problems(screen) == []


@pytest.mark.parametrize("field", ["applies", "confirm", "run"])
def test_an_action_that_raises_is_named(add_plugin, team, field):
    add_plugin(action(**{field: fail}))
    with driven(app_for(team)) as screen:
        finish_actions(screen.press("P"))
        assert problems(screen) == ["plugin mine, poke: failed: RuntimeError: boom"]
        assert screen.press("down").app.selected.id == "w1"


def screen_with(**members):
    """Return a `create` function for a screen class with these members."""
    members = {"compose": lambda self: [Static("hello")]} | members
    return lambda live: type(Screen)("Broken", (Screen,), members)()


def screen_with_widget(**members):
    widget = type(Static)("BrokenWidget", (Static,), members)
    return screen_with(compose=lambda self: [widget("hello")])


BROKEN_SCREENS = {
    "create": fail,
    "no screen": lambda live: "text",
    "compose": screen_with(compose=fail),
    "mount": screen_with(on_mount=lambda self: fail()),
    "handler": screen_with(on_key=lambda self: fail()),
    "action": screen_with(BINDINGS=[Binding("f5", "fail")], action_fail=lambda self: fail()),
    "check action": screen_with(BINDINGS=[Binding("f5", "x")], check_action=fail),
    "app callback": screen_with(on_mount=lambda self: self.app.call_later(fail)),
    "render": screen_with(compose=lambda self: [], render=fail),
    "timer": screen_with(on_mount=lambda self: self.set_interval(0.001, lambda: fail())),
    "worker": screen_with(on_mount=lambda self: self.run_worker(fail, thread=True)),
    "css": screen_with(CSS="Static { colour: red; }"),
    "default css": screen_with(DEFAULT_CSS="Broken { color: $nothing; }"),
    "css file": screen_with(CSS_PATH="/missing.tcss"),
    "markup": screen_with(compose=lambda self: [Static("[/oops]")]),
    "widget render": screen_with_widget(render=fail),
    "widget mount": screen_with_widget(on_mount=lambda self: fail()),
    "widget css": screen_with_widget(DEFAULT_CSS="BrokenWidget { ??? }"),
    "unmount": screen_with(on_unmount=lambda self: fail()),
}


@pytest.mark.parametrize("fault", BROKEN_SCREENS)
def test_a_screen_that_fails_is_named_and_closed(add_plugin, team, fault):
    add_plugin(PluginScreen(name="bad", description="bad", keys="P", create=BROKEN_SCREENS[fault]))
    with driven(app_for(team)) as screen:
        screen.press("P", "f5")
        if fault == "unmount":
            screen.press("escape")
        (problem,) = problems(screen)
        assert problem.startswith("plugin mine, bad: failed: ")
        assert screen.app.screen_stack == [screen.app.tree_screen]
        assert screen.press("down").app.selected.id == "w1"
        assert "prices and caps in use" in screen.press("$").text()


def test_a_screen_knows_the_selected_agent_and_can_reveal_another(add_plugin, team):
    contexts = []

    def create(live):
        contexts.append(live)
        return Screen()

    add_plugin(PluginScreen(name="blank", description="blank", keys="P", create=create))
    with driven(app_for(team)) as screen:
        screen.press("down", "P")
        assert (contexts[0].selected.id, contexts[0].now) == ("w1", T0 + 100)
        screen.app.call_later(contexts[0].reveal, "w3")
        assert screen.settle().app.selected.id == "w3"


def test_a_screens_own_key_outranks_that_of_a_plugin(add_plugin, team):
    create = screen_with(BINDINGS=[Binding("y", "app.pause")])
    add_plugin(PluginScreen(name="blank", description="blank", keys="P", create=create))
    with driven(app_for(team)) as screen:
        assert notices(screen.press("P", "y")) == []
        assert screen.app.state.paused


def test_a_plugin_takes_no_key_or_name_that_is_in_use(add_plugin, team):
    add_plugin(action(keys="question_mark,P"), action(name="quit"))
    with driven(app_for(team)) as screen:
        assert problems(screen) == [
            "plugin mine, quit: is left out, since its name is taken",
            "key of poke: wants the key question_mark, which is for help; set another in [keys]",
        ]
        assert {("P", "poke it"), ("?", "help")} <= set(key_help(screen.app))


def test_the_user_can_give_a_plugin_any_key(add_plugin, team, configure):
    add_plugin(action(run=lambda agent: "Poked."))
    configure('[keys]\npoke = "?"')
    with driven(app_for(team)) as screen:
        assert notices(screen.press("P", "?")) == ["Poked."]
        assert screen.app.screen is screen.app.tree_screen


def test_the_keys_of_a_disabled_plugin_do_not_stop_the_start(team, configure):
    configure('disable = ["clipboard"]\n[keys]\ncopy_id = "C"')
    (problem,) = app_for(team).state.runtime.problems()
    assert problem.where == "[keys] copy_id"


def test_the_id_and_the_figures_are_copied(team):
    with driven(app_for(team)) as screen:
        written = []
        screen.app.state.runtime.write_terminal = written.append
        finish_actions(screen.press("down", "y"))
        finish_actions(screen.press("Y"))
    copied = [base64.b64decode(each.removeprefix("\x1b]52;c;")[:-1]).decode() for each in written]
    assert copied[0] == "w1"
    assert "calls 1, input 25k, output 1.5k, cost $0.011" in copied[1]


def test_the_prices_screen_shows_rates_and_says_what_is_unknown(log):
    write(log, call(), call(model="[b]home-made"))
    with driven(app_for(log), (120, 24)) as screen:
        screen.press("$")
        screen.run(screen.app.workers.wait_for_complete())
        lines = screen.settle().press("down").lines()
    assert "$2.50" in next(line for line in lines if LITE in line)
    assert "$" not in next(line for line in lines if "[b]home-made" in line)
    assert "No price is known." in lines[-2]


def test_the_example_distribution_adds_a_screen(add_plugin, team, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "plugins/example/src")
    add_plugin(source="from treetop_example.spenders import treetop_actions, treetop_screens")
    with driven(app_for(team)) as screen:
        assert "$0.011  w2" in screen.press("B").text()
        assert screen.press("down", "enter").app.selected.id == "w2"
        assert "Save the calls of w2" in screen.press("E").text()
