"""Broken, huge or unreadable input is named, and the rest is read."""

import json
import os
import resource
import subprocess

import pytest

from tests.support.cli import TREETOP, pick, run, snapshot
from tests.support.events import append, call, write
from treetop.ingest.tail import MAX_LINE_BYTES

GOOD = {"type": "call", "id": "good", "agent": "w", "usage": {"input": 10, "output": 5}}


def bad_call(**fields):
    return {"type": "call", "id": "bad", "agent": "w", **fields}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"type":"call",\n', "not valid JSON"),
        (b"[1,2]\n", "Expected `object`"),
        (b'{"id":"x"}\n', "no `type`"),
        (b'{"type":"call","id":"x"}\n', "must name its `agent`"),
        (b'{"type":"agent","id":"caf\xe9"}\n', "not UTF-8"),
        (
            b'{"type":"agent","id":"x","more":' + b"[" * 100_000 + b"]" * 100_000 + b"}\n",
            "nested too deeply",
        ),
        (bad_call(usage={"input": -1}), ">= 0"),
        (bad_call(usage={"output": 10**400}), "output"),
        (bad_call(usage={"output": 1.5}), "output"),
        (bad_call(usage={"input": 1, "cache_read": 2}), "must include cache_read"),
        (bad_call(started="yesterday"), "neither epoch seconds nor RFC 3339"),
        (bad_call(started=1798216052000), "is it in milliseconds?"),
        (bad_call(stop="whatever"), "partly read: `stop` is 'whatever'"),
        (bad_call(cost_usd=float("nan")), "partly read: `cost_usd` is 'NaN'"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_broken_line_is_skipped_and_named_and_the_rest_is_read(line, cause, log):
    seen = snapshot(append(log, GOOD, line, GOOD | {"id": "also good"}))
    (problem,) = seen["problems"]
    assert pick(problem, "where", "line") == (str(log), 2)
    assert cause in problem["message"]
    assert seen["totals"]["output"] == 10


def test_a_file_as_people_save_it_reads_like_a_clean_one(log):
    floats = GOOD | {
        "usage": {"input": 10.0, "output": "5"},
        "started": "2026-12-02 10:00:00+01:00",
        "more": float("nan"),
    }
    ending = {"type": "call", "id": "good", "ended": "2026-12-02t09:00:03z", "model": None}
    append(
        log,
        b"\xef\xbb\xbf" + json.dumps(floats).encode() + b"\r\n \r\n",
        {"type": "note"},
        json.dumps(ending).encode(),
    )
    seen = snapshot(log)
    assert seen["problems"] == []
    assert pick(seen["totals"], "input", "output", "latency_p50_s") == (10, 5, 3)


def test_many_broken_lines_are_counted_and_not_all_listed(log):
    problems = snapshot(append(log, GOOD, *[b"x\n"] * 1000))["problems"]
    assert len(problems) == 6
    assert sum(problem["count"] for problem in problems) == 1000


@pytest.mark.parametrize(
    "command",
    [["snapshot"], ["timeline"], ["doctor"], ["report", "--by", "label,tag,model"], ["events"]],
)
def test_text_from_logs_stays_text(command, log):
    nasty = "[/bold]\x1b]0;owned\x07\x9b\u202e\ud800\nend"
    agent = {"type": "agent", "id": nasty, "label": nasty, "tags": [nasty], "provider": nasty}
    text = run(
        *command, append(log, agent, GOOD | {"agent": nasty, "model": nasty, "stop": "length"})
    ).output
    assert "[/bold]" in text
    assert not set(text) & set("\x1b\x07" if command == ["events"] else "\x1b\x07\x9b\u202e")


def test_a_line_of_several_megabytes_is_read(log):
    assert snapshot(append(log, GOOD | {"more": "x" * 2 * 10**7}))["totals"]["output"] == 5


def test_a_gigabyte_with_no_newline_is_refused_by_name_under_a_memory_cap(log):
    append(log, GOOD)
    os.truncate(log, 2**30)
    append(log, b"\n", GOOD | {"id": "after"})
    printed = subprocess.check_output(
        [*TREETOP, "snapshot", "--json", log],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29)),
    )
    seen = json.loads(printed)
    assert [problem["message"] for problem in seen["problems"]] == [
        f"{log}:2: skipped a line of over {MAX_LINE_BYTES >> 20} MB"
    ]
    assert seen["totals"]["output"] == 10


def test_symlink_loops_and_a_fifo_do_no_harm(log, tmp_path):
    write(log, call())
    (tmp_path / "again").symlink_to(tmp_path)
    (tmp_path / "self.treetop.jsonl").symlink_to("self.treetop.jsonl")
    fifo = tmp_path / "pipe.treetop.jsonl"
    os.mkfifo(fifo)
    assert snapshot(tmp_path)["totals"]["calls"] == 1
    assert "neither a file nor a folder" in snapshot(fifo)["problems"][0]["message"]


def test_unreadable_files_and_folders_are_named(log, tmp_path, unprivileged):
    write(log, call())
    write(tmp_path / "secret.treetop.jsonl", call()).chmod(0)
    (tmp_path / "closed").mkdir(0)
    seen = unprivileged(tmp_path)
    (tmp_path / "closed").chmod(0o700)
    assert seen["totals"]["calls"] == 1
    assert sorted(os.path.basename(each["where"]) for each in seen["problems"]) == [
        "closed",
        "secret.treetop.jsonl",
    ]


def test_a_missing_path_gets_one_sentence():
    assert run("snapshot", "nowhere", status=1).stderr == "treetop: nowhere does not exist.\n"


def test_a_file_that_no_provider_knows_is_named(tmp_path):
    assert (
        "no log that a provider knows"
        in run("snapshot", append(tmp_path / "notes.txt", b"hello\n")).stderr
    )


def test_a_log_of_a_later_schema_says_to_upgrade(log):
    assert (
        "upgrade treetop"
        in snapshot(append(log, {"type": "header", "schema": 2}, GOOD))["problems"][0]["message"]
    )
