"""A tree that has lost one file keeps its figures when the other files are read again."""

import pytest

from tests.support.changing_logs import ChangingLogs
from tests.support.surveys import agents_in, deleted_in, pretend_release, read, totals_in
from tests.support.truth import copy_of

# Without such a file, the reader makes do with what another file says.
CASES = [
    ("claude-code/resume", "agent-*.jsonl"),
    ("claude-code/legacy", "agent-*.jsonl"),
    ("muse-code/fanout", "subagent/*/session.jsonl"),
    ("takt/claude", "*-*-*-*-*.jsonl"),
    ("takt/cutoff", "rollout-*.jsonl"),
    ("takt/cutoff", "logs/*.jsonl"),
    ("verifiers/eval-0.1", "metadata.json"),
]


@pytest.mark.parametrize("is_upgraded", [False, True], ids=["same release", "upgraded"])
@pytest.mark.parametrize("addition", [None, b"\n"], ids=["untouched", "appended"])
@pytest.mark.parametrize(("case", "pattern"), CASES)
def test_nothing_counts_twice(case, pattern, addition, is_upgraded, home, monkeypatch):
    copy_of(case, home)
    monkeypatch.chdir(home / "project" if (home / "project").exists() else home)
    before = agents_in(read())
    doomed = sorted(home.rglob(pattern))
    assert doomed

    for release, path in enumerate(doomed[:2]):
        path.unlink()
        if is_upgraded:
            pretend_release(monkeypatch, release)
        if addition:
            for other in home.rglob("*.jsonl"):
                other.write_bytes(other.read_bytes() + addition)
        assert agents_in(read()) == before


@pytest.mark.parametrize("kind", ["claude", "codex"])
@pytest.mark.parametrize("deleted", [0, 1], ids=["root", "subagent"])
def test_the_other_log_of_the_tree_goes_on(kind, deleted, home):
    files = ChangingLogs(home)
    files.start_tree(kind)
    files.start_subagent(files.logs[0])
    read()

    files.delete(files.logs[deleted])
    for calls in (3, 4):
        files.add_call(files.logs[0])
        found = read()
        assert totals_in(found).calls == calls
        assert len(deleted_in(found)) == 1


@pytest.mark.parametrize("is_reversed", [False, True], ids=["sessions first", "run first"])
def test_a_run_of_takt_is_deleted_file_by_file(is_reversed, home, monkeypatch):
    copy_of("takt/cutoff", home)
    monkeypatch.chdir(home / "project")
    before = agents_in(read())
    for path in sorted(home.rglob("*.json*"), reverse=is_reversed):
        path.unlink()
        assert agents_in(read()) == before


def test_subagents_that_go_on_keep_the_names_that_their_deleted_parent_gave(home):
    copy_of("gemini-cli/resume", home)
    expected = {name: agent.label for name, agent in agents_in(read(history=False)).items()}
    children = {path: path.read_bytes() for path in home.rglob("chats/*/*.jsonl")}
    assert children
    for path, content in children.items():
        lines = content.splitlines(keepends=True)
        path.write_bytes(b"".join(lines[: len(lines) * 2 // 3]))
    read()

    for path in home.rglob("session-*.jsonl"):
        path.unlink()
    for path, content in children.items():
        path.write_bytes(content)
    assert {name: agent.label for name, agent in agents_in(read()).items()} == expected
