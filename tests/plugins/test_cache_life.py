"""The column that counts down to the end of a waiting agent's prompt cache."""

import pytest

from tests.support.events import T0, call
from treetop.api import Agent
from treetop.testing import run_column
from treetop_plugins.run_columns import treetop_columns


@pytest.mark.parametrize(
    ("state", "written_for_1h", "later_s", "cell"),
    [
        ("waiting", 0, 30, "~4m"),
        ("waiting", 0, 290, "<1m"),
        ("waiting", 0, 301, None),
        ("waiting", 900, 301, "~54m"),
        ("waiting", None, 30, None),
        ("done", 0, 30, None),
    ],
)
def test_the_time_left(state, written_for_1h, later_s, cell):
    column = next(column for column in treetop_columns() if column.key == "warm")
    events = [
        call(model="claude-sonnet-4-5", cache_write=900, cache_write_1h=written_for_1h),
        Agent(id="w", state=state, at=T0 + 2),
    ]
    assert run_column(column, events, now=T0 + later_s) == {"w": cell}
