"""Faults that users have reported against similar tools."""

import json
import time
import tracemalloc

import pytest

from tests.support.cli import as_json, by_label, kinds, pick, run, snapshot
from tests.support.events import T0, append, call, settle, write
from tests.support.terminal import Terminal
from tests.support.transcripts import (
    SESSION,
    answer,
    claude,
    codex,
    codex_turn,
    prompt,
    redated,
    stamp,
)
from treetop.api import Agent
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.ingest import stat_poller

OTHER_SESSION = "22222222-2222-4222-8222-222222222222"
SPAWNED = {"source": {"subagent": {"thread_spawn": {"parent_thread_id": "parent"}}}}


def totals(home, *names):
    return pick(snapshot(home)["totals"], *names)


def outputs(home):
    return {agent["id"]: agent["output"] for agent in snapshot(home)["agents"]}


def test_a_line_for_each_content_block_is_one_call(home):
    claude(home, prompt(), *[answer("m1", 100)] * 3)
    assert totals(home, "calls", "input", "output") == (1, 10, 100)


def test_a_later_line_revises_the_output(home):
    claude(
        home, prompt(), answer("m1", 9, stop=None), answer("m1", 9, stop=None), answer("m1", 159)
    )
    assert totals(home, "output", "exact") == (159, True)


def test_a_call_that_never_gets_its_final_usage_is_a_lower_bound(home):
    claude(home, prompt(), answer("m1", 1, stop=None), agent="a1")
    assert totals(home, "calls_without_final_usage", "exact") == (1, False)
    table = run("snapshot", home).stdout
    assert "≥0%" not in table
    assert "1 call without final usage" in table


def test_lines_merge_on_the_message_id_alone(home):
    claude(home, prompt(), answer("m1", line={"requestId": "r1"}), answer("m1"), answer("m2"))
    assert totals(home, "calls") == (2,)


def test_history_that_a_resume_copies_counts_once_for_the_original(home):
    claude(home, prompt(), answer("m1", 100), session=OTHER_SESSION)
    claude(
        home,
        {"type": "queue-operation", "timestamp": stamp(50)},
        prompt(),
        answer("m1", 100),
        prompt(50),
        answer("m2", 7, at=51),
    )
    assert outputs(home) == {OTHER_SESSION: 100, SESSION: 7}


def test_a_side_chat_does_not_recount_its_parent(home):
    claude(home, prompt(), answer("m1", 100))
    claude(
        home,
        prompt(5),
        answer("m1", 100, line={"requestId": "new"}),
        answer("m2", 7, at=6),
        agent="aside",
    )
    assert outputs(home) == {SESSION: 100, "aside": 7}


def test_a_codex_child_skips_the_redated_history_of_its_parent(home):
    history = codex_turn(0, (1000, 100))
    codex(home, "parent", history)
    own = codex_turn(60, (50, 7), (1050, 107), turn="t2")
    codex(
        home,
        "child",
        redated(history, 50) + own,
        at=50,
        forked_from_id="parent",
        parent_thread_id="parent",
    )
    assert outputs(home) == {"parent": 100, "child": 7}


def test_a_codex_child_is_found_by_its_spawn_and_skips_history_with_old_dates(home):
    history = codex_turn(0, (1000, 100))
    codex(home, "parent", history)
    codex(
        home, "child", history + codex_turn(60, (50, 7), (1050, 107), turn="t2"), at=50, **SPAWNED
    )
    assert [pick(agent, "parent", "output") for agent in snapshot(home)["agents"]] == [
        (None, 100),
        ("parent", 7),
    ]


def test_siblings_with_equal_turns_are_all_counted_without_their_replays(home):
    history = codex_turn(0, (1000, 100))
    codex(home, "parent", history)
    for number in range(137):
        codex(
            home,
            f"child{number}",
            history + codex_turn(60, (50, 7), (1050, 107), turn="t2"),
            at=50,
            **SPAWNED,
        )
    assert totals(home, "calls", "output") == (138, 100 + 137 * 7)


def test_subagents_are_found_at_any_depth(home):
    claude(home, prompt(), answer("m1"))
    claude(home, prompt(), answer("m2", 7), agent="deep", below="workflows/run-1")
    assert pick(by_label(snapshot(home))["deep"], "parent", "output") == (SESSION, 7)


def test_a_tree_is_its_own_calls_and_its_descendants(home):
    claude(home, prompt(), answer("m1", 100))
    claude(home, prompt(), answer("m2", 7), agent="a1")
    (tree,) = Runtime(Config()).monitor([home]).read_once().trees
    assert (tree.own.output, tree.total.output) == (100, 107)


