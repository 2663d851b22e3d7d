"""Each hook's example in the manual is installed as a plugin, and has the effect that it claims."""

import re
import sys
import time
import tomllib
from pathlib import Path

import pytest

from scripts import api_reference
from tests.support.cli import ROOT, by_label, eventually, pick, run, snapshot
from tests.support.docs import code_block
from tests.support.events import write
from tests.support.plugins import install
from tests.support.screen import app_for, driven
from treetop.api import Call
from treetop.api._hooks import Hooks
from treetop.engine.config import Config
from treetop.engine.runtime import PluginContext, Runtime
from treetop.ingest.plugins import installed

PAGE = ROOT / "docs/hooks.md"
HOOKS = [name for name in vars(Hooks) if name.startswith("treetop_")]
LOG = Path("run.treetop.jsonl")


@pytest.fixture
def example(request, tmp_path, monkeypatch):
    """Install the example of the hook that the test is named after, and write the page's log."""
    hook = request.function.__name__.removeprefix("test_")
    project = tomllib.loads(code_block(PAGE, "[project]"))["project"]
    ((name, module),) = project["entry-points"]["treetop"].items()
    install(tmp_path, name, "", module)
    # `install` would add an import of the whole API, which could hide a missing one.
    (tmp_path / f"{module}.py").write_text(code_block(PAGE, f"def {hook}("))
    LOG.write_text(code_block(PAGE, '"type":"agent"'))
    monkeypatch.syspath_prepend(tmp_path)
    installed.cache_clear()
    yield
    sys.modules.pop(module, None)
    installed.cache_clear()


@pytest.mark.parametrize("hook", HOOKS)
def test_every_hook_has_its_signature_an_example_and_a_test(hook):
    module = Hooks.__module__
    specification = api_reference.members(module, api_reference.find(module, "Hooks").node)[hook]
    signature = api_reference.signature(module, specification.node, hook).splitlines()[1]
    assert f"## {hook}\n\n`{signature}`\n" in PAGE.read_text()
    assert f"@hookimpl\ndef {hook}(" in PAGE.read_text()
    assert f"test_{hook}" in globals()


def test_treetop_providers(example):
    Path("run.tally").write_text("scout 900 40\nscout 100 2\n")
    assert pick(snapshot("run.tally")["totals"], "calls", "input", "output") == (2, 1000, 42)
    assert "mine" in run("plugins").stdout


def test_treetop_probes(example, home):
    assert by_label(snapshot(LOG))["lead"]["waiting_for"] != "permission"
    (home / ".approvals").mkdir()
    (home / ".approvals/lead").touch()
    assert by_label(snapshot(LOG))["lead"]["waiting_for"] == "permission"


def test_treetop_alert_rules(example):
    output = run("snapshot", LOG, "--fail-on", "big_prompt", status=3).stdout
    assert output.count("big_prompt: sent a prompt of 250k tokens") == 1


def test_treetop_notifiers(example):
    context = PluginContext(Runtime(Config()), "mine")
    watch = context.watch(notify=["mine=alerts.txt"])
    watch.add(LOG.absolute())
    watch.poll()
    write(LOG, Call(id="cut", agent="scout", ended=time.time(), stop="length"))
    eventually(lambda: "truncated" in [alert.kind for alert in watch.poll()])
    watch.finish()
    assert re.search(r"^truncated: scout was cut off", Path("alerts.txt").read_text(), re.MULTILINE)


def test_treetop_columns(example, configure):
    configure('columns = ["agent", "below"]')
    with driven(app_for(LOG)) as screen:
        assert "BELOW" in screen.text()
        assert re.search(r"lead.* 1\b", screen.selected())


def test_treetop_actions(example):
    with driven(app_for(LOG)) as screen:
        screen.press("M")
        (notice,) = eventually(lambda: list(screen.settle().app._notifications))
        assert notice.message == "lead has called acme-1."


def test_treetop_screens(example):
    with driven(app_for(LOG)) as screen:
        assert screen.press("M").app.screen.query_one("Digits").value == "2"


def test_treetop_prices(example):
    assert snapshot(LOG)["totals"]["cost_usd"] == pytest.approx(0.541)


def test_treetop_themes(example, tmp_path, configure, monkeypatch):
    (tmp_path / "ocean.toml").write_text(code_block(PAGE, "[colors]"))
    monkeypatch.setenv("COLORTERM", "truecolor")
    configure('theme = "ocean"')
    with driven(app_for(LOG)) as screen:
        assert screen.app.get_css_variables()["tt-accent"].lower() == "#2ec4b6"


def test_treetop_commands(example):
    command, output = code_block(PAGE, "$ treetop hungriest").split("\n", 1)
    assert run(*command.split()[2:]).stdout == output
