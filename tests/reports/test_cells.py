import re

import pytest

from treetop.api import UNKNOWN, Figures, format_seconds
from treetop.reports import cells

UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (0.8, "0.8s"),
        (59.9, "59.9s"),
        (59.96, "1m00s"),
        (571, "9m31s"),
        (599.6, "10m"),
        (720, "12m"),
        (3570, "1h00m"),
        (12_240, "3h24m"),
        (50_000, "14h"),
        (84_600, "1d00h"),
        (190_000, "2d05h"),
        (2_000_000, "23d"),
    ],
)
def test_a_duration_is_written_in_the_largest_unit_that_it_fills(seconds, text):
    assert format_seconds(seconds) == text


def test_every_duration_fits_five_cells_and_is_right_to_its_last_unit():
    for seconds in range(60, 1_000_000, 29):
        text = format_seconds(seconds)
        parts = [(int(amount), UNIT_S[unit]) for amount, unit in re.findall(r"(\d+)(\w)", text)]
        written_s = sum(amount * unit_s for amount, unit_s in parts)
        assert len(text) <= 5
        assert abs(written_s - seconds) <= max(parts[-1][1] / 2, seconds / 45), text


@pytest.mark.parametrize(("seconds", "text"), [(-1, "0s"), (59.9, "59s"), (191.7, "3m")])
def test_a_running_clock_has_no_fractions(seconds, text):
    assert cells.elapsed(seconds) == text


@pytest.mark.parametrize(
    ("usd", "estimated", "at_least"),
    [(0.0, "$0", UNKNOWN), (1e-6, "<$0.001", UNKNOWN), (0.0007, "~$0.0007", "≥$0.0007")],
)
def test_a_mark_is_shown_only_on_a_figure_that_it_says_something_about(usd, estimated, at_least):
    cost = frozenset({"cost_usd"})
    assert cells.dollars(Figures(cost_usd=usd, estimated=cost))[0][0] == estimated
    assert cells.dollars(Figures(cost_usd=usd, incomplete=cost))[0][0] == at_least


@pytest.mark.parametrize(("text", "shown"), [("≥0%", UNKNOWN), ("10%", "10%"), ("10", "10")])
def test_only_a_marked_zero_is_changed(text, shown):
    assert cells.quiet(text) == shown
