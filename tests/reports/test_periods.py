"""`treetop report` over time: days, weeks and months, the period, and deleted logs."""

import csv
import io
import os
import re
import time

import pytest
from rich.cells import cell_len

from tests.support.cli import as_json, run
from tests.support.events import T0, call, write
from tests.support.transcripts import answer, claude, prompt
from treetop.api import Agent, Tool
from treetop.cli import output, progress

HOUR = 3600
DAY = 24 * HOUR
# T0 is 09:00 UTC on Wednesday 2026-12-02.
MIDNIGHT = -9 * HOUR


@pytest.fixture(autouse=True)
def new_year(monkeypatch):
    """Set the clock to 09:00 UTC on 2027-01-11, so that every call here lies in the past."""
    monkeypatch.setattr(time, "time", lambda: T0 + 40 * DAY)


@pytest.fixture
def terminal(monkeypatch):
    """Return a function that makes standard output a terminal of some size."""

    def resize(width, height):
        monkeypatch.setattr(output, "terminal_width", lambda: width)
        monkeypatch.setenv("LINES", str(height))

    return resize


def spend(usd, at, agent="w"):
    """A call that costs so much, and ends `at` seconds after T0."""
    return call(agent, at - 1, 1, cost_usd=usd)


def costs(*arguments):
    return {group["key"]: group["cost_usd"] for group in as_json("report", *arguments)["groups"]}


def december(log):
    """Write a month in which each day costs ten times its number."""
    return write(log, *(spend(10 * day, (day - 2) * DAY) for day in range(1, 32)))


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("day", {"2026-11-29": 1, "2026-11-30": 2, "2026-12-01": 4, "2027-01-01": 8}),
        ("week", {"2026-W48": 1, "2026-W49": 6, "2026-W53": 8}),
        ("month", {"2026-11": 3, "2026-12": 4, "2027-01": 8}),
    ],
)
def test_one_tree_is_divided_by_the_calendar_in_order_of_date(log, by, expected):
    write(log, spend(1, -3 * DAY), spend(2, -2 * DAY), spend(4, -DAY), spend(8, 30 * DAY))
    assert list(costs(log, "--by", by).items()) == list(expected.items())


@pytest.mark.parametrize(
    ("flags", "usd"),
    [
        ("--from 2026-12-02 --until 2026-12-02", 6),
        ("--from 2026-12-02", 14),
        ("--until 2026-12-02", 7),
        ("--from 2026-12 --until 2026-12", 15),
    ],
)
def test_a_period_cuts_a_tree_at_midnight_and_includes_both_days(log, flags, usd):
    times = [MIDNIGHT - 1, MIDNIGHT, MIDNIGHT + DAY - 1, MIDNIGHT + DAY]
    write(log, *map(spend, [1, 2, 4, 8], times))
    for _ in ("from the log", "from the history"):
        assert as_json("report", log, *flags.split())["totals"]["cost_usd"] == usd


def test_days_follow_the_time_zone(log, monkeypatch):
    write(log, spend(1, MIDNIGHT + HOUR), spend(2, 0))
    assert costs(log, "--by", "day") == {"2026-12-02": 3}
    monkeypatch.setenv("TZ", "EST5")
    time.tzset()
    assert costs(log, "--by", "day") == {"2026-12-01": 1, "2026-12-02": 2}
    assert costs(log, "--by", "day", "--until", "2026-12-01") == {"2026-12-01": 1}


def test_a_tool_counts_on_the_day_of_the_call_that_asked_for_it(log):
    tool = Tool(id="t", agent="w", name="bash", started=T0 + MIDNIGHT + 1, ended=T0 + MIDNIGHT + 2)
    write(log, spend(1, MIDNIGHT - 1), tool, spend(2, 0))
    assert as_json("report", log, "--until", "2026-12-01")["totals"]["tool_calls"] == 1
    assert as_json("report", log, "--from", "2026-12-02")["totals"]["tool_calls"] == 0


