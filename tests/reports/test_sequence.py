"""An agent's calls and tools in one sequence, its charts, and its folder."""

from random import Random

import pytest

from tests.support.cli import as_json
from tests.support.events import T0, Model, call, fan_out, write
from tests.support.truth import recording
from treetop.api import Agent, AlertSettings, Tool
from treetop.reports.agent_charts import history
from treetop.reports.lines import plain
from treetop.reports.sequence import SequenceTable, entry_at, entry_count


def tool(at=0.0, took=1.0, **fields):
    times = {"started": T0 + at, "ended": T0 + at + took}
    return Tool(id=f"t{at}", agent="w", name="bash", **times | fields)


def lines_of(*events):
    table = SequenceTable(Model(*events).agent("w"), T0 + 100, AlertSettings(), width=78)
    return [plain(table.line(index)) for index in range(table.count)]


def test_a_tool_follows_its_call_even_if_it_began_while_that_streamed():
    latest, middle, first = lines_of(call(took=5, output=111), tool(at=3), call(at=6, output=222))
    assert " 222 " in latest
    assert "bash" in middle
    assert " 111 " in first


@pytest.mark.parametrize("seed", range(5))
def test_every_call_and_tool_is_listed_once_however_they_overlap(seed):
    random = Random(seed)
    calls = [call(at=random.randrange(20), took=random.randrange(8)) for _ in range(30)]
    tools = [tool(at=at) for at in random.sample(range(30), 15)]
    agent = Model(*calls, *tools, call(started=None, ended=None)).agent("w")
    entries = [entry_at(agent, position) for position in range(entry_count(agent))]
    assert sorted(map(id, entries)) == sorted(map(id, agent.calls + agent.tools))


@pytest.mark.parametrize(
    ("event", "words"),
    [
        (call(retries=2), "2 retries"),
        (call(stop="length"), "cut off"),
        (call(stop="error", error="429", usage=None), "the call failed: 429"),
        (call(failure="content_filter"), "content_filter"),
        (tool(failed=True), "bash · ✖ failed"),
        (tool(waits=True, waiting_for="question"), "waited for an answer"),
        (tool(waits=True, waiting_for="permission", ended=None), "waits for a permission"),
        (tool(took=41, running_since=T0 + 40), "1.0s  ▸ bash · waited 40.0s to start"),
        (tool(ended=None), "bash · open"),
    ],
)
def test_what_went_wrong_or_waited_fits_80_columns(event, words):
    (line,) = lines_of(event)
    assert words in line[:78]


def test_a_tool_without_an_end_is_not_open_once_the_model_is_called_again():
    _, line = lines_of(tool(ended=None), call(at=10))
    assert "no result in the log" in line


def test_the_charts_follow_the_context_and_climb_to_the_whole_cost():
    agent = Model(call(took=1, input=9000), call(at=39, took=1, input=2000)).agent("w")
    values = history(agent, T0 + 100, 4, subtree=False)
    assert values.context == [10_500, 10_500, 10_500, 3500]
    assert values.usd_so_far[-1] == pytest.approx(agent.own.cost_usd)


def test_children_inherit_the_folder_unless_they_have_their_own(log):
    write(log, *fan_out(2), Agent(id="root", cwd="/srv/shop"), Agent(id="w2", cwd="/srv/copy"))
    write(log, call("alone"))
    folders = {agent["id"]: agent["cwd"] for agent in as_json("snapshot", log)["agents"]}
    assert folders == {"root": "/srv/shop", "w1": "/srv/shop", "w2": "/srv/copy", "alone": None}


@pytest.mark.parametrize(
    ("program", "folder"),
    [
        ("claude-code", "project"),
        ("codex", "project"),
        ("gemini-cli", "shop"),
        ("muse-code", "synthetic"),
        ("opencode", "shop"),
    ],
)
def test_a_programs_sessions_have_their_folder(program, folder):
    agents = as_json("snapshot", recording(f"{program}/fanout"))["agents"]
    assert {agent["cwd"] for agent in agents} == {f"/home/dev/{folder}"}
