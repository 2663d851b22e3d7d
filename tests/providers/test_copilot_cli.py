"""Shapes of Copilot CLI's sessions that the recordings lack."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

import psutil
import pytest

from tests.support.cli import pick
from tests.support.events import T0, append, settle
from tests.support.transcripts import stamp
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.reports.snapshot import snapshot_json
from treetop.testing import run_probe
from treetop_plugins.providers.copilot_cli.locks import logs_of
from treetop_plugins.providers.copilot_cli.probe import CopilotProbe


def line(at, kind, agent=None, **data):
    record = {"type": kind, "data": data, "id": f"{kind}{agent}{at}", "timestamp": stamp(at)}
    return record | ({"agentId": agent} if agent else {})


def start(at=0):
    place = {"cwd": "/src/shop/api", "gitRoot": "/src/shop", "branch": "fix"}
    data = {"sessionId": "s", "copilotVersion": "1", "startTime": stamp(at), "context": place}
    return line(at, "session.start", **data)


def usage(at, agent=None, **fields):
    counts = {"model": "gpt-5", "inputTokens": 100, "outputTokens": 7, "duration": 500}
    return line(at, "session.usage_record", agent, usage=counts | fields)


def message(at, agent=None, **fields):
    return line(at, "assistant.message", agent, model="gpt-5", **fields)


def tool(at, name, call_id="t", agent=None):
    data = {"toolCallId": call_id, "toolName": name, "arguments": {"command": "make"}}
    return line(at, "tool.execution_start", agent, **data)


def spawn(at, name, by=None):
    started = line(at, "subagent.started", name, toolCallId=f"t{name}", agentDisplayName=name)
    return [tool(at, "task", f"t{name}", by), started, line(at, "assistant.turn_start", name)]


def shutdown(at, tokens):
    metrics = {"gpt-5": {"usage": {"inputTokens": tokens, "outputTokens": 999}}}
    return line(at, "session.shutdown", modelMetrics=metrics)


PROMPT = line(1, "user.message", content="Fix the cart, please.")


class Session:
    """A session that is followed live."""

    def __init__(self, home):
        self.folder = home / "session-state/s"
        self.store = home / "session-store.db"
        self.monitor = Runtime(Config()).monitor([home])
        self.monitor.clock = lambda: T0 + 12

    def write(self, *lines):
        append(self.folder / "events.jsonl", *lines)
        settle(self.monitor)
        self.view = self.monitor.read_once()
        snapshot = snapshot_json(self.view)
        assert snapshot["problems"] == []
        self.totals = snapshot["totals"]
        self.agents = {agent["id"]: agent for agent in snapshot["agents"]}
        return self.agents["s"]

    def add_row(self, at, output=7, agent=None, initiator=None):
        columns = (
            "id integer primary key, session_id, agent_id, model, input_tokens, output_tokens, "
            "initiator, created_at"
        )
        with closing(sqlite3.connect(self.store)) as store, store:
            store.execute(f"create table if not exists assistant_usage_events ({columns})")
            store.execute(
                "insert into assistant_usage_events values (null, 's', ?, 'gpt-5', 100, ?, ?, ?)",
                [agent, output, initiator, stamp(at)],
            )


@pytest.fixture
def session(tmp_path):
    return Session(tmp_path)


def test_running_totals_are_not_counted(session):
    session.write(start(), PROMPT, usage(2), *spawn(3, "a"), usage(4, "a"))
    completed = line(5, "subagent.completed", "a", toolCallId="ta", totalTokens=107)
    session.write(completed, shutdown(6, 200), line(7, "session.resume"), usage(8))
    session.write(shutdown(9, 300))
    assert pick(session.totals, "input", "output", "calls") == (300, 21, 3)


def test_a_fork_leaves_out_the_lines_that_it_copied(session):
    copies = [PROMPT, usage(2), *spawn(3, "a"), usage(4, "a"), shutdown(5, 200)]
    root = session.write(start(8), *copies, usage(9))
    assert list(session.agents) == ["s"]
    assert pick(root, "input", "tool_calls") == (100, 0)


def test_a_grandchild_belongs_to_the_agent_that_called_its_tool(session):
    session.write(start(), PROMPT, usage(2), *spawn(3, "a"), *spawn(4, "b", by="a"))
    assert session.agents["s/b"]["parent"] == "s/a"


def test_a_compaction_is_a_call_on_the_side(session):
    used = {"inputTokens": 5000, "outputTokens": 300}
    data = {"success": True, "postCompactionTokens": 40, "compactionTokensUsed": used}
    root = session.write(start(), PROMPT, usage(2), line(4, "session.compaction_complete", **data))
    assert pick(root, "input", "output", "calls", "context_tokens") == (5100, 307, 2, 40)


def test_a_response_that_was_cut_off_does_not_end_the_turn(session):
    cut = usage(2, finishReason="length", maxOutputTokens=7)
    root = session.write(start(), PROMPT, cut, message(2))
    assert pick(root, "truncated", "state") == (1, "running")


def test_an_account_gives_its_charge_and_its_quota(session):
    quotas = {"premium": {"remainingPercentage": 75}, "chat": {"isUnlimitedEntitlement": True}}
    charged = usage(2, cost=3, copilotUsage={"totalNanoAiu": 25e9}, quotaSnapshots=quotas)
    assert session.write(start(), PROMPT, charged)["cost_usd"] == 0.25
    (quota,) = session.view.trees[0].event.quotas
    assert (quota.name, quota.used) == ("premium", 0.25)


@pytest.mark.parametrize("counter", ["chat-1", "chatcmpl-local-000001"])
def test_responses_with_the_same_counter_for_an_id_count_apart(session, counter):
    root = session.write(start(), usage(2, apiCallId=counter), usage(3, apiCallId=counter))
    assert root["calls"] == 2


def test_a_subagent_that_is_named_by_a_counter_belongs_to_its_session(session):
    session.write(start(), PROMPT, usage(2), *spawn(3, "functions.task:0"))
    assert list(session.agents) == ["s", "s/functions.task:0"]


ASKED = line(4, "permission.requested", requestId="r", permissionRequest={"toolCallId": "t"})
ANSWERED = line(5, "permission.completed", requestId="r")
OTHER_ENDED = line(5, "tool.execution_complete", toolCallId="u", success=True)
IN_BACKGROUND = [*spawn(3, "a"), line(4, "tool.execution_complete", toolCallId="ta"), message(5)]


@pytest.mark.parametrize(
    ("lines", "state", "waiting_for"),
    [
        ([message(3)], "waiting", "prompt"),
        ([message(3, toolRequests=[{}]), line(3, "assistant.turn_end")], "running", None),
        ([tool(3, "bash"), ASKED], "waiting", "permission"),
        ([tool(3, "bash"), tool(3, "view", "u"), ASKED, OTHER_ENDED], "waiting", "permission"),
        ([tool(3, "bash"), ASKED, ANSWERED], "running", None),
        ([tool(3, "ask_user")], "waiting", "question"),
        (spawn(3, "a"), "waiting", "children"),
        ([*spawn(3, "a"), line(4, "abort")], "waiting", "children"),
        (IN_BACKGROUND, "waiting", "children"),
        ([*IN_BACKGROUND, line(6, "subagent.completed", "a")], "waiting", "prompt"),
        ([tool(3, "bash"), ASKED, line(5, "abort")], "waiting", "prompt"),
        ([line(3, "session.error", errorType="quota", message="private")], "failed", None),
        ([message(3), shutdown(4, 100)], "done", None),
        ([shutdown(4, 100), line(5, "session.resume")], "waiting", "prompt"),
    ],
)
def test_states(session, lines, state, waiting_for):
    root = session.write(start(), PROMPT, usage(2), *lines)
    assert pick(root, "state", "waiting_for") == (state, waiting_for)
    assert "private" not in str(root)


@pytest.mark.parametrize("kind", ["subagent.completed", "session.resume", "session.shutdown"])
def test_a_subagent_that_was_stopped_in_a_call_has_lower_bounds(session, kind):
    asked_again = line(5, "assistant.turn_start", "a")
    session.write(start(), PROMPT, usage(2), *spawn(3, "a"), usage(4, "a"), asked_again)
    agent = "a" if kind.startswith("subagent") else None
    session.write(line(6, kind, agent, cancelled=True))
    assert pick(session.agents["s/a"], "state", "output") == ("failed", 7)
    assert not session.agents["s/a"]["exact"]


@pytest.mark.parametrize(
    ("workspace", "label"),
    [
        ("name: 'Fix the cart, please.'\nuser_named: false\n", "shop"),
        ("name: |-\n  Fix the cart,\n  please.\n", "shop"),
        ("name: Repair Cart Totals\r\nuser_named: false\r\n", "shop: Repair Cart Totals"),
        ("name: 'Fix the cart: it''s due'\nuser_named: true\n", "shop: Fix the cart: it's due"),
    ],
)
def test_a_title_is_shown_unless_it_is_the_prompt(session, workspace, label):
    append(session.folder / "workspace.yaml", workspace.encode())
    root = session.write(start(), PROMPT)
    assert pick(root, "label", "project", "branch") == (label, "shop", "fix")


def test_a_row_completes_its_message_whichever_comes_first(session):
    root = session.write(start(), PROMPT, message(2, outputTokens=7))
    assert pick(root, "input", "output", "calls") == (None, 7, 1)
    session.add_row(2)
    session.add_row(4, output=9)
    root = session.write(line(3, "assistant.turn_start"))
    assert pick(root, "input", "output", "calls") == (200, 16, 2)
    root = session.write(message(4, outputTokens=9))
    assert pick(root, "input", "output", "calls") == (200, 16, 2)
    assert root["exact"]


def test_a_session_that_a_newer_release_resumes_counts_each_call_once(session):
    session.add_row(2)
    session.write(start(), PROMPT, message(2, outputTokens=7), shutdown(3, 100))
    session.write(line(4, "session.resume"))
    session.add_row(6)
    session.write(line(5, "assistant.turn_start"))
    root = session.write(usage(6), message(6))
    assert pick(root, "input", "output", "calls") == (200, 14, 2)


def test_a_compaction_in_both_the_log_and_the_store_counts_once(session):
    session.add_row(2)
    session.add_row(4, output=300, initiator="compaction")
    used = {"inputTokens": 100, "outputTokens": 300}
    compaction = line(4, "session.compaction_complete", success=True, compactionTokensUsed=used)
    root = session.write(start(), PROMPT, message(2, outputTokens=7), compaction)
    assert pick(root, "input", "output", "calls") == (200, 307, 2)


def test_without_a_store_the_input_is_that_of_the_last_shutdown(session):
    session.write(start(), PROMPT, message(2, outputTokens=7), shutdown(3, 100))
    root = session.write(line(4, "session.resume"), message(5, outputTokens=9), shutdown(6, 250))
    assert pick(root, "input", "output", "calls") == (250, 16, 2)
    assert not root["exact"]


def test_without_a_store_the_input_of_several_agents_goes_to_none_of_them(session):
    answers = [message(2, outputTokens=7), *spawn(3, "a"), message(4, "a", outputTokens=9)]
    root = session.write(start(), PROMPT, *answers, shutdown(5, 250))
    assert root["input"] is None
    assert pick(session.totals, "input", "output", "calls") == (250, 16, 2)


def test_the_calls_that_a_rewind_deleted_still_count(session):
    for at, agent in [(2.02, None), (4, None), (5, "a"), (8, None)]:
        session.add_row(at, agent=agent)
    rewind = line(6, "session.info", infoType="rewind")
    session.write(start(), PROMPT, usage(2), message(2), rewind)
    root = session.write(usage(8), message(8))
    assert root["calls"] == 3
    assert pick(session.totals, "input", "output", "calls") == (400, 28, 4)


def test_a_damaged_store_leaves_lower_bounds(session):
    session.store.write_bytes(b"not a store" * 100)
    root = session.write(start(), PROMPT, message(2, outputTokens=7))
    assert pick(root, "input", "output") == (None, 7)
    assert not root["exact"]


@pytest.mark.parametrize("name", ["copilot", "other"])
def test_a_lock_ties_a_session_only_to_copilot(session, tmp_path, name):
    session.write(start(), PROMPT)
    probe = CopilotProbe(session.folder.parent)
    program = tmp_path / name
    program.symlink_to(shutil.which("cat"))
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        # Its command line can be read once it has answered.
        process.stdin.write(b"\n")
        process.stdin.flush()
        process.stdout.readline()
        (session.folder / f"inuse.{process.pid}.lock").touch()
        while_open = run_probe(probe, session.view.trees)
        logs = logs_of(psutil.Process(process.pid), session.folder.parent)
    afterwards = run_probe(probe, session.view.trees)
    if name == "copilot":
        assert [event.presence.pid for event in while_open] == [process.pid]
        assert logs.globs == (str(session.folder / "events.jsonl"),)
        assert [event.presence.alive for event in afterwards] == [False]
    else:
        assert (while_open, logs, afterwards) == ([], None, [])
