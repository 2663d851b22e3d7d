"""While nothing changes on disk, `treetop status` searches for no logs."""

import os
import time
from pathlib import Path

import pytest

from tests.support.cli import run
from tests.support.events import T0, call, write
from treetop.api import Agent, Presence, Probe
from treetop.engine.runtime import Runtime
from treetop.history import source_files
from treetop.ingest.ownership import FileOwners

LOG = Path("logs/a.treetop.jsonl")


def spend(log, usd):
    """Add a call to a tree that has ended."""
    now = time.time() - 1
    write(log, call("a", now - T0, 0, cost_usd=usd), Agent(id="a", state="done", at=now))


def status(*arguments):
    return run("status", *arguments).output.strip()


@pytest.fixture(autouse=True)
def kept_survey(monkeypatch):
    """Keep a survey of $2, and check that the next run goes by it."""
    monkeypatch.setattr(source_files, "is_settled", lambda stamp, taken_at: True)
    LOG.parent.mkdir()
    spend(LOG, 2.0)
    os.utime(LOG.parent, (0, 0))
    status()
    status()
    with monkeypatch.context() as patch:
        patch.delattr(FileOwners, "offer")
        assert status() == "$2.00 today"


def test_an_append_and_a_new_log_are_noticed():
    spend(LOG, 1.0)
    assert [status(), status()] == ["$3.00 today"] * 2
    spend(LOG.with_name("b.treetop.jsonl"), 4.0)
    assert status() == "$7.00 today"


def test_a_deleted_log_counts_until_the_history_is_forgotten():
    LOG.unlink()
    assert [status(), status(), status()] == ["$2.00 today"] * 3
    assert status("--no-history") == "idle"
    run("history", "forget", "--yes")
    assert status() == "idle"


def test_settings_and_the_window_are_noticed(configure):
    assert status("--since", "1s") == "idle"
    configure("[alerts]\nbudget_usd_per_month = 10")
    assert status() == "$2.00 today · $2.00 of $10.00 this month"
    assert status("--no-history") == status()


def test_the_probes_still_look(monkeypatch):
    class Asking(Probe):
        name = "asking"

        def look(self, desk):
            presence = Presence(alive=True)
            return [Agent(id="api", state="waiting", waiting_for="question", presence=presence)]

    monkeypatch.setattr(Runtime, "probes", [Asking()])
    assert status() == "1 needs you: api · $2.00 today"
