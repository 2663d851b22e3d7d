"""The names that the Python shim gives to a program's agents."""

import json
from collections import defaultdict
from pathlib import Path

import pytest

from tests.support.exchanges import exchange
from tests.support.scripted_treetop import ScriptedTreetop
from tests.support.upstream import Answer

WORKERS = (Path(__file__).parent / "python_programs/workers.py").read_text()


def labels_by_scenario(upstream, kind):
    """Run the workers, check that each has one row of its own, and return the rows' labels."""
    whole = exchange("chat").whole | {"object": "chat.completion", "created": 1}
    headers = {"content-type": "application/json"}
    upstream.answer = lambda request: Answer([json.dumps(whole).encode()], headers=headers)
    with ScriptedTreetop() as treetop:
        treetop.run(WORKERS, upstream.url, kind)
        copies = treetop.finished(len(upstream.requests))

    names = {}
    for copy in copies:
        worker = copy.json(b"Q")["messages"][-1]["content"]
        name = copy.json(b"B")["name"]
        assert names.setdefault(worker, name) == name, f"{worker} moved to another row"
    assert len({name["id"] for name in names.values()}) == len(names)

    labels = defaultdict(set)
    for worker, name in names.items():
        labels[worker.partition("/")[0]].add(name["label"])
    return labels


def numbered(label, first, last):
    return {f"{label} #{number}" for number in range(first, last + 1)}


@pytest.mark.parametrize("kind", ["plain", "uvloop"])
def test_tasks_and_threads_each_keep_one_row(upstream, kind):
    labels = labels_by_scenario(upstream, kind)
    assert labels["main"] == {"program.py"}
    assert labels["tasks"] == numbered("research", 1, 20)
    assert labels["wait_for"] == numbered("research", 21, 40)
    assert labels["to_thread"] == numbered("research", 41, 60)
    assert labels["bare"] == numbered("task", 1, 20)
    assert labels["named"] == {"critic"}
    if kind == "plain":
        assert labels["threads"] == {f"pool_{number}" for number in range(20)}


def test_frameworks_name_their_agents(upstream):
    assert labels_by_scenario(upstream, "frameworks") == {
        "langchain": numbered("research", 1, 3),
        "plan": {"plan"},
        "write": {"write", "write #2", "write #3"},
        "subgraph": {"team/draft"},
        "agents": {"Triage", "Triage #2", "Triage #3"},
        "pydantic": {"judge", "judge #2", "judge #3"},
    }
