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
