"""Dates, as `--since`, `--from` and `--until` take them."""

import time
from datetime import date, timedelta

import pytest

from treetop.engine.config import Config, as_duration, parse_duration, read_toml
from treetop.engine.dates import parse_days


@pytest.fixture
def in_new_york(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("text", "hours"),
    [("2025-03-09", 23), ("2025-11-02", 25), ("20250601", 24), ("2024-02", 29 * 24)],
)
def test_a_date_lasts_from_midnight_to_midnight(in_new_york, text, hours):
    days = parse_days(text)
    assert time.localtime(days.start).tm_hour == 0
    assert days.end - days.start == hours * 3600


def test_yesterday_ends_when_today_begins():
    assert parse_days("Yesterday").end == parse_days("today").start


@pytest.mark.parametrize("text", ["2025-02-30", "2025-13", "0001-01-01", "9999-12-31", "2025-1-0"])
def test_a_date_that_cannot_be_is_refused(text):
    with pytest.raises(ValueError, match=text):
        parse_days(text)


def test_a_window_cannot_begin_in_the_future():
    with pytest.raises(ValueError, match="future"):
        parse_duration(str(date.today() + timedelta(days=2)))


def test_a_date_becomes_a_duration_for_a_host():
    seconds = int(as_duration("2025-06-01").removesuffix("s"))
    assert time.time() - seconds == pytest.approx(parse_days("2025-06-01").start, abs=60)
    assert as_duration("2d") == "2d"


def test_the_config_takes_a_date_without_quotes(tmp_path):
    path = tmp_path / "config.toml"
    path.write_text("since = 2025-06-01")
    assert read_toml(path, Config).since == "2025-06-01"
