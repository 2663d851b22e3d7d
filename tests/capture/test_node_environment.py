"""The variables that make Node and OpenCode load the shim keep what the user had set."""

import json

import pytest

from treetop_plugins.capture.node_shim import environment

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
