"""A repeated report spends most of its time on imports, so it must leave out the large ones."""

import os
import time

from tests.support.cli import run_process
from tests.support.events import call, write

# Longer than the tick of a file system's clock, within which a file is not trusted to be unchanged.
SETTLING_S = 0.05
UNNEEDED = {
    "treetop.engine.monitor",
    "treetop.model.forest",
    "treetop_plugins.alerts.cap.cut_off",
    "treetop_plugins.providers.claude_code.probe",
    "textual",
    "zstandard",
}


def modules_of_report(log):
    result = run_process("report", "--by", "day", log, env=os.environ | {"PYTHONVERBOSE": "1"})
    assert result.returncode == 0
    lines = result.stderr.splitlines()
    return {line.split("'")[1] for line in lines if line.startswith("import '")}


def test_a_repeated_report_imports_no_model_rule_or_probe(tmp_path):
    log = write(tmp_path / "run.treetop.jsonl", call(output=1))
    time.sleep(SETTLING_S)
    assert "treetop.model.forest" in modules_of_report(log)
    assert not modules_of_report(log) & UNNEEDED
