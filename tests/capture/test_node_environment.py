"""The variables that make Node and OpenCode load the shim keep what the user had set."""

import json

import pytest

from treetop_plugins.capture.node_shim import environment
from treetop_plugins.capture.node_shim.opencode import plugin_could_delay

CONFIG = "OPENCODE_CONFIG_CONTENT"


def test_the_users_node_options_are_kept():
    options = environment({"NODE_OPTIONS": "--no-warnings"})["NODE_OPTIONS"]

    assert options.endswith('preload.cjs" --no-warnings')


def test_nesting_adds_nothing():
    outer = environment({})

    assert environment(outer) == outer


def test_opencode_settings_with_comments_are_merged():
    settings = r"""{
        // The user's "own" plugin.
        "plugin": ["theirs", /* and no other */ ],
        "url": "http://host/*a*/,]", "quote": "\"//é", "key": "{env:KEY}",
    }"""

    merged = json.loads(environment({CONFIG: settings})[CONFIG])

    theirs, ours = merged.pop("plugin")
    assert theirs == "theirs"
    assert ours.startswith("file:///")
    assert merged == {"url": "http://host/*a*/,]", "quote": '"//é', "key": "{env:KEY}"}


@pytest.mark.parametrize("settings", ["{", "[]", '{"plugin": "one"}', '{"port": {env:PORT}}'])
def test_opencode_settings_that_cannot_be_merged_are_left_alone(settings, capsys):
    assert CONFIG not in environment({CONFIG: settings})
    assert f"{CONFIG} is left alone" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("node_options", "command", "is_preloaded"),
    [
        ("", ["node", "--permission", "app.js"], False),
        ("", ["sh", "-c", "/bin/node --no-warnings --experimental-permission app.js"], False),
        ("--permission", ["npm", "start"], False),
        ("", ["node", "--permission", "--allow-fs-read=*", "app.js"], True),
        ("", ["node", "cli.js", "--permission-mode", "plan"], True),
        ("", ["gemini", "-p", "Explain --permission"], True),
    ],
)
def test_node_is_not_told_to_load_what_it_may_not_read(node_options, command, is_preloaded, capsys):
    variables = environment({"NODE_OPTIONS": node_options}, command)

    assert ("NODE_OPTIONS" in variables) == is_preloaded
    assert ("--allow-fs-read" in capsys.readouterr().err) != is_preloaded


def install_plugin_package(folder):
    (folder / "node_modules").mkdir(parents=True)
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "1.0.0"}}}}
    (folder / "package-lock.json").write_text(json.dumps(lock))


def test_opencode_waits_until_each_settings_folder_has_its_package(tmp_path, monkeypatch):
    env = {"HOME": str(tmp_path)}
    project = tmp_path / "shop"
    (project / ".git").mkdir(parents=True)
    monkeypatch.chdir(project)
    assert plugin_could_delay(env)
    assert not plugin_could_delay(env | {"npm_config_offline": "true"})

    install_plugin_package(tmp_path / ".config/opencode")
    assert not plugin_could_delay(env)

    (project / ".opencode").mkdir()
    assert plugin_could_delay(env)

    install_plugin_package(project / ".opencode")
    assert not plugin_could_delay(env)
