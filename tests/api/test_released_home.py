"""What treetop 0.1.0 stored in a home folder still opens whole.

`tests/released/0.1.0/home` was written with that release. Never edit or regenerate it.
"""

import shutil

import pytest

from tests.support.cli import ROOT, by_label, pick, run, snapshot
from treetop.engine.runtime import Runtime, load_config
from treetop.ui.theme_files import ThemeMemory, load_themes

COUNTS = ("calls", "tool_calls", "input", "cache_read", "output", "reasoning", "truncated")
# These are the counts that 0.1.0 itself reads from the three logs: OTLP, an export and the tap.
COUNTS_BY_LABEL = [
    ("orchestrator", 2, 4, 13_587, 4096, 2415, 1451, 0),
    ("researcher", 3, 3, 14_693, 7168, 2459, 915, 0),
    ("coder", 2, 1, 15_758, 4096, 60_680, 41_408, 0),
    ("writer", 1, 0, 6007, 4100, 65_533, 62_911, 1),
    ("tester", 1, 0, 1871, None, 2749, None, 0),
    ("project", 8, 8, 123_102, 102_928, 1306, 171, 0),
    ("writer", 2, 1, 23_501, 10_948, 60_264, 41_306, 0),
    ("scout", 2, 1, 26_380, 12_812, 251, 0, 0),
    ("capped", 2, 1, 27_540, 14_231, 1598, 0, 0),
    ("lead", 1, 0, 4000, 1000, 500, 200, 0),
    ("scout", 1, 0, 9000, 1000, 7000, 200, 1),
    ("scribe", 1, 0, 12_000, 1000, 25_000, 200, 0),
]


@pytest.fixture(autouse=True)
def released_home(home):
    shutil.copytree(ROOT / "tests/released/0.1.0/home", home, dirs_exist_ok=True)


def test_nothing_in_it_is_a_problem():
    assert "No problems." in run("doctor").stdout
    assert snapshot("--since", "all")["problems"] == []


def test_its_event_logs_give_the_same_counts():
    agents = snapshot("--since", "all")["agents"]
    assert [pick(agent, "label", *COUNTS) for agent in agents] == COUNTS_BY_LABEL


@pytest.mark.parametrize(
    ("model", "microdollars", "cap"),
    [
        pytest.param("acme-1", 4000 * 2 + 500 * 8, 9000, id="updated prices"),
        pytest.param("acme/open", 9000 * 1 + 7000 * 4, 7000, id="a router's prices"),
        pytest.param("my-model", 11_000 * 0.5 + 1000 * 0.05 + 25_000 * 2, 32_000, id="config"),
    ],
)
def test_its_prices_and_caps_apply(model, microdollars, cap):
    agents = snapshot("--since", "all")["agents"]
    (agent,) = [agent for agent in agents if agent["models"] == [model]]
    assert agent["cost_usd"] == pytest.approx(microdollars / 1e6)
    assert agent["cap"] == cap


def test_its_config_applies():
    config = load_config()
    assert config.since == "12h"
    assert config.disable == ("takt",)
    assert config.keys["next_alert"] == "N"
    assert config.plugins["terminal"] == {"target": "osc9"}
    result = snapshot("--since", "all")
    # This agent reached 78% of its cap, which is an alert only under the config's 75%.
    scribe = by_label(result)["scribe"]["id"]
    assert ("near_cap", scribe) in [pick(alert, "kind", "agent") for alert in result["alerts"]]


def test_its_theme_loads():
    runtime = Runtime(load_config())
    themes = load_themes(runtime.theme_files(), runtime.report)
    assert runtime.problems() == []
    assert themes["paper"].colors["accent"].triplet.hex == "#0055cc"
    assert themes["paper"].colors["text"] == themes["light"].colors["text"]


def test_the_theme_that_was_picked_on_screen_is_remembered():
    runtime = Runtime(load_config())
    assert ThemeMemory(runtime.state_dir, runtime.config.theme).recall() == "colour-blind"
