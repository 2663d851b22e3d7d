"""The config file, as people write it."""

import codecs
from pathlib import Path

import pytest

from tests.support.cli import run
from tests.support.events import call, write


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sinse = '1h'", "unknown key 'sinse'; did you mean 'since'?"),
        ("[alerts]\nnear_cap = 80", "alerts.near_cap"),
        ("since = 'soon'", "no duration"),
        ("cap = ", "not valid TOML"),
        ("cap = 1\nbell = ?", "(at line 2, column 8)."),
        ("```toml\ncap = 1\n```", "code fence"),
        ("cap =\u00a01", "no-break space"),
        ("theme = \u201clight\u201d", "left double quotation mark"),
        ("[prices.gpt-5.6]\ninput = 1\noutput = 2", "in quotes"),
        ("[caps]\ngpt-5.6 = 8000", "in quotes"),
        (
            "[prices.a]\ninput = 1\noutput = 2\n[prices.b]\ninput = 1",
            'prices."b": object missing required field `output`',
        ),
        ("columns = ['cots']", "no column 'cots'"),
        ("cap = 1".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_wrong_config_gets_one_sentence(text, cause, configure):
    configure(text)
    (line,) = run("snapshot", status=1).stderr.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("theme = 'Light'", "there is no theme 'Light'"),
        ("[alerts]\nmute = ['stragler']", "no alert is called 'stragler'"),
        ("[keys]\nfly = 'f'", "[keys] has no action 'fly'"),
        ("columns = ['cots']", "There is no column 'cots'"),
    ],
)
def test_doctor_names_a_setting_that_refers_to_nothing(text, cause, configure):
    configure(text)
    assert cause in run("doctor").stdout


def test_doctor_knows_the_actions_of_plugins(configure):
    configure("[keys]\npause = 'P'\ncopy_id = 'C'")
    assert "No problems" in run("doctor").stdout


def test_a_file_saved_on_windows_sets_caps_columns_and_mutes(configure, log):
    lines = [
        'columns = ["cost", "calls"]',
        "[caps]",
        '"gemini-*" = 1600.0',
        "[alerts]",
        'mute = ["truncated"]',
    ]
    configure(codecs.BOM_UTF8 + "\r\n".join(lines).encode())
    table = run("snapshot", write(log, call("a"), call("b", stop="length"))).stdout
    assert table.splitlines()[1].split() == ["AGENT", "COST", "CALLS"]
    assert "1,500 of 1,600" in table
    assert "truncated" not in table


@pytest.mark.parametrize(("plugin", "command"), [("stop", "stop"), ("catalogue", "prices")])
def test_the_command_of_a_disabled_plugin_names_that_plugin(plugin, command, configure):
    configure(f"disable = ['{plugin}']")
    (line,) = run(command, "x", status=1).stderr.splitlines()
    assert f"the plugin {plugin} is disabled; take it out of `disable` in " in line
    assert line.endswith("config.toml.")


def test_the_command_of_a_broken_plugin_gives_the_cause(monkeypatch):
    monkeypatch.setattr("treetop_plugins.actions.stop.requires_api", 99, raising=False)
    assert "the plugin stop is broken: needs plugin API 99" in run("stop", "x", status=1).stderr


def test_a_folder_with_the_name_of_a_disabled_plugin_is_still_a_path(configure):
    configure("disable = ['stop']")
    Path("stop").mkdir()
    assert "Usage: treetop top " in run("stop", "--help").stdout