def test_dates_look_further_back_than_the_usual_window(home):
    claude(home, prompt(), answer("m1"))
    report = as_json("report", "--from", "2026-12-02")
    assert report["totals"]["calls"] == 1
    assert report["period"] == {"since": "all", "from": "2026-12-02", "until": None}


@pytest.mark.parametrize(("by", "calls"), [("week", 1), ("month", 1), ("day", 0)])
def test_weeks_and_months_look_further_back_than_the_usual_window(home, by, calls):
    os.utime(claude(home, prompt(), answer("m1")), (T0, T0))
    assert as_json("report", "--by", by)["totals"]["calls"] == calls
    assert as_json("report", "--by", by, "--since", "6h")["totals"]["calls"] == 0


def test_dates_in_the_wrong_order_are_refused():
    result = run("report", "--from", "2026-12-03", "--until", "2026-12-02", status=2)
    assert "swap the two dates" in result.stderr


def test_since_takes_whole_trees_and_says_which_rows_may_lack_some(log):
    ended = [spend(1, -DAY, "old"), Agent(id="old", state="done", at=T0 - DAY)]
    write(log, *ended, spend(2, -DAY), spend(4, 0))
    flags = [log, "--by", "day", "--since", "2026-12-02"]
    assert costs(*flags) == {"2026-12-01": 2, "2026-12-02": 4}
    assert "\n2026-12-01 may be incomplete" in run("report", *flags).stdout
    assert "incomplete" not in run("report", *flags, "--from", "2026-12-02").stdout
    assert "incomplete" not in run("report", log, "--by", "month", "--since", "2026-12").stdout
    text = run("report", log, "--by", "month", "--since", "2026-12-02").stdout
    assert "\n2026-12 may be incomplete" in text


def test_the_heading_names_the_days_that_hold_calls(log):
    write(log, spend(1, 0), spend(1, DAY), Agent(id="w", state="done", at=T0 + 9 * DAY))
    heading = run("report", log).stdout.splitlines()[0]
    assert heading == f"Period: all time, in {log} (1 tree, 2026-12-02 to 2026-12-03)"


@pytest.mark.parametrize("form", [[], ["--markdown"], ["--csv"]])
@pytest.mark.parametrize(
    ("flags", "period", "advice"),
    [
        ([], "trees active in the last 6h", "with --since all"),
        (["--until", "2026-11"], "until 2026-11-30", "with a later --until,"),
        (["--from", "2027-01-02"], "from 2027-01-02", "with an earlier --from,"),
    ],
)
def test_an_empty_report_names_its_period_and_how_to_widen_it(form, flags, period, advice):
    text = run("report", *flags, *form).output
    assert f"No calls found. Period: {period}." in text
    assert advice in text
    assert "$0" not in text


def test_an_empty_report_says_when_the_latest_work_was(home):
    yesterday = 39 * DAY + 2 * HOUR
    path = claude(home, prompt(yesterday - 5), answer("m1", at=yesterday))
    os.utime(path, (T0 + yesterday, T0 + yesterday))
    text = run("report").stdout
    assert "The latest work was at 2027-01-10 11:00" in text
    assert "Add --since 1d" in text


def test_a_month_by_day_is_one_table_with_bars_and_cents(log, terminal):
    terminal(80, 50)
    text = run("report", december(log), "--by", "day").stdout
    rows = [line for line in text.splitlines() if line.startswith("2026-12-")]
    assert len(rows) == 31
    assert text.count("DAY") == 1
    assert len(rows[-1]) == 80
    assert rows[15].count("█") == rows[-1].count("█") * 16 // 31
    assert re.search(r"^total .* \$4,960\.00$", text, re.MULTILINE)
    assert run("report", log, "--by", "day", "--wide").stdout.count("DAY") == 3


def test_a_month_fits_a_small_terminal_in_two_halves(log, terminal):
    terminal(80, 24)
    text = run("report", december(log), "--by", "day").stdout
    assert len(text.splitlines()) < 24
    assert max(map(len, text.splitlines())) <= 80
    shown = dict(re.findall(r"2026-12-(\d\d) +1 +\$([\d.]+) +[█-▏]", text))
    assert shown == {f"{day:02}": f"{10 * day}.00" for day in range(1, 32)}
    assert "$4,960.00" in text


