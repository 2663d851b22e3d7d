"""Small logs in the shape of real ones, each with the figures and alerts that are right for it."""

import json
import shutil

import pytest

from tests.support.cli import ROOT, kinds, snapshot

CASES = sorted(path.parent for path in (ROOT / "tests/cases").glob("*/case.json"))


def assert_fields(seen, expected):
    for name, value in expected.items():
        if name == "label":
            assert value.lower() in seen["label"].lower()
        else:
            assert seen[name] == pytest.approx(value), name


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_case(folder, tmp_path):
    case = json.loads((folder / "case.json").read_text())
    shutil.copytree(folder / "home", tmp_path / "logs")
    seen = snapshot(tmp_path / "logs", *case["args"])

    assert seen["problems"] == []
    assert_fields(seen["totals"], case["totals"])
    agents = {agent["id"]: agent for agent in seen["agents"]}
    assert len(agents) == case.get("agents", len(agents))
    for agent_id, fields in case.get("agent_fields", {}).items():
        assert_fields(agents[agent_id], fields)
    assert set(kinds(seen)) == set(case["alerts"])
