"""A log that was written for 0.1.0 may use the name of a later field for something else."""

import json

import pytest

from treetop.api import EventDecoder


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        ("agent", "error", {"code": 1}),
        ("agent", "compacted_at", "yesterday"),
        ("call", "region", ["us", "eu"]),
        ("tool", "polls", 12),
    ],
)
def test_a_later_field_of_another_type_costs_only_that_field(kind, name, value):
    decoder = EventDecoder()
    record = {"type": kind, "id": "x", "agent": "w", "started": 5, name: value}
    event = decoder.decode(json.dumps(record).encode())
    assert event.started == 5
    assert getattr(event, name) is None
    assert name in decoder.warnings[0]


def test_an_agents_error_can_be_a_status_number():
    event = EventDecoder().decode(b'{"type": "agent", "id": "w", "error": 429}')
    assert event.error == "429"
