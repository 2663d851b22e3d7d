"""The commands in a shell whose folder has been deleted, or whose pipe has closed."""

import json
import os
from pathlib import Path

import platformdirs
import pytest

from tests.support.cli import run_process
from tests.support.events import call, write
from tests.support.plugins import install
from tests.support.terminal import Terminal

PLUGIN_THAT_PRINTS = """
    import click

    @hookimpl
    def treetop_commands():
        yield click.Command("greet", callback=lambda: print("hello"))
"""


@pytest.fixture
def deleted_cwd():
    Path.cwd().rmdir()


@pytest.fixture
def closed_pipe():
    """The writing end of a pipe whose reader has gone."""
    reading_end, writing_end = os.pipe()
    os.close(reading_end)
    yield writing_end
    os.close(writing_end)


@pytest.mark.parametrize("command", ["snapshot", "report", "timeline", "doctor", "events"])
def test_a_named_log_is_read_from_a_deleted_folder(command, log, deleted_cwd):
    result = run_process(command, write(log, call("worker")))
    assert result.returncode == 0
    assert result.stderr == ""
    assert result.stdout == run_process(command, log, cwd="/").stdout


def test_the_usual_places_are_read_from_a_deleted_folder(deleted_cwd):
    write(platformdirs.user_state_path("treetop") / "events/run.treetop.jsonl", call())
    result = json.loads(run_process("snapshot", "--json", "--since", "all").stdout)
    assert result["problems"] == []
    assert result["totals"]["cost_usd"] == 0.01125


def test_a_plugins_command_runs_in_a_deleted_folder(deleted_cwd):
    assert "gpt-4o" in run_process("prices", "gpt-4o").stdout


def test_the_screen_opens_in_a_deleted_folder(log, deleted_cwd):
    with Terminal(write(log, call("worker"))) as terminal:
        assert "$0.011" in terminal.shows("worker")


def test_a_path_relative_to_a_deleted_folder_gets_one_sentence(deleted_cwd):
    result = run_process("snapshot", "..")
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "The current folder has been deleted" in line


@pytest.mark.parametrize(
    "words",
    ["report . --csv", "snapshot . --json", "events . --follow", "watch .", "greet", "--help"],
)
def test_a_closed_pipe_ends_a_command_quietly(words, closed_pipe, tmp_path, monkeypatch):
    install(tmp_path, "greeter", PLUGIN_THAT_PRINTS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    write(Path("run.treetop.jsonl"), call(stop="length"))
    result = run_process(*words.split(), stdout=closed_pipe)
    assert result.stderr == ""
    assert result.returncode == 1


@pytest.mark.parametrize("words", ["snapshot missing", "snapshot --no-such-flag"])
def test_an_error_message_into_a_closed_pipe_is_an_ordinary_failure(words, closed_pipe):
    assert run_process(*words.split(), stdout=closed_pipe, stderr=closed_pipe).returncode == 1
