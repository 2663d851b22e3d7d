"""A history of every format still opens, and gives the figures of its deleted logs.

`freeze.py` wrote each `tests/released/history-N`. Never edit or regenerate one.
"""

import json
import shutil

import pytest

from tests.history.freeze import RELEASED, figures
from tests.support.cli import as_json, pick, run
from tests.support.history import history_path, totals
from tests.support.transcripts import answer, claude, prompt
from treetop.history.schema import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_history_opens_whole_and_takes_new_trees(version, home):
    frozen = RELEASED / f"history-{version}"
    history_path().parent.mkdir(parents=True)
    shutil.copyfile(frozen / "history.sqlite", history_path())

    assert figures() == json.loads((frozen / "figures.json").read_text())
    assert "No problems." in run("doctor").stdout
    held = as_json("history")
    assert pick(held, "format", "set_aside") == (FORMAT_VERSION, [])
    assert held["totals"]["deleted"] == held["totals"]["trees"]

    before = totals()
    assert before["cost_usd"] > 0
    transcript = claude(home, prompt(), answer("new"))
    totals()
    transcript.unlink()
    assert totals()["calls"] == before["calls"] + 1
