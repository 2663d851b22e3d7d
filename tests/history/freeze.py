"""Freezes a history of the current format, which all later releases must open.

Run `python -m tests.history.freeze` once for each new format. The figures come from the logs alone,
and the logs are then deleted.
"""

import json
import os
import shutil
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.support.cli import ROOT, as_json, run
from tests.support.history import ALL, history_path
from tests.support.truth import copy_of
from treetop.history.schema import FORMAT_VERSION

RELEASED = ROOT / "tests/released"
CASES = (
    "claude-code/fanout",
    "codex/resume",
    "gemini-cli/fanout",
    "muse-code/fanout",
    "opencode/resume",
    "takt/claude",
    "verifiers/eval",
)
EVENT_LOGS = RELEASED / "0.1.0/home/.local/state/treetop/events"
GROUPINGS = ("provider", "model", "project", "day")
# Costs are left out, since they follow the prices of the release that opens the history.
COUNTS = (
    *("calls", "tool_calls", "input", "cache_read", "cache_write", "output", "reasoning"),
    *("truncated", "failed_attempts", "model_s", "tool_s"),
)


def figures(*flags):
    """The counts of each group in a report on all time, for each grouping."""
    reports = {by: as_json("report", "--by", by, *ALL, *flags) for by in GROUPINGS}
    return {
        by: {group["key"]: {name: group[name] for name in COUNTS} for group in report["groups"]}
        for by, report in reports.items()
    }


def fill_history(home):
    """Store trees of every provider in each state that a row can have, and return the figures."""
    for case in CASES:
        copy_of(case, home)
    shutil.copytree(EVENT_LOGS, history_path().parent / "events")
    wanted = figures("--no-history")
    run("report", *ALL)
    run("report", copy_of("codex/legacy", home / ".named") / ".codex")

    min(home.glob(".claude/projects/*/*/subagents/*.jsonl")).unlink()
    with closing(sqlite3.connect(next(home.rglob("opencode.db")), isolation_level=None)) as store:
        (lost,) = store.execute("select id from session where parent_id is null").fetchone()
        store.execute("delete from session where ? in (id, parent_id)", [lost])
        for table in ("message", "part"):
            store.execute(f"delete from {table} where session_id not in (select id from session)")
    assert figures() == wanted
    return wanted


def main():
    target = RELEASED / f"history-{FORMAT_VERSION}"
    if target.exists():
        sys.exit(f"{target} exists, and must never change.")
    with tempfile.TemporaryDirectory(prefix="treetop-") as home:
        os.environ.clear()
        os.environ.update(HOME=home, TZ="UTC")
        time.tzset()
        os.chdir(home)
        wanted = fill_history(Path(home))
        target.mkdir()
        shutil.copyfile(history_path(), target / "history.sqlite")
        (target / "figures.json").write_text(json.dumps(wanted, indent=1) + "\n")


if __name__ == "__main__":
    main()
