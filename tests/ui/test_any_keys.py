"""No sequence of keys, on any screen and at any size, ends the application."""

from random import Random

import pytest

from tests.support.events import call, write
from tests.support.screen import app_for, driven
from tests.support.truth import RECORDINGS
from treetop.api import Agent
from treetop.ui.keys import ACTIONS

KEYS = [action.keys.split(",")[0] for name, action in ACTIONS.items() if name != "quit"]


@pytest.mark.parametrize("size", [(20, 5), (60, 15), (130, 45)], ids=str)
def test_random_keys(size, log):
    write(log, Agent(id="w", label="請求書を解析する 한국어 [b]é[/]" * 3), call(stop="length"))
    with driven(app_for(log, RECORDINGS / "codex", RECORDINGS / "verifiers"), size) as screen:
        screen.press(*Random(size[0]).choices(KEYS, k=40))
        assert screen.app.is_running
        assert screen.app.state.runtime.problems() == []
