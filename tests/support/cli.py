"""Runs treetop's commands, in this process or in another."""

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
    """Run a command in this process, check its exit status, and return click's result."""
    words = [str(argument) for argument in arguments]
    result = CliRunner().invoke(treetop, words, prog_name="treetop", catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(*arguments):
    """Run a command with `--json`, and return what it prints."""
    return json.loads(run(*arguments, "--json").stdout)


def snapshot(*arguments):
    return as_json("snapshot", *arguments)


def by_label(snapshot):
    return {agent["label"]: agent for agent in snapshot["agents"]}


def kinds(snapshot):
    return sorted(alert["kind"] for alert in snapshot["alerts"])


def pick(mapping, *names):
    """The values of these keys, as a tuple."""
    return tuple(mapping[name] for name in names)


def command_line(*arguments):
    """The words that start treetop with these arguments in another process."""
    return [*TREETOP, *map(str, arguments)]


def run_process(*arguments, **options):
    """Run a command to its end in another process, and return the `CompletedProcess`."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run(command_line(*arguments), **options)


@contextmanager
def spawned(*arguments, **options):
    """Start a command in another process, and kill it at the end of the block."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    with subprocess.Popen(command_line(*arguments), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def server(*arguments, **options):
    """Start `treetop tap` or `treetop otlp`, and yield the process and the URL that it prints."""
    with spawned(*arguments, "--port", "0", **options) as process:
        yield process, _first_url(process.stderr)


def _first_url(lines):
    for line in lines:
        match = re.search(r"http://\S+", line)
        if match:
            return match[0]
    raise AssertionError("the server ended without printing its URL")


def eventually(probe, patience_s=30):
    """Call `probe` until its result is true. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + patience_s
    while not (result := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
