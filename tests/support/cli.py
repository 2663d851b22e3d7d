"""Runs treetop's commands."""

import json
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from click.testing import CliRunner

from treetop.cli import treetop

ROOT = Path(__file__).parents[2]
TREETOP = [sys.executable, "-m", "treetop"]


def run(*arguments, status=0):
    """In this process."""
    result = CliRunner().invoke(
        treetop, list(map(str, arguments)), prog_name="treetop", catch_exceptions=False
    )
    assert result.exit_code == status, result.output
    return result


def as_json(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def snapshot(*arguments):
    return as_json("snapshot", *arguments)


def by_label(snapshot):
    return {agent["label"]: agent for agent in snapshot["agents"]}


def kinds(snapshot):
    return sorted(alert["kind"] for alert in snapshot["alerts"])


def pick(mapping, *names):
    return tuple(mapping[name] for name in names)


@contextmanager
def spawned(*arguments, **options):
    """In a process of its own, which is killed afterwards."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    with subprocess.Popen([*TREETOP, *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def server(*arguments, **options):
    """`treetop tap` or `treetop otlp`, with the URL that it announces."""
    with spawned(*arguments, "--port", "0", **options) as process:
        yield (
            process,
            next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line))),
        )


def eventually(probe, patience_s=30):
    """The first true result. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + patience_s
    while not (result := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
