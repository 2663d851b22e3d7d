"""`treetop plugins new --store`, and the tutorial that starts from it."""

import os
import runpy
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.cli import ROOT, eventually, run
from tests.support.docs import code_block, replace_with_blocks
from tests.support.events import settle
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.testing import make_context

TUTORIAL = ROOT / "docs/writing-a-store-plugin.md"


@pytest.fixture(autouse=True)
def new_plugin():
    run("plugins", "new", "--store", "reel")
    os.chdir("treetop-reel")


def test_the_new_plugin_passes_its_test():
    subprocess.run([sys.executable, "-m", "pytest", "-q"], check=True)


def test_the_tutorial_follows_a_store_in_its_usual_place(home, tmp_path, monkeypatch):
    replacements = {
        "tests/sample.sql": "create table jobs",
        "tests/expected.json": '"agents"',
        "treetop_reel.py": "ReelPoller",
    }
    replace_with_blocks(TUTORIAL, replacements)
    monkeypatch.syspath_prepend(Path.cwd())
    its_tests = runpy.run_path("tests/test_provider.py")
    plugin = sys.modules.pop("treetop_reel")
    its_tests["test_conformance"](tmp_path)

    runtime = Runtime(Config(), points=())
    runtime.providers = plugin.treetop_providers(make_context(home))
    monitor = runtime.monitor()
    with closing(monitor.sources):
        assert settle(monitor).trees == ()
        (home / ".reel").mkdir()
        path = its_tests["build_sample"](home / ".reel")
        eventually(lambda: settle(monitor).totals().output == 2300)
        with closing(sqlite3.connect(path)) as store:
            store.executescript(code_block(TUTORIAL, "editor"))
        eventually(lambda: settle(monitor).totals().output == 2900)
    (director,) = monitor.view.trees
    assert {child.label for child in director.children} == {"scout", "editor"}
