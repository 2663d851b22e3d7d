"""The conformance kit catches each kind of fault, and says what to fix."""

import json
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.support.cli import ROOT, run
from tests.support.events import append, fan_out, write
from treetop.api import Call, LogProvider, Poller, Reader, Usage, decoder
from treetop.testing import check_provider, make_context
from treetop_plugins.providers.event_log import EventLogs

decode = decoder(dict[str, int])


def event(line, **fields):
    record = decode(line)
    return Call(**{"id": str(record.get("n")), "agent": "a", "usage": Usage(output=1)} | fields)


def provider(read, flush=lambda reader: ()):
    reader = type("Lines", (Reader,), {"read": lambda self, path, line: read(line), "flush": flush})
    return type(
        "Logs",
        (LogProvider,),
        {"name": "logs", "patterns": ("*.jsonl",), "reader": lambda self: reader()},
    )()


@pytest.fixture
def sample(tmp_path):
    return append(tmp_path / "sample.jsonl", *({"n": n} for n in range(20)))


def test_a_sound_provider_passes_and_its_sample_is_left_alone(sample):
    before = sample.read_bytes()
    check_provider(provider(lambda line: [event(line)]), sample, expected={"calls": 20})
    assert sample.read_bytes() == before


def test_the_event_log_provider_conforms(log, home):
    check_provider(
        EventLogs(make_context(home)), write(log, *fan_out()), expected={"output": 30_000}
    )


@pytest.mark.parametrize(
    ("faulty", "advice"),
    [
        (
            provider(lambda line: [event(line, usage=Usage(output=1, reasoning=2))]),
            "must include reasoning",
        ),
        (provider(lambda line: []), "No agent was found"),
        (provider(lambda line: [event(line, id="same")]), "Total calls is 1, not 20"),
        (
            provider(lambda line: [event(line, agent=uuid.uuid4().hex)]),
            "A second read gives other figures",
        ),
        (
            provider(lambda line: [event(line, id=str(json.loads(line)["n"] + 1))]),
            "Raise ValueError for a broken line",
        ),
        (
            provider(
                lambda line: [event(line)],
                lambda _: [
                    Call(id=uuid.uuid4().hex, agent="a", responses=0, usage=Usage(output=1))
                ],
            ),
            "Reading as it grows",
        ),
    ],
)
def test_a_fault_is_named_with_advice(faulty, advice, sample):
    with pytest.raises(AssertionError, match=advice):
        check_provider(faulty, sample, expected={"calls": 20})


def test_a_poller_whose_ids_change_is_caught():
    poller = type(
        "Source",
        (Poller,),
        {"name": "source", "poll": lambda self: [Call(id=uuid.uuid4().hex, agent="a")]},
    )
    with pytest.raises(AssertionError, match="same id each time"):
        check_provider(poller())


def passes(folder):
    return (
        subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"], cwd=folder
        ).returncode
        == 0
    )


def test_a_new_plugins_tests_pass_at_once():
    run("plugins", "new", "My Agent")
    assert passes(Path("treetop-my-agent"))
    assert "file exists" in run("plugins", "new", "my-agent", status=1).stderr
    assert "is taken" in run("plugins", "new", "codex", status=1).stderr
    assert "letters, digits and dashes" in run("plugins", "new", "../x", status=2).stderr


def test_the_examples_tests_pass():
    assert passes(ROOT / "plugins/example")
