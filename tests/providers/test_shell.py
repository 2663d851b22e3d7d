"""A `sleep` is found wherever it stands in a command."""

import json

import pytest

from treetop_plugins.providers.shell import sleeps


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("sleep 30", True),
        ('cd "my app" && sleep 30 && cat log', True),
        ("date\nsleep $DELAY", True),
        ("until test -f done; do sleep 5; done", True),
        ('grep "sleep " main.py', False),
        ("echo I sleep 8 hours", False),
    ],
)
def test_a_command_that_sleeps(command, expected):
    assert sleeps(json.dumps({"command": command}).encode()) is expected