def test_a_narrow_terminal_keeps_the_cost(log, terminal):
    terminal(40, 24)
    text = run("report", december(log), "--by", "day").stdout
    assert max(map(len, text.splitlines())) <= 40
    assert "$310.00" in text


def test_ascii_keeps_the_lines_and_the_bars(log):
    text = run("report", december(log), "--by", "day", "--ascii").stdout
    assert text.isascii()
    assert len(re.findall(r"^2026-12-\d\d .*\$[\d.]+ +[#|:]+$", text, re.MULTILINE)) == 31


@pytest.mark.parametrize("start", ["feature/", "機能"])
def test_long_names_that_differ_at_the_end_stay_apart(log, terminal, start):
    terminal(80, 24)
    for name in ("one", "two"):
        write(log, Agent(id=name, branch=start * 20 + name), spend(1, 0, name))
    lines = run("report", log, "--by", "branch").stdout.splitlines()
    rows = [line for line in lines if line.startswith(start)]
    assert [row.split("  ")[0][-3:] for row in rows] == ["one", "two"]
    assert max(map(cell_len, lines)) <= 80


def test_markdown_is_a_table_under_the_period(log, monkeypatch):
    monkeypatch.chdir(write(log, spend(1, 0), spend(2, DAY)).parent)
    text = run("report", log.name, "--by", "day", "--from", "2026-12", "--markdown").stdout
    assert text.splitlines() == [
        "**Period: from 2026-12-01, in run.treetop.jsonl (1 tree)**",
        "",
        "| DAY | CALLS | INPUT | HIT | OUTPUT | REASONING | COST |  |",
        "| :-- | --: | --: | --: | --: | --: | --: | :-- |",
        "| 2026-12-02 | 1 | 25k | – | 1.5k | – | $1.00 | ██████ |",
        "| 2026-12-03 | 1 | 25k | – | 1.5k | – | $2.00 | ████████████ |",
        "| **total** | **2** | **50k** | **–** | **3.0k** | **–** | **$3.00** |  |",
    ]


def test_groups_with_deleted_logs_still_count_and_are_marked(home):
    gone = claude(home, prompt(), answer("m1", 100_000, input_tokens=0))
    other = "22222222-2222-4222-8222-222222222222"
    claude(home, prompt(DAY), answer("m2", at=DAY + 1), session=other)
    command = ["report", "--by", "day", "--since", "all"]
    before = as_json(*command)
    assert before["deleted"] is None
    gone.unlink()

    part = {"trees": 1, "cost_usd": 1.5}
    group = {"key": "2026-12-02", "keys": {"day": "2026-12-02"}, **part}
    assert as_json(*command) == before | {"deleted": {**part, "groups": [group]}}
    text = run(*command).stdout
    assert re.findall(r"^\*?2026-12-\d\d", text, re.MULTILINE) == ["*2026-12-02", "2026-12-03"]
    assert "* Includes 1 tree ($1.50) with deleted logs" in text
    text = run(*command, "--markdown").stdout
    assert r"| \*2026-12-02 |" in text
    assert r"- \* Includes 1 tree ($1.50)" in text
    rows = csv.DictReader(io.StringIO(run(*command, "--csv").stdout))
    assert [row["deleted_trees"] for row in rows] == ["1", "0"]
    assert costs(*command[1:], "--no-history").keys() == {"2026-12-03"}


def test_progress_is_shown_on_a_terminal_and_then_erased(capsys, monkeypatch):
    with progress.reading_progress() as show:
        assert show is None
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr(progress, "_SHOW_AFTER_S", 0)
    with progress.reading_progress() as show:
        show(0.5)
    _, shown, erased, rest = capsys.readouterr().err.split("\r")
    assert shown == "Reading logs [##########----------]  50%"
    assert (erased, rest) == (" " * len(shown), "")
