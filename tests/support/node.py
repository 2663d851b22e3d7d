"""Runs the scenarios of `node_programs/client.cjs`."""

import json
import shutil
import threading

import pytest

from tests.support.cli import ROOT

CLIENT = ROOT / "tests/capture/node_programs/client.cjs"

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")


def node_command(scenario, base_url, made):
    """The words that run a scenario, which sends this exchange's request."""
    return ["node", str(CLIENT), scenario, base_url + made.path, json.dumps(made.request)]


class PausedStream:
    """A response that goes silent after its first chunk, until the test sets `resume`."""

    def __init__(self, chunks):
        self._chunks = chunks
        self.has_paused = threading.Event()
        self.resume = threading.Event()

    def __iter__(self):
        yield self._chunks[0]
        self.has_paused.set()
        self.resume.wait(60)
        yield from self._chunks[1:]
