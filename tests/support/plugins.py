"""Installs a plugin for the processes that a test starts."""

import json
import subprocess
from textwrap import dedent

from tests.support.cli import command_line


def install(folder, name, source, module=None):
    """Write a distribution with one plugin into `folder`, which the test puts on PYTHONPATH.

    The source may use every name of `treetop.api` without importing it.
    """
    module = module or "plugin_" + name.replace("-", "_")
    (folder / f"{module}.py").write_text("from treetop.api import *\n" + dedent(source))
    metadata = folder / f"{module}-1.2.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.2\n")
    (metadata / "entry_points.txt").write_text(f"[treetop]\n{name} = {module}\n")


def printed(*arguments, **options):
    """What a command prints in a new process, which finds the plugins that a test installed."""
    return subprocess.check_output(command_line(*arguments), text=True, **options)


def printed_json(*arguments):
    return json.loads(printed(*arguments, "--json"))
