"""Where a Claude Code agent works, what its tool does, and how full its context is."""

import pytest

from tests.support.claude_trees import follow, read
from tests.support.transcripts import SESSION, answer, claude, prompt, system, tool_use


@pytest.mark.parametrize(("logged", "branch"), [("fix", "fix"), ("HEAD", None), ("", None)])
def test_the_latest_branch_counts(logged, branch, home):
    claude(home, prompt(gitBranch="main"), answer("m", line={"gitBranch": logged}), prompt(5))
    assert read(home)[SESSION].workplace.branch == branch


@pytest.mark.parametrize("cwd", ["/srv/app", "/srv/app/.claude/worktrees/fix/docs"])
def test_a_worktree_belongs_to_its_repository(cwd, home):
    titles = [
        {"type": "custom-title", "customTitle": "nightly"},
        {"type": "ai-title", "aiTitle": "Fix the job"},
    ]
    claude(home, prompt(cwd=cwd), *titles)
    session = read(home)[SESSION]
    assert (session.label, session.workplace.project) == ("app: nightly", "app")


def test_a_subagents_type_is_its_role_and_its_tag(home):
    claude(home, prompt())
    claude(home, prompt(), agent="a1", sidecar={"agentType": "Explore"})
    subagent = read(home)["a1"].event
    assert (subagent.role, subagent.tags) == ("Explore", ("Explore",))


def test_an_open_tool_has_its_command(home):
    claude(home, prompt(), tool_use("Bash", arguments={"command": "pytest -x"}))
    monitor = follow(home, now=5)
    monitor.keeps_details = True
    assert monitor.read_once().trees[0].activity.summary == "pytest -x"


@pytest.mark.parametrize(("metadata", "tokens"), [({"postTokens": 2951}, 2951), ("odd", None)])
def test_a_compaction_sets_the_size_of_the_context(metadata, tokens, home):
    boundary = system("compact_boundary", 5, compactMetadata=metadata)
    claude(home, prompt(), answer("m", input_tokens=150_000), boundary)
    assert read(home)[SESSION].context.tokens == tokens


@pytest.mark.parametrize("side_input", [900, 180_000])
@pytest.mark.parametrize("kind", ["advisor_message", "compaction"])
def test_a_call_on_the_side_is_not_the_context(kind, side_input, home):
    iterations = [
        {"type": kind, "model": "claude-opus-5", "input_tokens": side_input, "output_tokens": 50},
        {"type": "message", "input_tokens": 5000, "output_tokens": 100},
    ]
    claude(home, prompt(), answer("m", input_tokens=5000, iterations=iterations))
    session = read(home)[SESSION]
    assert len(session.calls) == 2
    assert session.context.tokens == 5100


def test_the_context_after_several_steps_is_that_of_the_last(home):
    iterations = [
        {"type": "message", "input_tokens": 5000, "output_tokens": 100},
        {"type": "message", "input_tokens": 6000, "output_tokens": 200},
    ]
    claude(home, prompt(), answer("m", input_tokens=11_000, iterations=iterations))
    assert read(home)[SESSION].context.tokens == 6200
