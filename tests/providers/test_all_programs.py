"""One recording of each agent program, laid into one home folder."""

import json
from collections import Counter

import pytest

from tests.support.cli import pick, run, snapshot
from tests.support.truth import (
    CASE_BY_PROVIDER,
    CASES,
    RECORDINGS,
    copy_of,
    provider_of,
    true_agents,
)
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.history import source_files


def tokens_by_provider(pairs):
    tokens = Counter()
    for provider, agent in pairs:
        for kind in ("input", "output"):
            tokens[provider, kind] += agent[kind] or 0
    return +tokens


TRUTH = tokens_by_provider(
    (provider, agent)
    for provider, case in CASE_BY_PROVIDER.items()
    for agent in true_agents(RECORDINGS / case)
)
TOTALS = tuple(
    sum(TRUTH[provider, kind] for provider in CASE_BY_PROVIDER) for kind in ("input", "output")
)


def by_provider_of_tree(agents):
    by_id = {agent["id"]: agent for agent in agents}
    for agent in agents:
        root = agent
        while root["parent"]:
            root = by_id[root["parent"]]
        yield root["provider"], agent


@pytest.fixture(params=["without a path", "with the home as path"])
def arguments(request, home, monkeypatch):
    for case in CASE_BY_PROVIDER.values():
        copy_of(case, home)
    monkeypatch.chdir(home / "project")
    return ["--since", "all"] if request.param == "without a path" else [home]


def test_each_program_has_its_own_tokens_and_they_add_up(arguments, monkeypatch):
    monkeypatch.setattr(source_files, "is_settled", lambda stamp, taken_at: True)
    for _ in ("cold", "warm"):
        report = run("report", *arguments, "--json")
        assert report.stderr == ""
        assert pick(json.loads(report.stdout)["totals"], "input", "output") == TOTALS
    seen = snapshot(*arguments)
    assert seen["problems"] == []
    assert tokens_by_provider(by_provider_of_tree(seen["agents"])) == TRUTH
    assert pick(seen["totals"], "input", "output") == TOTALS


@pytest.mark.parametrize("case", CASES)
def test_no_other_provider_takes_the_files_of_one_that_is_disabled(case, tmp_path):
    runtime = Runtime(Config())
    # The programs that TAKT runs are right to show their own logs.
    owners = {"takt", "codex", "claude-code"} if case.startswith("takt") else {provider_of(case)}
    runtime.providers = [each for each in runtime.providers if each.name not in owners]
    view = runtime.monitor([copy_of(case, tmp_path)]).read_once()
    assert (view.trees, view.problems) == ((), ())
