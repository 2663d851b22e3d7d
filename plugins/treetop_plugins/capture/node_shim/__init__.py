"""Makes Node programs and OpenCode load the JavaScript shim in this folder.

`preload.cjs` is where the shim starts. It lies in the package and never in a temporary folder,
because Node refuses to start if a file that it is told to preload has gone.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from treetop_plugins.capture.faults import warn_user

_FOLDER = Path(__file__).absolute().parent
_OPENCODE_VARIABLE = "OPENCODE_CONFIG_CONTENT"
# Strings are matched too, so that a `//` or a `,]` inside one is kept.
_STRING = r'("(?:[^"\\]|\\.)*")'
_STRING_OR_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*.*?\*/", re.DOTALL)
_STRING_OR_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[\]}])")
_NODE_WITH_PERMISSIONS = re.compile(r"\bnode(js)?\s(.*\s)?--(experimental-)?permission(\s|$)")


def environment(
    env: Mapping[str, str], command: Sequence[str] = (), *, for_opencode: bool = True
) -> dict[str, str]:
    """Return the variables to set on top of `env`. They extend the values that `env` has."""
    variables = {}
    node_options = env.get("NODE_OPTIONS", "")
    if _forbids_preload(node_options, command):
        warn_user(
            "Node's permissions would keep it from starting with the shim, so its calls are not "
            f"copied or held to a budget. To copy them, add --allow-fs-read={_FOLDER}/"
        )
    else:
        variables["NODE_OPTIONS"] = _with_preload(node_options)
    if not for_opencode:
        return variables
    try:
        variables[_OPENCODE_VARIABLE] = _with_plugin(env.get(_OPENCODE_VARIABLE) or "{}")
    except ValueError as error:
        warn_user(
            f"{_OPENCODE_VARIABLE} is left alone ({error}), so OpenCode's calls are not copied."
        )
    return variables


def _forbids_preload(node_options: str, command: Sequence[str]) -> bool:
    """Say whether the command runs Node under permissions that do not let it read the shim."""
    lines = [f"node {node_options}", " ".join(command)]
    if not any(_NODE_WITH_PERMISSIONS.search(line) for line in lines):
        return False
    grants = ("--allow-fs-read=*", f"--allow-fs-read={_FOLDER}")
    return not any(grant in line for grant in grants for line in lines)


def _with_preload(node_options: str) -> str:
    # Node splits the variable at spaces outside double quotes, and a backslash escapes inside them.
    path = str(_FOLDER / "preload.cjs").replace("\\", "\\\\").replace('"', '\\"')
    option = f'--require "{path}"'
    if option in node_options:
        return node_options
    # Ours goes first, so that it lies under any wrapper of `fetch` that the user preloads.
    return f"{option} {node_options}".rstrip()


def _with_plugin(config_text: str) -> str:
    """Add our plugin to OpenCode's settings, which are JSON with comments and trailing commas."""
    without_comments = _STRING_OR_COMMENT.sub(r"\1", config_text)
    config = json.loads(_STRING_OR_TRAILING_COMMA.sub(r"\1", without_comments))
    if not isinstance(config, dict):
        raise ValueError("it is not a JSON object")
    plugins = config.setdefault("plugin", [])
    if not isinstance(plugins, list):
        raise ValueError('its "plugin" is not a list')
    plugin = (_FOLDER / "opencode.mjs").as_uri()
    if plugin not in plugins:
        plugins.append(plugin)
    return json.dumps(config, ensure_ascii=False)
