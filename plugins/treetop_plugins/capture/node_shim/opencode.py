"""Tells whether giving OpenCode a plugin could hold up its start.

OpenCode installs its plugin package into each of its settings folders, in the background. With
any plugin, it waits for that, which takes about 70 seconds if no package registry can be reached.
"""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

_PACKAGE = "@opencode-ai/plugin"


def plugin_could_delay(env: Mapping[str, str]) -> bool:
    """Say whether OpenCode, started in this folder with `env`, has yet to fetch its package."""
    if env.get("npm_config_offline") == "true":
        return False
    return not all(_has_package(folder) for folder in _settings_folders(env))


def _settings_folders(env: Mapping[str, str]) -> Iterator[Path]:
    home = Path(env.get("HOME", "/"))
    yield Path(env.get("XDG_CONFIG_HOME") or home / ".config") / "opencode"
    if extra := env.get("OPENCODE_CONFIG_DIR"):
        yield Path(extra)
    for parent in (home, *_project_folders()):
        # OpenCode installs nothing into a folder that is missing or read-only.
        if os.access(parent / ".opencode", os.W_OK):
            yield parent / ".opencode"


def _project_folders() -> Iterator[Path]:
    """Yield the current folder and those above it, as far as the root of the repository."""
    here = Path(os.path.realpath(os.curdir))
    for folder in (here, *here.parents):
        yield folder
        if os.path.exists(folder / ".git"):
            return


def _has_package(folder: Path) -> bool:
    try:
        lock = json.loads((folder / "package-lock.json").read_bytes())
        is_listed = _PACKAGE in lock["packages"][""]["dependencies"]
    except (OSError, ValueError, LookupError, TypeError):
        return False
    return is_listed and (folder / "node_modules").is_dir()
