"""Reads logs through the history and without it, so that a test can compare all that they give."""

import time
from typing import NamedTuple

from msgspec import Struct, structs

from treetop.engine import versions
from treetop.engine.runtime import Runtime, load_config
from treetop.engine.survey import survey
from treetop.history.questions import Question

# The history reads a file again if it had only just changed, which would hide its faults.
STILL_AFTER_S = 0.025


class AgentAnswer(Struct, frozen=True):
    """What a report could ask about one agent."""

    parent: str | None
    label: str
    project: str | None
    doing: str
    figures: str
    calls: list[tuple[str, str, int | None, int | None, str, int | None]]
    """The id, local time, input, output, cost and cap of each call in the period."""
    tools: list[str]


class Totals(NamedTuple):
    calls: int
    input: int
    output: int


class Everything(Question[dict[str, AgentAnswer]]):
    """Asks about each agent of a tree. Questions with different keys are kept apart."""

    answer_type = dict[str, AgentAnswer]

    def __init__(self, key="everything"):
        self.key = key

    def answer(self, tree, period, now):
        return {agent.id: _describe(agent, period) for agent in tree.walk()}


def _describe(agent, period):
    calls = [call for call in agent.calls if (call.time or agent.last_active) in period]
    return AgentAnswer(
        parent=agent.parent,
        label=agent.label,
        project=agent.workplace.project,
        doing=agent.activity.doing,
        figures=str((agent.own.calls, agent.own.input, agent.own.output, agent.own.exact)),
        calls=sorted(map(_describe_call, calls), key=str),
        tools=sorted(f"{tool.id} {tool.name} {tool.ended}" for tool in agent.tools),
    )


def _describe_call(call):
    usage = call.event.usage
    cap = call.terms.cap
    local_time = time.ctime(call.time or 0)
    tokens = (usage.input, usage.output) if usage else (None, None)
    return (call.event.id, local_time, *tokens, str(call.cost), cap.tokens if cap else None)


def read(*paths, history=True, key="everything", **options):
    """Return the survey of these paths, or of the usual places, with the user's settings."""
    if history:
        time.sleep(STILL_AFTER_S)
    runtime = Runtime(structs.replace(load_config(), history=history))
    return survey(runtime, Everything(key), paths, **options)


def pretend_release(monkeypatch, number):
    """Make the history take treetop's code for that of another release."""
    monkeypatch.setattr(versions, "_code", lambda package: f"{package} {number}".encode())


def agents_in(found):
    """Every agent's answer by its id. No agent may be there twice."""
    agents = {name: agent for tree in found.trees for name, agent in tree.answer.items()}
    assert len(agents) == sum(len(tree.answer) for tree in found.trees)
    return agents


def totals_in(found):
    calls = [call for agent in agents_in(found).values() for call in agent.calls]
    inputs = [tokens or 0 for _, _, tokens, _, _, _ in calls]
    outputs = [tokens or 0 for _, _, _, tokens, _, _ in calls]
    return Totals(len(calls), sum(inputs), sum(outputs))


def deleted_in(found):
    return {tree.tree_id for tree in found.trees if tree.is_deleted}


def assert_same_trees(found, expected):
    assert agents_in(found) == agents_in(expected)
    assert _spans(found) == _spans(expected)


def assert_as_without_history(*paths, **options):
    """Hold a read that may store, and one that uses what was stored, against a plain read."""
    plain = read(*paths, history=False, **options)
    for _ in range(2):
        found = read(*paths, **options)
        assert_same_trees(found, plain)
        assert found.problems == plain.problems
        assert not deleted_in(found)
    return plain


def _spans(found):
    return [(tree.tree_id, tree.started, tree.last_active) for tree in found.trees]
