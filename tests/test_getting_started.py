"""The pages for newcomers show what treetop really prints."""

import re
import shlex

import pytest

from tests.support.cli import ROOT, by_label, run, snapshot
from tests.support.docs import code_block

GETTING_STARTED = ROOT / "docs/getting-started.md"
FAN_OUT = ROOT / "docs/fan-out.md"
RECORDING = "tests/recordings/codex/fanout"


@pytest.fixture(autouse=True)
def in_the_clone_at_80_columns(home, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("COLUMNS", "80")
    # The form of the session's date depends on the current year.
    monkeypatch.setattr("treetop.reports.cells.earlier_date", lambda at, now: "Dec 25")


def explained_row():
    """Return the column, the figure and the meaning of each line of the page's table."""
    table_line = re.compile(r"^\| `(.+?)` \| `(.+?)` \| (.+) \|$", re.MULTILINE)
    return table_line.findall(GETTING_STARTED.read_text())


@pytest.mark.parametrize(
    ("page", "name"), [(GETTING_STARTED, "snapshot"), (FAN_OUT, "timeline"), (FAN_OUT, "report")]
)
def test_a_command_prints_what_the_page_shows(page, name, monkeypatch):
    monkeypatch.setattr("treetop.cli.output.terminal_width", lambda: 80)
    command, *shown = code_block(page, f"$ treetop {name}").splitlines()
    arguments = shlex.split(command.removeprefix("$ treetop "))
    printed = run(*arguments).stdout.splitlines()
    assert [line.rstrip() for line in printed] == shown


def test_a_pipe_gets_one_line_for_each_alert():
    _, notes = run("snapshot", RECORDING).stdout.split("\n\n")
    alerts = snapshot(RECORDING)["alerts"]
    assert len(alerts) == 2
    for line, alert in zip(notes.splitlines(), alerts, strict=True):
        assert line.endswith(f"{alert['kind']}: {alert['message']}")


def test_every_figure_of_the_row_is_explained_under_its_column():
    _, titles, *rows = run("snapshot", RECORDING).stdout.splitlines()
    row = next(row for row in rows if "writer" in row)
    columns, figures, _ = zip(*explained_row(), strict=True)
    assert list(columns) == titles.split()
    assert " ".join(figures).split() == row.split()


def test_the_counts_behind_the_row_are_the_agents_own():
    writer = by_label(snapshot(RECORDING))["writer"]
    meanings = {column: meaning for column, _, meaning in explained_row()}
    reasoning_price = writer["reasoning_cost_usd"] / writer["reasoning"] * 1_000_000
    assert f"only {writer['calls']} calls" in meanings["P95"]
    assert f"{writer['input']:,} input tokens" in meanings["COST"]
    assert f"{writer['output']:,} output tokens" in meanings["COST"]
    assert f"{writer['reasoning']:,} of the output tokens" in meanings["THINK"]
    assert f"${reasoning_price:.0f} a million" in meanings["THINK"]
    assert f"{writer['cache_read']:,} of its input tokens" in meanings["HIT"]
    assert f"had {writer['peak_output']:,} tokens" in meanings["CAP"]
    assert f"is {writer['cap']:,}." in meanings["CAP"]


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    linked = re.findall(r"^\| \[.+?\]\(docs/(.+?)\)", readme, re.MULTILINE)
    assert sorted(linked) == sorted(page.name for page in (ROOT / "docs").glob("*.md"))
