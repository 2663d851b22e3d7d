import json
import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.support.cli import as_json, by_label, kinds, pick, snapshot
from tests.support.truth import copy_of
from treetop.api import Agent, Call, Problem, Tool
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop_plugins.providers.cline.poller import ClinePoller

START = 1_798_000_000
ROOT = f"{START}000_abcde"
HUB = "db/hub-events-hub-production.db"
LEAD = {"kind": "lead", "agentId": "agent_lead"}
SESSIONS = """
    create table if not exists sessions (
        session_id text primary key, parent_session_id, agent_id, parent_agent_id, status,
        interactive, model, cwd, prompt, messages_path, started_at, updated_at, metadata_json
    )
"""
HUB_EVENTS = """
    create table if not exists hub_events (
        sequence integer primary key autoincrement, event, session_id, envelope_json
    )
"""


def milliseconds(second):
    return round((START + second) * 1000)


def iso(second):
    return datetime.fromtimestamp(START + second, UTC).isoformat()


def prompt(second, text="<user_input>Review the shop.</user_input>"):
    content = [{"type": "text", "text": text}]
    return {"id": f"u{second}", "role": "user", "ts": milliseconds(second), "content": content}


def answer(second, output, tool=None):
    message = {"id": f"a{second}", "role": "assistant", "ts": milliseconds(second), "content": []}
    if output is not None:
        message["metrics"] = {"inputTokens": 1000, "outputTokens": output}
    if tool is not None:
        message["content"] = [{"type": "tool_use", "id": f"t{second}", "name": tool, "input": {}}]
    return message


def result(second, tool_id):
    return prompt(second) | {"content": [{"type": "tool_result", "tool_use_id": tool_id}]}


def subagent(name, parent="agent_lead"):
    return {"kind": "subagent", "agentId": name, "parentAgentId": parent}