def test_an_advisor_is_an_extra_call_at_its_own_price(home):
    ordinary = {"type": "message", "input_tokens": 10, "output_tokens": 100}
    advisor = {
        "type": "advisor_message",
        "model": "claude-opus-5",
        "input_tokens": 1000,
        "output_tokens": 200,
    }
    claude(home, prompt(), answer("m1", 100, iterations=[ordinary, advisor]))
    assert totals(home, "calls", "output", "cost_usd") == (2, 300, pytest.approx(0.00153 + 0.01))


def test_reasoning_is_part_of_output_wherever_the_log_puts_it(home):
    codex(home, "thread", codex_turn(0, (1000, 100), reasoning_output_tokens=60))
    header = {"sessionId": "s", "projectHash": "p", "startTime": stamp(0)}
    reply = {
        "id": "g",
        "type": "gemini",
        "timestamp": stamp(1),
        "tokens": {"input": 9, "output": 40, "thoughts": 60},
    }
    append(home / ".gemini/tmp/app/chats/session-1.jsonl", header, reply)
    counts = [pick(agent, "output", "reasoning") for agent in snapshot(home)["agents"]]
    assert counts == [(100, 60), (100, 60)]


def test_speed_counts_reasoning_once(home):
    codex(home, "thread", codex_turn(0, (1000, 100), reasoning_output_tokens=60))
    assert totals(home, "tokens_per_s") == (50,)


def test_unknown_and_zero_look_different(log):
    write(log, call("silent"), call("zero", reasoning=0, cache_read=0))
    agents = by_label(snapshot(log))
    assert pick(agents["silent"], "reasoning", "reasoning_cost_usd", "cache_hit") == (
        None,
        None,
        None,
    )
    assert pick(agents["zero"], "reasoning", "reasoning_cost_usd", "cache_hit") == (0, 0, 0)
    assert [line.count("–") for line in run("snapshot", log).stdout.splitlines()[2:4]] == [2, 0]


def test_each_cache_lifetime_has_its_price(home):
    lifetimes = {"ephemeral_1h_input_tokens": 60_000, "ephemeral_5m_input_tokens": 40_000}
    claude(
        home,
        answer(
            "m1", 0, input_tokens=0, cache_creation_input_tokens=100_000, cache_creation=lifetimes
        ),
    )
    assert totals(home, "cost_usd") == (pytest.approx(0.06 * 6 + 0.04 * 3.75),)


def test_a_new_model_is_unpriced_and_not_free(log):
    write(log, call("new", model="brand-new", cost_usd=0), call("known"))
    assert by_label(snapshot(log))["new"]["cost_usd"] is None
    table = run("snapshot", log).stdout
    assert "≥$0.011" in table
    assert "1 call unpriced; set prices under [prices]" in table


def test_prices_need_no_network(log, monkeypatch):
    monkeypatch.setattr("socket.socket.connect", None)
    monkeypatch.setattr("socket.getaddrinfo", None)
    models = (
        "claude-haiku-4-5",
        "gpt-5.6-luna",
        "gemini-3.5-flash-lite",
        "muse-spark-1.2",
        "deepseek-v4-pro",
        "kimi-k3",
    )
    write(log, *(call(model, model=model) for model in models))
    assert all(agent["cost_usd"] and agent["exact"] for agent in snapshot(log)["agents"])


def test_the_tier_is_chosen_for_each_call_and_codex_writes_are_priced_apart(home):
    codex(home, "long", codex_turn(0, (300_000, 0)))
    codex(home, "short", codex_turn(0, (200_000, 0), cache_write_input_tokens=100_000))
    costs = {agent["id"]: agent["cost_usd"] for agent in snapshot(home)["agents"]}
    assert costs == pytest.approx({"long": 0.3 * 4, "short": 0.1 * 2 + 0.1 * 2.5})


def test_a_truncation_stays_listed_after_the_agent_ends_well(home):
    claude(
        home,
        prompt(),
        answer("m1", 32_000, stop="max_tokens"),
        prompt(2),
        answer("m2", at=3),
        agent="a1",
    )
    seen = snapshot(home)
    assert by_label(seen)["a1"]["state"] == "done"
    assert kinds(seen) == ["truncated"]


def test_thinking_that_takes_the_whole_cap_is_told_with_its_share_and_cost(log):
    write(log, call(output=32_000, reasoning=32_000, stop="length"))
    message = snapshot(log)["alerts"][0]["message"]
    assert "32,000 tokens, 100% of them reasoning; that call cost $0.087" in message


