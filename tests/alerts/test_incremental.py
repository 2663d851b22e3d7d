"""The rules look only at what has changed, and still say what a look at everything would."""

from hypothesis import given
from hypothesis import strategies as st

from tests.support.events import T0, Model, call, fan_out
from treetop.api import Agent, AlertRule, Call, Tool, Usage
from treetop.model.alert_evaluator import AlertEvaluator
from treetop_plugins.alerts.diagnosis.siblings import SiblingRule
from treetop_plugins.alerts.summaries import Matches, Summaries

APPENDS = st.tuples(st.just("append"), st.integers(1, 200))
EDITS = st.tuples(st.sampled_from(["revise", "remove"]), st.integers(0, 1000))


def is_odd(number):
    return number % 2 == 1


@given(st.lists(APPENDS | EDITS, max_size=12))
def test_a_summary_from_a_checkpoint_equals_one_from_the_start(steps):
    summaries = Summaries()
    history = [0]
    for action, amount in steps:
        if action == "append":
            history += range(amount)
        elif action == "revise":
            history[amount % len(history)] += 1
        elif len(history) > 1:
            del history[amount % len(history)]
        summary = summaries.of("agent", tuple(history), Matches(is_odd))
        assert summary.items == tuple(filter(is_odd, history))


def test_an_append_to_a_long_history_reads_only_its_end():
    read = []
    summaries = Summaries()
    summaries.of("agent", tuple(range(20_000)), Matches(read.append))
    read.clear()
    summaries.of("agent", tuple(range(20_001)), Matches(read.append))
    assert read[-1] == 20_000
    assert len(read) < 200


def test_revising_an_old_call_of_a_long_session_changes_its_alerts():
    calls = [call(at=number, took=0.5, id=f"n{number}") for number in range(400)]
    model = Model(*calls, call(at=401, output=60_000, id="last"))
    assert [alert.cause for alert in model.view(500).alerts] == ["last"]
    model.add(Call(id="n3", usage=Usage(output=61_000)))
    assert [alert.cause for alert in model.view(501).alerts] == ["n3", "last"]


def test_a_loop_early_in_a_long_session_is_found():
    digests = ["same"] * 6 + [str(number) for number in range(400)]
    tools = [
        Tool(id=f"t{n}", agent="w", name="bash", started=T0 + n, ended=T0 + n, digest=digest)
        for n, digest in enumerate(digests)
    ]
    assert "bash 6 times in a row" in Model(*tools).alert(500).message


def test_a_change_to_one_of_many_children_compares_one_batch():
    compared = []

    def compare(workers):
        compared.extend(worker.id for worker in workers)
        return []

    rule = SiblingRule(compare)
    model = Model(*fan_out(450))
    list(rule.check(model.agent("root"), T0))
    assert len(set(compared)) == len(compared) == 450
    compared.clear()
    list(rule.check(model.add(call("w7", at=30)).agent("root"), T0))
    assert "w7" in compared
    assert len(compared) == 100


def test_rules_run_only_on_the_agent_that_changed_and_its_ancestors():
    checked = []

    def check(agent, now):
        checked.append(agent.id)
        return []

    evaluator = AlertEvaluator([AlertRule(kind="spy", check=check)])
    model = Model(*fan_out(5), Agent(id="other", state="done", at=T0))
    evaluator.evaluate(model.view().trees, T0)
    checked.clear()
    evaluator.evaluate(model.add(call("w2", at=30)).view().trees, T0)
    assert sorted(checked) == ["root", "w2"]


def test_the_alerts_of_an_agent_that_has_gone_go_with_it():
    model = Model(call("kept")).add(call("gone", stop="length"), source="other")
    assert model.alerts() == [("truncated", "gone")]
    model.forest.drop_source("other")
    assert model.alerts() == []
