"""What a row, and the JSON, say that an agent is doing."""

import pytest

from tests.support.cli import pick
from tests.support.events import T0, Model, call, flying
from treetop.api import Agent, AlertSettings, Tool
from treetop.reports import layout
from treetop.reports.burn_cache import BurnCache
from treetop.reports.doing import doing
from treetop.reports.lines import plain
from treetop.reports.rows import RenderContext, flatten
from treetop.reports.snapshot import agent_json

RUNNING = Agent(id="w", state="running", at=T0)


def open_tool(name, **facts):
    return Tool(id="t", agent="w", name=name, started=T0, **facts)


def failed(error):
    return Agent(id="w", state="failed", at=T0, error=error)


RETRYING = flying(retries=3, error="429")
PERMISSION = open_tool("Bash", waits=True, waiting_for="permission")
QUESTION = open_tool("Ask", waits=True, waiting_for="question")
STUCK_EDIT = open_tool("Edit", may_ask=True, quick=True)


@pytest.mark.parametrize(
    ("event", "after_s", "wide", "narrow"),
    [
        (RETRYING, 12, "retry 3 429 12s", "retry 3 12s"),
        (failed("429"), 40, "failed 429", "failed 429"),
        (failed(None), 40, "failed", "failed"),
        (failed("cancelled"), 40, "stopped", "stopped"),
        (PERMISSION, 40, "permission 40s", "perm 40s"),
        (STUCK_EDIT, 120, "permission? 2m", "perm? 2m"),
        (QUESTION, 40, "question 40s", "ask 40s"),
        (open_tool("Bash", may_ask=True), 660, "bash open 11m", "open 11m"),
        (open_tool("Bash"), 660, "silent 11m", "silent 11m"),
    ],
)
def test_the_words_for_an_activity(event, after_s, wide, narrow):
    agent = Model(RUNNING, event).agent("w", after_s)
    assert plain(doing(agent, T0 + after_s, room=16)) == wide
    assert plain(doing(agent, T0 + after_s, room=11)) == narrow


def test_a_tool_that_may_be_a_prompt_has_no_warning_colour():
    agent = Model(RUNNING, open_tool("Bash", may_ask=True)).agent("w", 660)
    assert {style for _, style in doing(agent, T0 + 660)} == {"tool", "dim"}


def layout_and_row(*events):
    view = Model(RUNNING, call(at=-10), *events).view(120)
    context = RenderContext(BurnCache(view.now), AlertSettings(), {})
    (row,) = flatten(view.trees, is_folded=lambda agent: False)
    chosen = layout.choose(layout.all_columns([], print), [row], context, 78)
    return [column.key for column, _ in chosen.columns], plain(chosen.row(row, context))


def test_a_request_fits_a_narrow_screen_and_costs_no_column():
    usual_keys, _ = layout_and_row()
    keys, row = layout_and_row(STUCK_EDIT)
    assert keys == usual_keys
    assert "permission?   2m" in row
    assert len(row) == 78


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (flying(), ("running", None, None, 1)),
        (RETRYING, ("running", None, "429", 4)),
        (failed("429"), ("failed", None, "429", None)),
        (QUESTION, ("waiting", "question", None, None)),
    ],
)
def test_the_json_says_what_it_waits_for_and_why_it_failed(event, expected):
    described = agent_json(Model(RUNNING, event).agent("w", 12))
    assert pick(described, "state", "waiting_for", "error", "attempt") == expected
