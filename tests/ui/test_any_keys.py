"""No sequence of keys, on any screen and at any size, ends the application."""

from random import Random

import pytest

from scripts.screenshot import demo_app
from tests.support.screen import driven
from treetop.ui.keys import ACTIONS

KEYS = [action.keys.split(",")[0] for name, action in ACTIONS.items() if name != "quit"]


@pytest.mark.parametrize("size", [(20, 5), (60, 15), (130, 45)], ids=str)
def test_random_keys(size):
    with driven(demo_app(), size) as screen:
        screen.press(*Random(size[0]).choices(KEYS, k=40))
        assert screen.app.is_running
        assert screen.app.state.runtime.problems() == []
