"""While no log is deleted, an answer from the history equals a read without it."""

import json
import os
import shutil
import time

import pytest

from tests.support.changing_logs import EVENTS, ChangingLogs
from tests.support.cli import ROOT
from tests.support.events import T0
from tests.support.surveys import agents_in, assert_as_without_history, read, totals_in
from tests.support.transcripts import SONNET
from tests.support.truth import CASES, copy_of
from treetop.ingest import workers
from treetop.ingest.log_file import LogFile

SMALL_CASES = sorted(path.parent for path in (ROOT / "tests/cases").glob("*/case.json"))
DAY_S = 86_400


@pytest.fixture
def files(home):
    return ChangingLogs(home)


def write_events(home, name, *events):
    path = home / EVENTS / f"{name}.treetop.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def call(at, **fields):
    usage = {"input": 1000, "output": 10}
    times = {"started": at - 1, "ended": at}
    return {"type": "call", "id": "c", "agent": "a", "usage": usage} | times | fields


@pytest.mark.parametrize("case", CASES)
def test_a_recording(case, home, monkeypatch):
    copy_of(case, home)
    monkeypatch.chdir(home / "project" if (home / "project").exists() else home)
    assert assert_as_without_history().trees


def test_all_small_cases_together_as_a_named_path():
    assert len(assert_as_without_history(*SMALL_CASES).trees) >= len(SMALL_CASES)


def test_a_second_answer_reads_no_log(files, monkeypatch):
    """Otherwise all these tests would pass with a history that did nothing."""
    files.start_tree("claude")
    files.add_bad_line(files.logs[0])
    first = read()
    monkeypatch.delattr(LogFile, "read")
    second = read()
    assert agents_in(second) == agents_in(first)
    assert second.problems == first.problems != ()


@pytest.mark.parametrize("kind", ["claude", "codex", "events"])
@pytest.mark.parametrize("line", [b"{broken\n", b"\xff\xfe\n", b'{"type": 7}\n' * 9])
def test_bad_lines_stay_listed(kind, line, files):
    files.start_tree(kind)
    path = files.logs[0].path
    path.write_bytes(path.read_bytes() + line)
    assert assert_as_without_history().problems


def test_a_rewrite_in_the_middle_with_the_same_size_and_time(home):
    calls = [call(T0 + number, id=f"c{number}") for number in range(200)]
    path = write_events(home, "run", *calls)
    os.utime(path, (T0, T0))
    read()
    calls[100]["usage"]["output"] = 99
    os.utime(write_events(home, "run", *calls), (T0, T0))
    assert totals_in(assert_as_without_history()).output == 199 * 10 + 99


def test_a_fork_shares_calls_with_a_stored_tree_until_it_is_rewritten(files):
    files.start_tree("claude")
    original = files.logs[0]
    read()
    other_session = "f" + original.tree[1:]
    fork = original.path.with_stem(other_session)
    fork.write_text(original.path.read_text().replace(original.tree, other_session))
    assert totals_in(assert_as_without_history()).calls == 1
    fork.write_text(fork.read_text().replace("msg_01", "msg_02"))
    assert totals_in(assert_as_without_history()).calls == 2


@pytest.mark.parametrize("origin", ["wire", "trace"])
def test_a_twin_without_a_shared_id_arrives_later(origin, home):
    write_events(home, "log", call(T0))
    read()
    write_events(home, "twin", call(T0 + 1.4, id="other", agent="b", origin=origin))
    assert totals_in(assert_as_without_history()).calls == 1


def test_a_run_of_takt_claims_sessions_that_were_stored_without_it(home, monkeypatch):
    copy_of("takt/cutoff", home)
    alone = agents_in(assert_as_without_history())
    monkeypatch.chdir(home / "project")
    assert agents_in(assert_as_without_history()) != alone
    monkeypatch.chdir(home / ".codex")
    assert agents_in(assert_as_without_history()) == alone


def test_muses_catalogue_of_models_goes_and_comes_back(home):
    copy_of("muse-code/fanout", home)
    catalogue = next(home.rglob("model-catalog"))
    with_it = agents_in(read())
    shutil.move(catalogue, home / "aside")
    assert agents_in(assert_as_without_history()) != with_it
    shutil.move(home / "aside", catalogue)
    assert agents_in(assert_as_without_history()) == with_it


@pytest.mark.parametrize("in_workers", [False, True], ids=["one process", "workers"])
def test_codex_names_a_thread_in_another_file(in_workers, files, home, monkeypatch):
    if in_workers:
        monkeypatch.setattr(workers, "WORTHWHILE_BYTES", 0)
    files.start_tree("codex")
    files.start_tree("codex")
    read()
    thread = files.logs[0].tree
    for title in ("first", "second"):
        entry = {"id": thread, "thread_name": title}
        (home / ".codex/session_index.jsonl").write_text(json.dumps(entry) + "\n")
        assert title in agents_in(read())[thread].label


def test_a_file_whose_name_is_not_text(home):
    path = write_events(home, os.fsdecode(b"\xff"), call(T0), ["a bad line"])
    assert assert_as_without_history().problems
    path.unlink()
    assert totals_in(read()).calls == 1


def test_a_busy_agent_falls_silent_although_no_file_changes(home, monkeypatch):
    now = time.time()
    write_events(home, "run", {"type": "agent", "id": "a", "state": "running", "at": now})
    assert agents_in(assert_as_without_history())["a"].doing == "running"
    monkeypatch.setattr(time, "time", lambda: now + DAY_S)
    assert agents_in(assert_as_without_history())["a"].doing == "silent"


def test_a_time_in_the_future_comes(home, monkeypatch):
    now = time.time()
    write_events(home, "run", call(now + DAY_S))
    assert assert_as_without_history().trees[0].last_active < now + DAY_S
    monkeypatch.setattr(time, "time", lambda: now + 2 * DAY_S)
    assert assert_as_without_history().trees[0].last_active == now + DAY_S


def test_half_a_line_is_a_problem_once_it_is_abandoned(home, monkeypatch):
    now = time.time()
    path = write_events(home, "run", call(now - 9), call(now - 5, id="last"))
    path.write_text(path.read_text()[:-20])
    assert not assert_as_without_history().problems
    monkeypatch.setattr(time, "time", lambda: now + 60)
    assert assert_as_without_history().problems


def test_windows_of_time(home):
    now = time.time()
    for days in (1, 3, 5):
        at = now - days * DAY_S
        os.utime(write_events(home, f"run{days}", call(at)), (at, at))
    write_events(home, "touched", call(now - 7 * DAY_S))
    for days, trees in [(2, 1), (8, 4), (4, 2), (0.5, 0)]:
        assert len(assert_as_without_history(since_s=days * DAY_S).trees) == trees


@pytest.mark.parametrize(
    "setting",
    ["cap = 50", f'caps."{SONNET}" = 50', f'prices."{SONNET}" = {{ input = 1, output = 2 }}'],
)
def test_a_setting_changes(setting, files, configure):
    files.start_tree("claude")
    before = agents_in(read())
    configure(setting)
    assert agents_in(assert_as_without_history()) != before
    configure("")
    assert agents_in(assert_as_without_history()) == before


def test_the_time_zone_changes(files, monkeypatch):
    files.start_tree("claude")
    before = agents_in(read())
    monkeypatch.setenv("TZ", "JST-9")
    time.tzset()
    assert agents_in(assert_as_without_history()) != before
