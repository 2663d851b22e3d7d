"""The manual names everything, and its examples run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

import treetop.api
import treetop.testing
from tests.support.cli import ROOT, pick, run, snapshot
from tests.support.docs import code_block, python_blocks
from tests.support.plugins import install
from tests.support.screen import app_for
from tests.support.terminal import Terminal
from treetop.api._hooks import Hooks
from treetop.cli import treetop as program
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.reports.groups import KEYS
from treetop.reports.metrics import Metrics
from treetop.ui.keys import ACTIONS
from treetop.ui.themes import ROLES

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.glob("*.md"))]
HOOKS = [name for name in vars(Hooks) if name.startswith("treetop_")]
EVENTS = treetop.api.Agent, treetop.api.Call, treetop.api.Tool, treetop.api.Usage


def missing(page, names):
    code = " ".join(re.findall(r"`+([^`]+)`+", (DOCS / page).read_text()))
    return sorted(set(names) - set(re.findall(r"[\w-]+", code)))


def test_every_hook_and_public_name_is_documented():
    assert missing("plugin-api.md", [*HOOKS, *treetop.api.__all__]) == []
    assert missing("testing-plugins.md", treetop.testing.__all__) == []
    assert all(getattr(Hooks, name).__doc__ for name in HOOKS)


def test_every_column_key_setting_alert_provider_field_and_metric_is_documented():
    runtime = Runtime(Config())
    metrics = Metrics(lambda: treetop.api.View(now=0), [], None).collect()
    names = {
        "watching.md": [*app_for().session.columns, *ACTIONS],
        "configuration.md": [*Config.__struct_fields__, *ROLES],
        "alerts.md": [
            *(rule.kind for rule in runtime.rules),
            *treetop.api.AlertSettings.__struct_fields__,
        ],
        "providers.md": [provider.name for provider in runtime.providers],
        "event-log.md": [name for event in EVENTS for name in event.__struct_fields__],
        "reports.md": KEYS,
        "ssh-and-ci.md": [
            metric.name + "_total" * (metric.type == "counter") for metric in metrics
        ],
    }
    assert {page: absent for page in names if (absent := missing(page, names[page]))} == {}


def test_every_command_is_documented_and_has_help():
    manual = "".join(page.read_text() for page in PAGES)
    for name in set(program.list_commands(click.Context(program))) - {"top"}:
        assert f"treetop {name}" in manual
        assert run(name, "--help").stdout.startswith(f"Usage: treetop {name}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        assert (
            not anchor
            or f"# {anchor.replace('-', ' ')}\n" in (page.parent / target).read_text().lower()
        )


def test_the_example_config_and_theme_are_valid(configure):
    configure(code_block(DOCS / "configuration.md", "since ="))
    configure(code_block(DOCS / "configuration.md", "[colors]"), "themes/mine.toml")
    assert "No problems." in run("doctor").stdout
    assert app_for().session.keymap.keys("quit") == ["q", "^q"]


def test_the_event_logs_examples(log):
    exec(code_block(DOCS / "event-log.md", "EventLog("), {})
    assert pick(snapshot()["totals"], "agents", "output") == (2, 40)
    log.write_text(code_block(DOCS / "event-log.md", '"type":"agent"'))
    assert pick(snapshot(log)["totals"], "calls", "tool_calls", "cost_usd", "latency_p50_s") == (
        1,
        1,
        0.01125,
        5,
    )


def test_the_examples_of_testing_a_plugin_pass():
    for number, code in enumerate(python_blocks(DOCS / "testing-plugins.md")):
        Path(f"test_example_{number}.py").write_text(code)
    result = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert "4 passed" in result.stdout


def test_the_tutorial_gets_a_new_format_live_on_the_screen(tmp_path):
    tutorial = DOCS / "writing-a-plugin.md"
    run("plugins", "new", "hive")
    os.chdir("treetop-hive")
    steps = {
        "tests/logs/run.hive.jsonl": "buzz",
        "tests/expected.json": '"agents"',
        "treetop_hive.py": "HiveReader",
    }
    for name, mark in steps.items():
        assert Path(name).exists()
        Path(name).write_text(code_block(tutorial, mark))
    subprocess.run([sys.executable, "-m", "pytest", "-q"], check=True)
    install(tmp_path, "hive", Path("treetop_hive.py").read_text())
    with Terminal("tests/logs", env={"PYTHONPATH": str(tmp_path)}) as terminal:
        terminal.shows("queen", "scout")
        subprocess.run(code_block(tutorial, "echo"), shell=True, check=True)
        assert re.search(r"forager +model", terminal.shows("forager"))
