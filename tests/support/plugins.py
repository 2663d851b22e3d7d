"""Installs a plugin for the commands that a test starts."""

import json
import subprocess
from textwrap import dedent

from tests.support.cli import TREETOP


def install(folder, name, source):
    """Put `folder` on PYTHONPATH."""
    module = "plugin_" + name.replace("-", "_")
    (folder / f"{module}.py").write_text("from treetop.api import *\n" + dedent(source))
    (metadata := folder / f"{module}-1.2.dist-info").mkdir()
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.2\n")
    (metadata / "entry_points.txt").write_text(f"[treetop]\n{name} = {module}\n")


def printed(*arguments, **options):
    return subprocess.check_output([*TREETOP, *map(str, arguments)], text=True, **options)


def printed_json(*arguments):
    return json.loads(printed(*arguments, "--json"))
