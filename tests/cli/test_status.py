"""`treetop status`, as one line for tmux and as Claude Code's status line."""

import json
import os
import time

import platformdirs
import pytest
from click.testing import CliRunner

from tests.support.cli import run, snapshot
from tests.support.events import T0, Model, call, flying, write
from treetop.api import Agent, AlertSettings, Quota
from treetop.cli import treetop
from treetop.cli.sources import SourceOptions
from treetop.engine.status import StatusQuestion, with_spending
from treetop.engine.survey import survey_of_view
from treetop.reports.status import status_line
from treetop.testing import run_probe
from treetop_plugins.status import line, notes
from treetop_plugins.status.notes import Notes
from treetop_plugins.status.probe import StatusLineProbe

DAY_S = 86_400


def asking(name, **fields):
    return Agent(id=name, state="waiting", waiting_for="permission", at=T0, **fields)


def quota(name, used, reset_s=3600):
    return Quota(provider="codex", name=name, used=used, at=T0, resets_at=T0 + reset_s)


def line_of(model, since_s=None, **budgets):
    view = model.view()
    view = with_spending(view, survey_of_view(view, StatusQuestion()), since_s)
    return status_line(view, AlertSettings(**budgets))


def redraw(session="s1", percent=93, resets_at=T0 + 3600, **fields):
    document = {
        "session_id": session,
        "session_name": "A private title",
        "model": {"display_name": "Opus"},
        "cost": {"total_cost_usd": 0.12},
        "context_window": {
            "context_window_size": 1_000_000,
            "current_usage": {"input_tokens": 700, "cache_read_input_tokens": 150_000},
            "used_percentage": 38,
        },
        "rate_limits": {"five_hour": {"used_percentage": percent, "resets_at": resets_at}},
    }
    return json.dumps(document | fields).encode()


def serve(data):
    result = CliRunner().invoke(treetop, ["status", "--claude-code"], input=data)
    assert result.exit_code == 0
    return result.output


def test_with_nothing_to_say_it_says_idle():
    assert run("status").output == "idle\n"


def test_the_line_has_who_waits_who_works_the_days_cost_and_the_fullest_quota():
    quotas = (quota("5h", 0.93), quota("7d", 0.61), quota("1h", 0.99, reset_s=10))
    model = Model(
        asking("a", cwd="/src/api"),
        asking("b", cwd="/src/web", quotas=quotas),
        call("c", at=-DAY_S, cost_usd=5.0),
        call("c", cost_usd=1.25),
        flying("d", at=90),
    )
    line = line_of(model)
    assert line.startswith("2 need you: api, web · ")
    assert line.endswith(" busy · $1.25 today · codex 5h 93%, resets 10:00")


def test_a_short_window_gives_a_lower_bound_for_the_day():
    assert "≥$1.25 today" in line_of(Model(call(cost_usd=1.25)), since_s=600)


def test_it_shows_the_budgets():
    model = Model(call(at=-DAY_S, cost_usd=5.0), call(cost_usd=1.25))
    line = line_of(model, budget_usd_per_day=1, budget_usd_per_month=50)
    assert line == "$1.25 today, over $1.00 · $6.25 of $50.00 this month"


def test_text_from_a_log_is_no_format_or_escape():
    hostile = "#(id)#[x]%F$(a)`b`\\e\x1b[1m"
    report = Quota(provider=hostile, name=hostile, used=0.5, at=T0)
    line = line_of(Model(asking("a", label=hostile, quotas=(report,))))
    assert set(line.removesuffix("%")).isdisjoint("#()[]%$`\\\x1b")


def test_it_reads_a_log(log):
    write(log, Agent(id="api", state="waiting", waiting_for="question", at=time.time()))
    assert run("status", log).output == "1 needs you: api\n"


def test_a_fault_is_one_line(monkeypatch):
    monkeypatch.setattr(SourceOptions, "survey", lambda *_: 1 / 0)
    assert len(run("status", status=1).output.splitlines()) == 1


def test_claude_codes_line_keeps_the_window_apart_from_auto_compaction(tmp_path):
    assert line.status_line(redraw(), tmp_path, T0) == (
        "Opus · context 151k of 1.0M, 38% of auto-compact · $0.12 · 5h 93%, resets 10:00"
    )


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\xff{",
        b"[]",
        b"{}",
        b"[" * 100_000,
        redraw(session="../escape"),
        redraw(percent="high", context_window=[], cost=None),
        redraw(model={"display_name": "two\nlines\x1b[2J"}, transcript_path="\0"),
    ],
    ids=range(8),
)
def test_any_input_gives_one_printable_line(data, home, configure):
    configure("not = [toml")
    text = serve(data).removesuffix("\n")
    assert text
    assert text.isprintable()
    assert not list(home.rglob("*escape*"))


def test_a_folder_that_cannot_be_written_does_not_cost_the_line(tmp_path):
    (tmp_path / "file").touch()
    text = line.status_line(redraw(), tmp_path / "file", T0)
    assert text.startswith("Opus")
    assert text.endswith("not saved for treetop")


def test_notes_are_private_few_and_without_text(tmp_path, monkeypatch):
    monkeypatch.setattr(notes, "MAX_NOTES", 3)
    for number in range(5):
        line.status_line(redraw(f"s{number}"), tmp_path, T0)
    files = list(Notes(tmp_path).folder.iterdir())
    assert [file.stat().st_mode & 0o777 for file in files] == [0o600] * 3
    assert not any("private" in file.read_text() for file in files)


def test_a_quota_is_dated_by_when_it_changed(tmp_path):
    transcript = tmp_path / "transcript"
    transcript.touch()
    os.utime(transcript, (T0 - 500, T0 - 500))

    def dated(percent, now):
        line.status_line(redraw(percent=percent, transcript_path=str(transcript)), tmp_path, now)
        return Notes(tmp_path).read("s1").quotas[0].at

    assert dated(40, T0) == T0 - 500
    assert dated(40, T0 + 60) == T0 - 500
    assert dated(41, T0 + 90) == T0 + 90


def test_the_probe_follows_the_notes_of_the_sessions_that_were_read(tmp_path):
    trees = Model(Agent(id="s1", provider="claude-code", at=T0)).view().trees
    probe = StatusLineProbe(Notes(tmp_path))
    assert run_probe(probe, trees) == []
    line.status_line(redraw("other"), tmp_path, T0)
    for percent in (40, 50):
        line.status_line(redraw(percent=percent), tmp_path, T0)
        (event,) = run_probe(probe, trees, paths=[tmp_path])
        assert (event.id, event.context_window) == ("s1", 1_000_000)
        assert event.quotas[0].used == percent / 100


def test_a_learned_quota_shows_without_its_session_and_beside_a_damaged_note():
    serve(redraw(resets_at=time.time() + 3600))
    (Notes(platformdirs.user_state_path("treetop")).folder / "s2.json").write_text("{")
    result = snapshot()
    assert (result["agents"], result["problems"]) == ([], [])
    assert [(each["name"], each["used"]) for each in result["quotas"]] == [("5h", 0.93)]
    assert [alert["kind"] for alert in result["alerts"]] == ["quota"]
