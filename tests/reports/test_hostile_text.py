"""Text from a log must stay text: neither a terminal nor a spreadsheet may act on it."""

import csv
import io

import pytest

from tests.support.cli import as_json, run
from tests.support.events import T0, append, call, write
from tests.support.screen import app_for, driven
from treetop.api import Agent, Tool
from treetop.reports.groupings import KEYS
from treetop.reports.lines import plain

# It sets the window's title, clears the screen, starts a new line and reverses the text.
HOSTILE = "x\x1b]0;title\x07\x9b2J\r\n\u202ey"
ALL_KEYS = ",".join(KEYS)


@pytest.fixture
def hostile_log(tmp_path):
    """A log with that text in every name, in its own path and in a broken line."""
    root = f"root{HOSTILE}"
    worker = f"worker{HOSTILE}"
    models = {"model": HOSTILE, "requested_model": f"asked{HOSTILE}"}
    log = write(
        tmp_path / f"{HOSTILE}.treetop.jsonl",
        Agent(id=root, label=HOSTILE, provider=HOSTILE, host=HOSTILE, tags=(HOSTILE,)),
        call(root, effort=HOSTILE, stop="error", error=HOSTILE, **models),
        Tool(id=HOSTILE, agent=root, name=HOSTILE, started=T0 + 90),
        Agent(id=worker, parent=root),
        call(worker, stop="length", **models),
        Agent(id="sibling", parent=root),
        call("sibling"),
        call(f"unlabelled{HOSTILE}"),
    )
    return append(log, {"type": "call", "id": HOSTILE, "started": HOSTILE})


def unprintable_characters(text):
    return {character for character in text if not character.isprintable()}


@pytest.mark.parametrize(
    "command",
    [
        "snapshot",
        "timeline",
        "doctor",
        "compare LOG",
        f"report --by {ALL_KEYS}",
        f"report --by {ALL_KEYS} --csv",
    ],
)
def test_no_command_prints_a_control_character(command, hostile_log):
    arguments = [hostile_log if word == "LOG" else word for word in command.split()]
    result = run(*arguments, hostile_log)
    assert "title" in result.stdout
    assert unprintable_characters(result.output) == {"\n"}


@pytest.mark.parametrize("keys", ["", "enter", "t", "c", "a", "!", "r", "r left left left left"])
def test_no_screen_draws_a_control_character(keys, hostile_log):
    with driven(app_for(hostile_log), (250, 60)) as screen:
        drawn = "".join(screen.press(*keys.split()).lines())
    assert "title" in drawn
    assert not unprintable_characters(drawn)


def test_json_keeps_an_id_as_its_log_wrote_it(hostile_log):
    groups = as_json("report", hostile_log, "--by", "tree")["groups"]
    assert any(f"root{HOSTILE}" in group["key"] for group in groups)


def test_a_cleaned_line_keeps_its_indent():
    assert plain([("  ", ""), ("a\x1bb", "bold")]) == "  a b"


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ('=HYPERLINK("x", "y")', '\'=HYPERLINK("x", "y")'),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@SUM(1)", "'@SUM(1)"),
        ("\t=1", "'=1"),
        (" =1", "' =1"),
        ("＝1", "'＝1"),
        ("a;=1", "a;'=1"),
        ("a-b=c", "a-b=c"),
    ],
)
def test_no_cell_starts_a_formula(name, cell, log):
    write(
        log,
        Agent(id=name, provider=name, host=name, tags=(name,)),
        call(name, model=name, requested_model=name, effort=name),
    )
    text = run("report", log, "--by", ALL_KEYS, "--csv").stdout
    (row,) = csv.DictReader(io.StringIO(text))
    for column in ("model", "provider", "host", "tag", "effort", "models", "requested_models"):
        assert row[column] == cell
    assert row["label"] == cell
    assert row["tree"].startswith(cell)
