"""Finds pi's session files.

A session is `--FOLDER--/TIME_ID.jsonl`. The extension `pi-subagents` keeps the sessions of its
subagents at any depth below `--FOLDER--/TIME_ID/`. A user's fork lies beside its source.
"""

import re
from pathlib import Path, PurePath

from treetop.api import Context, LogProvider, Probe, Reader, head, hookimpl

SESSION_NAME = r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-\d{3}Z_(?P<id>[^/]+)"
# Oh My Pi writes a line with the title before the header.
_HEADER = rb'\s*(?:\{\s*"type"\s*:\s*"title".*\n)?(\{\s*"type"\s*:\s*"session"\s*,.*)'
_HEADER_FIELDS = (b'"id"', b'"timestamp"', b'"cwd"')


def root_folder(path: Path, parent_session: str | None) -> Path | None:
    """Return the folder that is named after a subagent's root, or None if the file is a root's."""
    # A session that was started with `--session` has a name of the user's choice.
    parent_name = PurePath(parent_session).stem if parent_session else None
    for folder in reversed(path.parents):
        if folder.name == parent_name or re.fullmatch(SESSION_NAME, folder.name):
            return folder
    return None


def _header(path: Path) -> bytes:
    found = re.match(_HEADER, head(path))
    return found[1] if found else b""


def _sessions_folder(context: Context) -> Path:
    agent = context.env.get("PI_CODING_AGENT_DIR") or ".pi/agent"
    sessions = context.env.get("PI_CODING_AGENT_SESSION_DIR") or f"{agent}/sessions"
    return context.home / sessions.removeprefix("~/")


class Pi(LogProvider):
    """Reads each session together with its subagents, as one tree."""

    name = "pi"
    patterns = ("*.jsonl",)

    def __init__(self, context: Context) -> None:
        self._context = context

    def roots(self) -> list[Path]:
        return [_sessions_folder(self._context), self._context.home / ".omp/agent/sessions"]

    def recognise(self, path: Path) -> bool:
        if path.match("agents/*/sessions/*"):
            return False  # Older versions of OpenClaw keep files of the same format there.
        header = _header(path)
        return all(field in header for field in _HEADER_FIELDS)

    def tree(self, path: Path) -> str:
        parent = re.search(rb'"parentSession"\s*:\s*"([^"]+)"', _header(path))
        parent_session = parent[1].decode(errors="replace") if parent else None
        folder = root_folder(path, parent_session)
        if folder is None:
            return str(path.with_suffix(""))
        owner = folder.with_name(f"{folder.name}.jsonl")
        return self.tree(owner) if owner.is_file() else str(folder)

    def companions(self, path: Path) -> list[Path]:
        folder = path.with_suffix("")
        return [folder] if folder != path else []

    def reader(self) -> Reader:
        from treetop_plugins.providers.pi.reader import TreeReader

        return TreeReader()


@hookimpl
def treetop_providers(context: Context) -> list[LogProvider]:
    """Register the provider."""
    return [Pi(context)]


@hookimpl
def treetop_probes(context: Context) -> list[Probe]:
    """Register the probe, if pi has ever run here."""
    sessions = _sessions_folder(context)
    if not sessions.is_dir():
        return []
    from treetop_plugins.providers.pi.probe import PiProbe

    return [PiProbe(sessions)]