def test_a_lowered_cap_is_learned_from_a_truncation(home):
    claude(
        home, prompt(), answer("m1", 8000, stop="max_tokens"), prompt(2), answer("m2", 7000, at=3)
    )
    seen = snapshot(home)
    assert pick(seen["agents"][0], "cap", "cap_source") == (8000, "learned")
    assert kinds(seen) == ["near_cap", "truncated"]


def test_a_subagent_that_is_served_another_model_is_told_and_priced_by_that(home):
    calls = (
        answer("m1", 1000, input_tokens=0),
        answer("m2", 1000, input_tokens=0, at=2, model="claude-haiku-4-5"),
    )
    claude(home, prompt(), *calls, agent="a1", sidecar={"model": "sonnet"})
    seen = snapshot(home)
    assert (
        "asked for sonnet and got claude-haiku-4-5, in 1 of 2 calls" in seen["alerts"][0]["message"]
    )
    assert seen["totals"]["cost_usd"] == pytest.approx(0.015 + 0.005)


def test_a_slow_turn_that_outlives_the_cache_is_flagged_with_its_gap_and_cost(log):
    warm = [
        call(at=at, model="claude-sonnet-4-6", stop="tool", input=100_000, cache_read=95_000)
        for at in (0, 10)
    ]
    cold = call(
        at=400, model="claude-sonnet-4-6", input=100_000, cache_read=5000, cache_write=95_000
    )
    write(log, Agent(id="w", parent="root"), *warm, cold)
    assert (
        "after a gap of 6m30s: 95k tokens were sent again, about $0.31 extra"
        in snapshot(log)["alerts"][0]["message"]
    )


def test_a_half_written_line_is_read_when_it_is_whole(log):
    line = (
        json.dumps({"type": "agent", "id": "a", "label": "한국어"}, ensure_ascii=False).encode()
        + b"\n"
    )
    monitor = Runtime(Config()).monitor([append(log, line[:-5])])
    assert settle(monitor).trees == ()
    append(log, line[-5:])
    assert settle(monitor).trees[0].label == "한국어"
    assert monitor.view.problems == ()


def peak_bytes(path):
    monitor = Runtime(Config()).monitor([path])
    tracemalloc.start()
    try:
        assert not monitor.read_once().problems
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_does_not_follow_the_size_of_a_file(home):
    claude(home, *[prompt() | {"toolUseResult": "x" * 200_000}] * 300)
    assert peak_bytes(home) < 6e6


def test_memory_does_not_follow_the_size_of_many_files(home):
    bulk = {
        "type": "response_item",
        "payload": {"type": "message", "role": "user", "content": "x" * 200_000},
    }
    for number in range(30):
        codex(home, f"thread{number}", [*codex_turn(0, (10, 1)), *[bulk] * 10])
    assert peak_bytes(home) < 6e6


def test_idle_work_does_not_follow_the_history_and_a_bad_file_is_not_read_again(
    tmp_path, monkeypatch
):
    for number in range(1000):
        append(tmp_path / f"{number // 10}/{number}.treetop.jsonl", b"{broken\n")
    monitor = Runtime(Config()).monitor([tmp_path])
    monitor.clock = lambda: time.time() + 3600
    assert len(settle(monitor).problems) == 1000
    monkeypatch.setattr("treetop.ingest.watcher.SAFETY_NET_S", 0)
    looks = []
    stamp_of = stat_poller.stamp_of
    monkeypatch.setattr(stat_poller, "stamp_of", lambda path: looks.append(path) or stamp_of(path))
    monkeypatch.setattr("treetop.ingest.tail.Tail.lines", None)
    monitor.step()
    assert 0 < len(looks) <= 120
    assert all("skipped" in problem.message for problem in monitor.view.problems)


def test_every_view_follows_the_time_zone(log, monkeypatch):
    write(log, call(at=7 * 3600, stop="length"))
    assert as_json("report", log, "--by", "day")["groups"][0]["key"] == "2026-12-02"
    monkeypatch.setenv("TZ", "JST-9")
    time.tzset()
    assert as_json("report", log, "--by", "day")["groups"][0]["key"] == "2026-12-03"
    assert "2026-12-03 01:00:02 critical truncated" in run("replay", log, "--speed", 1000).stdout
    assert as_json("timeline", log)["trees"][0]["lanes"][0]["started"] == T0 + 7 * 3600


def test_a_long_line_is_clipped_and_not_wrapped(log):
    write(log, Agent(id="w", label="very " * 30), call(stop="length"))
    with Terminal(log) as terminal:
        lines = terminal.shows("cut off", "▌", "? help").splitlines()
    assert lines[0].startswith(" treetop")
    assert "…" in lines[2]
    assert "? help" in lines[-1]
    assert not lines[3].strip()