class Cline:
    """Writes a data folder as Cline does. Times are seconds since the session began."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "db").mkdir(parents=True)
        (folder / "sessions" / ROOT).mkdir(parents=True)

    def insert(self, store, schema, table, row):
        with closing(sqlite3.connect(self.folder / store)) as connection, connection:
            connection.execute("pragma synchronous = off")
            connection.execute(schema)
            marks = ", ".join("?" * len(row))
            query = f"replace into {table} ({', '.join(row)}) values ({marks})"
            connection.execute(query, list(row.values()))

    def row(self, status, updated, messages=(), name=ROOT, started=0, **columns):
        row = {
            "session_id": name,
            "parent_session_id": None if name == ROOT else ROOT,
            "agent_id": None if name == ROOT else name,
            "status": status,
            "model": "gpt-5",
            "cwd": "/home/dev/shop",
            "prompt": "Review the shop.",
            "messages_path": f"/elsewhere/{name}.messages.json",
            "started_at": iso(started),
            "updated_at": iso(updated),
        }
        self.transcript(messages, name)
        self.insert("db/sessions.db", SESSIONS, "sessions", row | columns)

    def transcript(self, messages, name=ROOT):
        path = self.folder / "sessions" / ROOT / f"{name}.messages.json"
        path.write_text(json.dumps({"messages": messages}))
        return path

    def event(self, event, second, agent=LEAD, **payload):
        envelope = {
            "event": event,
            "eventId": f"{event}@{second}",
            "timestamp": milliseconds(second),
            "payload": payload | {"agent": agent},
        }
        row = {"event": event, "session_id": ROOT, "envelope_json": json.dumps(envelope)}
        self.insert(HUB, HUB_EVENTS, "hub_events", row)

    def call(self, second, output, reasoning, agent=LEAD):
        self.event("iteration.started", second - 0.5, agent)
        delta = {"inputTokens": 1000, "outputTokens": output, "reasoningTokenCount": reasoning}
        self.event("usage.updated", second, agent, delta=delta)

    def agents(self):
        return by_label(snapshot(self.folder))

    def poller(self, since=None):
        return closing(ClinePoller(self.folder / "db/sessions.db", self.folder / "sessions", since))

    def latest(self, kind):
        with self.poller() as poller:
            return of_kind(kind, poller)[-1]


def of_kind(kind, poller):
    return [event for event in poller.poll() if isinstance(event, kind)]


@pytest.fixture
def cline(tmp_path):
    return Cline(tmp_path / "data")


def test_the_hub_gives_a_response_its_whole_size(tmp_path):
    seen = snapshot(copy_of("cline/fanout", tmp_path), "--cap", 32000)
    assert 30130 in [agent["peak_output"] for agent in seen["agents"]]
    assert seen["totals"]["exact"]
    assert kinds(seen) == ["near_cap", "truncated"]


def test_without_the_hub_the_figures_are_marked(tmp_path):
    totals = snapshot(copy_of("cline/no-hub", tmp_path))["totals"]
    assert pick(totals, "exact", "reasoning") == (False, None)


@pytest.mark.parametrize("case", ["fanout", "no-hub"])
def test_reports_agree_with_and_without_the_history(case, home):
    copy_of(f"cline/{case}", home)
    cold, warm, direct = (
        as_json("report", "--since", "all", *flags)["totals"]
        for flags in ([], [], ["--no-history"])
    )
    assert cold == warm == direct
    assert cold["input"] > 0


def test_a_pruned_start_and_a_turn_without_the_hub_come_from_the_transcript(cline):
    first_turn = [prompt(1), answer(2, 1, "editor"), result(3, "t2"), answer(4, 10)]
    cline.row("completed", 9, [*first_turn, prompt(6), answer(7, 100)])
    cline.call(4, 10, 1000)
    root = cline.agents()["shop"]
    assert pick(root, "calls", "output", "tool_calls", "exact") == (3, 1111, 1, False)


def test_events_that_come_after_the_transcript_replace_its_calls(cline):
    cline.row("running", 0, [prompt(1), answer(2, 10)])
    with cline.poller() as poller:
        (copy,) = of_kind(Call, poller)
        cline.call(2, 10, 90)
        withdrawn, call = of_kind(Call, poller)
    assert (withdrawn.id, withdrawn.withdrawn) == (copy.id, True)
    assert call.usage.output == 100


@pytest.mark.parametrize(("has_hub", "output"), [(False, 30), (True, 330)])
def test_a_teammate_is_one_agent_and_its_repeated_messages_count_once(cline, has_hub, output):
    first_task = [prompt(1), answer(2, 10)]
    cline.row("completed", 9, [prompt(0)])
    cline.row("completed", 3, first_task, "alice__1", 1, agent_id="alice")
    cline.row(
        "completed", 6, [*first_task, prompt(4), answer(5, 20)], "alice__2", 4, agent_id="alice"
    )
    if has_hub:
        alice = {"kind": "teammate", "agentId": "agent_1", "teamAgentId": "alice"}
        cline.call(2, 10, 100, alice)
        cline.call(5, 20, 200, alice)
    agents = cline.agents()
    assert set(agents) == {"shop", "alice"}
    assert pick(agents["alice"], "calls", "output", "state") == (2, output, "done")


def test_a_nested_subagent_hangs_under_the_one_that_started_it(cline):
    cline.row("running", 0, [prompt(0)])
    cline.row("running", 1, name="agent_a", started=1, parent_agent_id="agent_lead")
    cline.row("running", 2, name="agent_b", started=2, parent_agent_id="agent_a")
    agents = cline.agents()
    assert agents["subagent a"]["parent"] == agents["shop"]["id"]
    assert agents["subagent b"]["parent"] == agents["subagent a"]["id"]


def test_a_killed_subagent_is_counted_from_the_hub_and_is_unknown_without_it(cline):
    cline.row("running", 0, [prompt(0)])
    cline.row("running", 1, name="agent_a", started=1)
    assert cline.latest(Agent).partial
    cline.call(2, 10, 90, subagent("agent_a"))
    assert pick(cline.agents()["subagent a"], "output", "exact") == (100, True)


def test_a_fork_does_not_count_the_messages_that_it_copied(cline):
    cline.row("completed", 3, [prompt(-9), answer(-8, 10), prompt(1), answer(2, 20)])
    assert pick(cline.agents()["shop"], "calls", "output") == (1, 20)


def test_a_resumed_session_keeps_its_earlier_calls(cline):
    cline.row("completed", 9, [prompt(1), answer(2, 10), prompt(7), answer(8, 20)], started=6)
    assert pick(cline.agents()["shop"], "calls", "output") == (2, 30)


def test_a_turn_that_is_summed_in_its_last_message_is_no_single_response(cline):
    cline.row(
        "completed", 5, [prompt(1), answer(2, None, "editor"), result(3, "t2"), answer(4, 90)]
    )
    assert pick(cline.agents()["shop"], "calls", "output", "peak_output") == (2, 90, None)


def test_a_prompt_that_speaks_of_the_limit_is_no_truncation(cline):
    question = prompt(3, "<user_input>What is the output-token limit?</user_input>")
    cline.row("completed", 5, [prompt(1), answer(2, 10), question, answer(4, 10)])
    assert not cline.agents()["shop"]["truncated"]


def test_a_compaction_makes_lower_bounds(cline):
    cline.row("running", 0, [prompt(1)])
    cline.call(2, 10, 0)
    note = {"kind": "auto_compaction", "phase": "completed", "tokensAfter": 300}
    cline.event("session.notice", 3, metadata=note)
    root = cline.latest(Agent)
    assert (root.partial, root.compacted_tokens) == (True, 300)


@pytest.mark.parametrize(
    ("status", "messages", "state", "waiting_for"),
    [
        ("running", [prompt(1)], "running", None),
        ("running", [prompt(1), answer(2, 10)], "running", None),
        ("pending", [prompt(1), answer(2, 10, "editor")], "waiting", "permission"),
        ("idle", [prompt(1), answer(2, 10)], "waiting", None),
        ("completed", [prompt(1), answer(2, 10)], "done", None),
        ("failed", [prompt(1)], "failed", None),
    ],
)
def test_the_row_gives_the_state(cline, status, messages, state, waiting_for):
    cline.row(status, 3, messages, interactive=1)
    root = cline.latest(Agent)
    assert (root.state, root.waiting_for) == (state, waiting_for)


def test_the_hub_tells_which_agent_asks_for_a_permission(cline):
    cline.row("running", 0, [prompt(0)])
    cline.call(1, 10, 0)
    cline.call(2, 10, 0, subagent("agent_a"))
    cline.event("approval.requested", 3, None, approvalId="p", agentId="agent_a")
    with cline.poller() as poller:
        assert [agent.waiting_for for agent in of_kind(Agent, poller)] == [None, "permission"]
        cline.event("approval.resolved", 4, None, approvalId="p")
        assert of_kind(Agent, poller)[-1].state == "running"


@pytest.mark.parametrize(
    ("name", "arguments", "summary", "waiting_for"),
    [
        ("run_commands", {"commands": ["make", "make test"]}, "make; make test", None),
        ("read_files", {"files": [{"path": "cart.py"}]}, "cart.py", None),
        ("ask_question", {"question": "Which cart?"}, None, "question"),
    ],
)
def test_an_open_tool_is_described(cline, name, arguments, summary, waiting_for):
    cline.row("running", 0)
    cline.event("tool.started", 1, toolCallId="t", toolName=name, input=arguments)
    tool = cline.latest(Tool)
    assert (tool.summary, tool.waiting_for) == (summary, waiting_for)


def test_a_request_that_fails_keeps_its_retries(cline):
    cline.row("running", 0)
    cline.event("iteration.started", 1)
    cline.event("session.notice", 2, metadata={"kind": "provider_error_retry"})
    cline.event("run.failed", 3, None, reason="error", error="A text that may quote the prompt.")
    call = cline.latest(Call)
    assert (call.stop, call.retries) == ("error", 1)
    assert cline.latest(Agent).error == "error"


@pytest.mark.parametrize(("title", "label"), [("Review the", "shop"), ("Audit", "shop: Audit")])
def test_a_title_is_shown_unless_it_is_the_prompt(cline, title, label):
    metadata = json.dumps({"title": title, "git": {"branch": "main"}})
    cline.row("running", 0, metadata_json=metadata)
    root = cline.latest(Agent)
    assert (root.label, root.branch, root.cwd) == (label, "main", "/home/dev/shop")


def test_without_a_folder_the_title_is_the_whole_label(cline):
    cline.row("running", 0, cwd="/", metadata_json=json.dumps({"title": "Audit"}))
    assert cline.latest(Agent).label == "Audit"


def test_half_a_transcript_is_read_again_and_is_a_problem_only_if_it_stays(cline):
    cline.row("running", 0)
    path = cline.transcript([prompt(1), answer(2, 10)])
    whole = path.read_text()
    path.write_text(whole[:50])
    with cline.poller() as poller:
        assert of_kind(Problem, poller) == []
        os.utime(path, (1, 1))
        assert [problem.where for problem in of_kind(Problem, poller)] == [str(path)]
        path.write_text(whole)
        assert [call.usage.output for call in of_kind(Call, poller)] == [10]
        assert list(poller.poll()) == []


def test_a_damaged_hub_is_named_and_the_transcripts_stand_in(cline):
    cline.row("completed", 3, [prompt(1), answer(2, 10)])
    (cline.folder / HUB).write_bytes(b"not a database" * 100)
    seen = snapshot(cline.folder)
    assert pick(seen["totals"], "output", "exact") == (10, False)
    assert HUB in str(seen["problems"])


def test_an_old_session_is_left_out_until_it_is_resumed(cline):
    first_turn = [prompt(1), answer(2, 10)]
    cline.row("completed", 3, first_turn)
    with cline.poller(since=START + 100) as poller:
        assert list(poller.poll()) == []
        cline.row("completed", 200, [*first_turn, prompt(198), answer(199, 20)])
        assert [call.usage.output for call in of_kind(Call, poller)] == [10, 20]


def test_the_variables_move_the_store_and_the_transcripts_apart(cline, tmp_path, monkeypatch):
    cline.row("completed", 3, [prompt(1), answer(2, 10)])
    monkeypatch.setenv("CLINE_DATA_DIR", str(cline.folder))
    moved = (cline.folder / "sessions").rename(tmp_path / "moved")
    monkeypatch.setenv("CLINE_SESSION_DATA_DIR", str(moved))
    assert snapshot("--since", "all")["totals"]["output"] == 10


def test_the_store_of_goose_is_not_taken(tmp_path):
    with closing(sqlite3.connect(tmp_path / "sessions.db")) as connection:
        connection.execute("create table sessions (id, name, working_dir, parent_session_id)")
    provider = next(each for each in Runtime(Config()).providers if each.name == "cline")
    assert not provider.recognise(tmp_path / "sessions.db")
