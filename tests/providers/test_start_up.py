"""A provider costs next to nothing until its program's folder exists."""

import json
import subprocess
import sys

import pytest

# Prints the modules that a command has imported, and those of them that read logs or stores.
RUN_AND_LIST = """
import atexit, json, sys
from treetop.api import Poller, Reader
from treetop.cli import treetop

def modules_below(base):
    for each in base.__subclasses__():
        yield each.__module__
        yield from modules_below(each)

def list_modules():
    readers = [*modules_below(Reader), *modules_below(Poller)]
    print(json.dumps([list(sys.modules), readers]), file=sys.stderr)

atexit.register(list_modules)
treetop(sys.argv[1:])
"""
PROVIDERS = "treetop_plugins.providers."


@pytest.mark.parametrize("command", [["snapshot", "--no-history"], ["status", "--no-history"]])
def test_an_empty_home_imports_nothing_that_reads(command):
    done = subprocess.run(
        [sys.executable, "-c", RUN_AND_LIST, *command], capture_output=True, text=True, check=True
    )
    modules, readers = json.loads(done.stderr)
    of_providers = [name for name in modules if name.startswith(PROVIDERS)]
    assert PROVIDERS + "opencode" in of_providers
    # The event log's plugin is one small module, on types that treetop has loaded anyway.
    assert {name for name in readers if name.startswith(PROVIDERS)} == {PROVIDERS + "event_log"}
    assert [name for name in of_providers if name.endswith(".records")] == []
    assert {"psutil", "treetop.api.sqlite"}.intersection(modules) == set()
    # The status loads the history's code, which has its own need of SQLite.
    assert "sqlite3" not in modules or "status" in command
