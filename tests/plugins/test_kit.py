"""`check_provider` catches each fault of a log provider or a poller, and says what to fix."""

import json
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.support.cli import ROOT, run
from tests.support.events import append, fan_out, write
from treetop.api import Agent, Call, LogProvider, Poller, Reader, Usage, decoder
from treetop.testing import check_provider, make_context
from treetop_plugins.providers.event_log import EventLogs

decode = decoder(dict[str, int])
ONE_TOKEN = Usage(output=1)


class SoundReader(Reader):
    """Reads each line, such as `{"n": 3}`, as one call."""

    def read(self, path, line):
        yield Call(id=str(decode(line).get("n")), agent="a", usage=ONE_TOKEN)


class ReasoningOutsideOutput(Reader):
    def read(self, path, line):
        yield Call(id="c", agent="a", usage=Usage(output=1, reasoning=2))


class NoEvents(Reader):
    def read(self, path, line):
        return []


class OneIdForAllCalls(Reader):
    def read(self, path, line):
        yield Call(id="same", agent="a", usage=ONE_TOKEN)


class RandomAgents(Reader):
    def read(self, path, line):
        yield Call(id=str(decode(line).get("n")), agent=uuid.uuid4().hex, usage=ONE_TOKEN)


class TrustsEveryLine(Reader):
    def read(self, path, line):
        yield Call(id=str(json.loads(line)["n"] + 1), agent="a", usage=ONE_TOKEN)


class AddsTokensInEachFlush(SoundReader):
    def flush(self):
        yield Call(id=uuid.uuid4().hex, agent="a", responses=0, usage=ONE_TOKEN)


class Logs(LogProvider):
    name = "logs"
    patterns = ("*.jsonl",)

    def __init__(self, reader_class):
        self.reader_class = reader_class

    def reader(self):
        return self.reader_class()


class Source(Poller):
    """Gives whatever the function returns, in each poll."""

    name = "source"

    def __init__(self, events):
        self.events = events

    def poll(self):
        return self.events()


@pytest.fixture
def sample(tmp_path):
    records = [{"n": number} for number in range(20)]
    return append(tmp_path / "sample.jsonl", *records)


def test_a_sound_provider_passes_and_its_sample_is_left_alone(sample):
    before = sample.read_bytes()
    check_provider(Logs(SoundReader), sample, expected={"calls": 20})
    assert sample.read_bytes() == before


def test_the_event_log_provider_conforms(log, home):
    write(log, *fan_out())
    check_provider(EventLogs(make_context(home)), log, expected={"output": 30_000, "roots": 1})


@pytest.mark.parametrize(
    ("reader_class", "advice"),
    [
        (ReasoningOutsideOutput, "must include reasoning"),
        (NoEvents, "No agent was found"),
        (OneIdForAllCalls, "Total calls is 1, not 20"),
        (RandomAgents, "A second read gives other figures"),
        (TrustsEveryLine, "Raise ValueError for a broken line"),
        (AddsTokensInEachFlush, "Reading as it grows"),
    ],
)
def test_a_fault_is_named_with_advice_and_the_file(reader_class, advice, sample):
    with pytest.raises(AssertionError, match=advice) as failure:
        check_provider(Logs(reader_class), sample, expected={"calls": 20})
    assert str(sample) in str(failure.value)


def test_a_poller_whose_ids_change_is_caught():
    poller = Source(lambda: [Call(id=uuid.uuid4().hex, agent="a")])
    with pytest.raises(AssertionError, match="same id each time"):
        check_provider(poller)


@pytest.mark.parametrize(
    "expected",
    [
        {"roots": 1},
        {"totals": {"agents": 2}, "agents": [{"id": "lead"}, {"id": "scout", "parent": "lead"}]},
    ],
)
def test_a_poller_that_drops_the_expected_parents_is_caught(expected):
    nested = Source(lambda: [Agent(id="lead"), Agent(id="scout", parent="lead")])
    check_provider(nested, expected=expected)
    flat = Source(lambda: [Agent(id="lead"), Agent(id="scout")])
    with pytest.raises(AssertionError, match="its parent's id"):
        check_provider(flat, expected=expected)


def test_a_poller_must_report_a_change():
    events = [Agent(id="lead")]
    check_provider(Source(lambda: events), change=lambda: events.append(Agent(id="scout")))
    read_once = list(events)
    with pytest.raises(AssertionError, match="reads only once"):
        check_provider(Source(lambda: read_once), change=lambda: events.append(Agent(id="third")))


def run_pytest(folder):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    return subprocess.run(command, cwd=folder).returncode


def test_a_new_plugins_tests_pass_at_once():
    run("plugins", "new", "My Agent")
    assert run_pytest(Path("treetop-my-agent")) == 0


def test_a_new_plugin_needs_a_free_and_valid_name():
    run("plugins", "new", "My Agent")
    assert "file exists" in run("plugins", "new", "my-agent", status=1).stderr
    assert "is taken" in run("plugins", "new", "codex", status=1).stderr
    assert "letters, digits and dashes" in run("plugins", "new", "../x", status=2).stderr


def test_the_examples_tests_pass():
    assert run_pytest(ROOT / "plugins/example") == 0
