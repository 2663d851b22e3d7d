"""What Codex's rollouts tell of a session's place, context, quotas and running tools."""

import json

import pytest

from tests.support.events import T0
from tests.support.facts import facts_in, read_facts
from tests.support.rollouts import RolloutFile, counts
from treetop_plugins.providers.codex.reader import RolloutsReader

FIVE_HOURS = {"used_percent": 93.0, "window_minutes": 300, "resets_at": T0 + 3000}
PATCH = "*** Begin Patch\n*** Update File: a.py\n+cmd: 'x'\n*** Add File: b.py\n+y\n*** End Patch"


@pytest.fixture
def root(tmp_path):
    file = RolloutFile(tmp_path)
    file.start(1)
    return file


def read(file):
    return read_facts(RolloutsReader(), file.path)


def count(file, at, responses, **rate_limits):
    total = counts(100 * responses, 10 * responses)
    info = {"total_token_usage": total, "last_token_usage": counts(100, 10)}
    file.event(at, "token_count", info=info, rate_limits=rate_limits)


def quotas(file, thread="root"):
    return {quota.name: quota for quota in read(file).agents[thread].quotas or ()}


def test_each_window_of_each_limit_is_a_quota(root):
    week = {"used_percent": 104, "window_minutes": 10079, "resets_in_seconds": 600}
    count(root, 5, 1, limit_id="codex", primary=FIVE_HOURS, secondary=week)
    count(root, 9, 2, limit_id="codex_spark", limit_name="Spark", primary={"used_percent": 2})
    assert {name: (q.used, q.at, q.resets_at) for name, q in quotas(root).items()} == {
        "5h": (0.93, T0 + 5, T0 + 3000),
        "7d": (1.0, T0 + 5, T0 + 605),
        "Spark primary": (0.02, T0 + 9, None),
    }


def test_only_a_response_renews_a_report(root):
    root.call(2, "shell")
    root.output(900, "")
    count(root, 900, 1, primary=FIVE_HOURS)
    count(root, 950, 1, primary=FIVE_HOURS)
    assert quotas(root)["5h"].at == T0 + 2

    root.answer(960)
    count(root, 960, 2, primary=FIVE_HOURS)
    count(root, 970, 2, primary=None, secondary=None)
    assert quotas(root)["5h"].at == T0 + 960


def test_a_refused_request_reports_the_limit_without_any_usage(root):
    full = FIVE_HOURS | {"used_percent": 100}
    root.event(2, "token_count", info=None, rate_limits={"primary": full})
    assert quotas(root)["5h"].used == 1


def test_a_fork_does_not_report_the_limits_that_it_copied(tmp_path):
    fork = RolloutFile(tmp_path, "fork", forked_from_id="root")
    count(fork, 0, 1, primary=FIVE_HOURS)
    fork.start(60)
    count(fork, 61, 1, primary=FIVE_HOURS)
    assert quotas(fork, "fork") == {}


@pytest.mark.parametrize(
    "odd",
    [
        "full",
        {"used_percent": 0, "window_minutes": 0},
        {},
        {"used_percent": -1},
        {"used_percent": "nan"},
        {"used_percent": 5, "resets_at": 1e15},
        {"used_percent": 5, "resets_at": "soon"},
    ],
)
def test_an_odd_window_costs_only_itself(odd, root):
    count(root, 5, 1, primary=FIVE_HOURS, secondary=odd)
    count(root, 6, 2, limit_id=[odd])
    assert list(quotas(root)) == ["5h"]
    assert [call.usage.input for call in read(root).calls if call.usage] == [100, 100]


@pytest.mark.parametrize(
    ("url", "project"),
    [
        ("https://me:secret@example.com/team/shop.git", "shop"),
        ("https://example.com/team/shop/?token=a/secret", "shop"),
        ("git@example.com:shop.git", "shop"),
        ("/srv/shop.js/.git", "shop.js"),
        ("https://me:secret@example.com", None),
        ("https://example.com/?token=secret", None),
        (7, None),
    ],
)
def test_the_project_is_only_the_last_part_of_the_url(url, project, tmp_path):
    file = RolloutFile(tmp_path, git={"branch": "fix", "repository_url": url})
    file.start(1)
    agent = read(file).agents["root"]
    assert (agent.project, agent.branch) == (project, "fix")


def test_a_compaction_gives_the_size_of_the_context(root):
    root.line(5, "compacted", {})
    last = counts(0, 0) | {"total_tokens": 900}
    root.event(5, "token_count", info={"total_token_usage": counts(0, 0), "last_token_usage": last})
    root.event(5, "context_compacted")
    assert read(root).agents["root"].compacted_tokens == 900

    root.answer(8)
    root.event(9, "context_compacted")
    assert read(root).agents["root"].compacted_tokens is None


@pytest.mark.parametrize(
    ("name", "arguments", "summary"),
    [
        ("exec_command", {"cmd": "make\n test"}, "make …"),
        ("shell", {"command": ["bash", "-lc", "ls | wc"]}, "ls | wc"),
        ("shell", {"command": ["apply_patch", PATCH]}, "a.py, b.py"),
        ("spawn_agent", {"message": "A prompt"}, None),
        ("apply_patch", PATCH, "a.py, b.py"),
        ("exec", r'await tools.exec_command({"cmd": "echo \"hi\""})', 'echo "hi"'),
        ("exec", "tools.exec_command({cmd: 'ls'}); tools.exec_command({cmd: `pwd`})", "ls; pwd"),
        ("exec", f"await tools.apply_patch({json.dumps(PATCH)})", "a.py, b.py"),
        ("exec", "text(1 + 1)", None),
    ],
)
def test_an_open_tool_names_its_command_or_files(name, arguments, summary, root):
    if isinstance(arguments, str):
        root.item(2, "custom_tool_call", name=name, call_id="call", input=arguments)
    else:
        root.call(2, name, **arguments)
    assert read(root).tools[0].summary == summary


def test_of_the_tools_that_have_ended_only_repeats_are_summarised(root):
    for number in range(2):
        root.call(2 + number, "exec_command", call_id=f"call-{number}", cmd="make")
        root.output(2 + number, "failed", call_id=f"call-{number}")
    reader = RolloutsReader()
    for line in root.path.read_bytes().splitlines():
        reader.read(root.path, line)
    assert [tool.summary for tool in facts_in(reader.flush()).tools] == [None, "make"]


def test_an_error_fails_the_turn_unless_the_turn_goes_on(root):
    root.event(3, "error", message="unexpected status 429")
    facts = read(root)
    assert (facts.agents["root"].state, facts.agents["root"].error) == ("failed", "429")
    assert not any(call.in_flight for call in facts.calls)

    root.answer(6)
    assert read(root).agents["root"].state == "running"
