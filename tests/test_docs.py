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
from scripts import api_reference
from tests.support.api_surface import describe, public_objects
from tests.support.cli import ROOT, pick, run, snapshot
from tests.support.docs import code_block, python_blocks, replace_with_blocks
from tests.support.plugins import install
from tests.support.screen import app_for
from tests.support.terminal import Terminal
from treetop.api._hooks import Hooks
from treetop.cli import treetop as program
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.reports.groupings import KEYS
from treetop.reports.metrics import Metrics
from treetop.ui.themes import ROLES

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.glob("*.md"))]
REFERENCE = sorted(DOCS.glob("api/*.md"))
HOOKS = [name for name in vars(Hooks) if name.startswith("treetop_")]
EVENTS = treetop.api.Agent, treetop.api.Call, treetop.api.Tool, treetop.api.Usage


def missing(page, names):
    """Return the names that the page does not mention in backticks."""
    code = " ".join(re.findall(r"`+([^`]+)`+", (DOCS / page).read_text()))
    return sorted(set(names) - set(re.findall(r"[\w-]+", code)))


def test_the_reference_is_current():
    written = {page.name: page.read_text() for page in REFERENCE}
    assert written == api_reference.pages(), "Run scripts/api_reference.py."


def test_the_reference_explains_everything():
    text = "".join(api_reference.pages().values())
    assert [line for line in text.splitlines() if api_reference.NO_DESCRIPTION in line] == []


def test_the_reference_has_every_public_name_member_and_parameter():
    sections = {}
    for text in api_reference.pages().values():
        sections |= dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", text, re.DOTALL | re.MULTILINE))
    for full_name, value in public_objects().items():
        name = full_name.rpartition(".")[2]
        # An older name of a class only points to the newer one.
        section = sections[name] + sections.get(getattr(value, "__name__", name), "")
        for base in getattr(value, "__mro__", ()):
            section += sections.get(base.__name__, "")
        for fact in describe(name, value):
            for member in re.findall(r"(?<=\.)\w+(?= exists)|(?<=\()\w+(?=:)", fact):
                assert re.search(rf"\b{member}\b", section), fact


def test_the_overview_leads_to_every_hook_and_page_of_the_reference():
    assert missing("plugin-api.md", HOOKS) == []
    overview = (DOCS / "plugin-api.md").read_text()
    assert [page.name for page in REFERENCE if f"(api/{page.name})" not in overview] == []


def test_every_helper_for_tests_is_in_the_guide():
    assert missing("testing-plugins.md", treetop.testing.__all__) == []


def test_every_column_and_key_is_documented():
    app = app_for()
    assert missing("watching.md", [*app.state.columns, *app.key_actions]) == []


def test_every_setting_and_theme_role_is_documented():
    assert missing("configuration.md", [*Config.__struct_fields__, *ROLES]) == []


def test_every_alert_and_its_settings_are_documented():
    kinds = [rule.kind for rule in Runtime(Config()).rules]
    assert missing("alerts.md", [*kinds, *treetop.api.AlertSettings.__struct_fields__]) == []


def test_every_provider_is_documented():
    names = [provider.name for provider in Runtime(Config()).providers]
    assert missing("providers.md", names) == []


@pytest.mark.parametrize("event", EVENTS)
def test_every_field_of_an_event_is_in_the_manual_and_in_its_docstring(event):
    assert missing("event-log.md", event.__struct_fields__) == []
    assert [name for name in event.__struct_fields__ if f" {name}: " not in event.__doc__] == []


def test_every_grouping_of_a_report_is_documented():
    assert missing("reports.md", KEYS) == []


def test_every_metric_is_documented():
    metrics = Metrics(lambda: treetop.api.View(now=0), [], None).collect()
    names = [f"{each.name}_total" if each.type == "counter" else each.name for each in metrics]
    assert missing("ssh-and-ci.md", names) == []


def test_every_command_is_documented_and_has_help():
    manual = "".join(page.read_text() for page in PAGES)
    for name in set(program.list_commands(click.Context(program))) - {"top"}:
        assert f"treetop {name}" in manual
        assert run(name, "--help").stdout.startswith(f"Usage: treetop {name}")


@pytest.mark.parametrize("page", PAGES + REFERENCE, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target
        assert linked.exists()
        if anchor:
            heading = anchor.replace("-", " ")
            assert f"# {heading}\n" in linked.read_text().lower()


def test_the_example_config_and_theme_are_valid(configure):
    configure(code_block(DOCS / "configuration.md", "since ="))
    configure(code_block(DOCS / "configuration.md", "[colors]"), "themes/mine.toml")
    assert "No problems." in run("doctor").stdout
    assert app_for().keymap["quit"] == "q,ctrl+q"


def test_the_event_logs_python_example():
    exec(code_block(DOCS / "event-log.md", "EventLog("), {})
    assert pick(snapshot()["totals"], "agents", "output") == (2, 40)


def test_the_event_logs_json_example(log):
    log.write_text(code_block(DOCS / "event-log.md", '"type":"agent"'))
    totals = snapshot(log)["totals"]
    assert pick(totals, "calls", "tool_calls") == (1, 1)
    assert totals["cost_usd"] == 0.01125
    assert totals["latency_p50_s"] == 5


def test_the_examples_of_testing_a_plugin_pass():
    for number, code in enumerate(python_blocks(DOCS / "testing-plugins.md")):
        Path(f"test_example_{number}.py").write_text(code)
    result = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert "4 passed" in result.stdout


def test_the_example_of_a_probe_passes(tmp_path):
    example = {}
    exec(code_block(DOCS / "probes.md", "AcmeProbe"), example)
    example["test_the_probe"](tmp_path)


def test_the_tutorial_gets_a_new_format_live_on_the_screen(tmp_path):
    tutorial = DOCS / "writing-a-plugin.md"
    run("plugins", "new", "hive")
    os.chdir("treetop-hive")
    replacements = {
        "tests/logs/run.hive.jsonl": "buzz",
        "tests/expected.json": '"agents"',
        "treetop_hive.py": "HiveReader",
    }
    replace_with_blocks(tutorial, replacements)
    subprocess.run([sys.executable, "-m", "pytest", "-q"], check=True)
    install(tmp_path, "hive", Path("treetop_hive.py").read_text())
    with Terminal("tests/logs", env={"PYTHONPATH": str(tmp_path)}) as terminal:
        terminal.shows("queen", "scout")
        subprocess.run(code_block(tutorial, "echo"), shell=True, check=True)
        assert re.search(r"forager +model", terminal.shows("forager"))
