"""A large one-shot read is spread over processes, and gives what one process would."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.benchmarks.corpus import write_corpus
from tests.ingest.monitors import monitor_of
from tests.support.cli import snapshot
from tests.support.events import append
from tests.support.plugins import install, printed_json

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs two cores"
)
FAULTY = """
import os
MAIN = os.getpid()
class Lines(Reader):
    def read(self, path, line):
        if os.getpid() != MAIN:
            path.with_suffix(".forked").touch()
            {}
        yield Call(id="c", agent="plugin's", usage=Usage(output=7))
class Logs(LogProvider):
    name, patterns = "faulty", ("*.faulty",)
    def reader(self):
        return Lines()
@hookimpl
def treetop_providers():
    return [Logs()]
"""


@pytest.fixture
def truth(home):
    return write_corpus(home, trees=4, tree_bytes=5e6, subagents=4)


def test_workers_give_what_one_process_gives_problems_included(truth, home, monkeypatch):
    append(next(home.rglob("agent-*.jsonl")), b"broken\n")
    spread = printed_json("snapshot", home)
    monkeypatch.setattr("treetop.ingest.workers.WORTHWHILE_BYTES", 2**60)
    assert json.dumps(spread) == json.dumps(snapshot(home))
    assert {name: spread["totals"][name] for name in truth} == truth
    assert len(spread["problems"]) == 1


def test_a_store_does_not_keep_the_logs_from_being_read_by_workers(
    truth, home, tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    install(tmp_path, "faulty", FAULTY.format("pass"))
    append(home / "x.faulty", b"line\n")
    recordings = Path(__file__).parents[1] / "recordings"
    store = min(recordings.rglob("opencode.db"))
    shutil.copytree(store.parent, home / "store")
    in_store = snapshot(home / "store")["totals"]["output"]
    assert in_store > 0
    assert printed_json("snapshot", home)["totals"]["output"] == truth["output"] + 7 + in_store
    assert (home / "x.forked").exists()


def test_an_embedded_read_neither_forks_nor_touches_the_collector(truth, home, monkeypatch):
    monkeypatch.setattr("threading.active_count", lambda: 1)
    monkeypatch.setattr("os.fork", None)
    monkeypatch.setattr("gc.disable", None)
    assert monitor_of(home).read_once(embedded=True).totals().output == truth["output"]


@pytest.mark.parametrize("fault", ["os._exit(1)", "yield Call(id='')", "yield object()"])
def test_what_a_worker_does_not_finish_is_read_without_it(
    fault, truth, home, tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    install(tmp_path, "faulty", FAULTY.format(fault))
    append(home / "x.faulty", b"line\n")
    assert printed_json("snapshot", home)["totals"]["output"] == truth["output"] + 7
    assert (home / "x.forked").exists()
