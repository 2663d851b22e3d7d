"""Finds Kimi Code's sessions.

A session is a folder, `sessions/wd_PROJECT_HASH/SESSION`. Its `state.json` lists the agents, and
each of them appends to `agents/AGENT/wire.jsonl`.
"""

from pathlib import Path

from treetop.api import Context, LogProvider, Reader, head, hookimpl

STATE = "state.json"
_WIRE = "wire.jsonl"
_DESKTOP_HOME = (
    "Library/Application Support/kimi-desktop/daimon-share/daimon/runtime/kimi-code/home"
)


def session_folder(path: Path) -> Path:
    """Return the folder of the session that a file belongs to."""
    return path.parent if path.name == STATE else path.parents[2]


class KimiCode(LogProvider):
    """Reads each session together with its subagents, as one tree."""

    name = "kimi-code"
    patterns = (_WIRE, STATE)
    documents = (STATE,)

    def __init__(self, context: Context) -> None:
        self._context = context

    def roots(self) -> list[Path]:
        homes = [self._context.home / ".kimi-code", self._context.home / _DESKTOP_HOME]
        if configured := self._context.env.get("KIMI_CODE_HOME"):
            homes.insert(0, Path(configured).expanduser())
        return [home / "sessions" for home in homes]

    def recognise(self, path: Path) -> bool:
        if path.name == STATE:
            # Many programs use this name, so only its place is looked at.
            is_in_workspace = path.parent.parent.name.startswith("wd_")
            return is_in_workspace or (path.parent / "agents/main" / _WIRE).exists()
        if path.name != _WIRE or path.parent.parent.name != "agents":
            return False
        return b'"protocol_version"' in head(path)

    def tree(self, path: Path) -> str:
        return str(session_folder(path))

    def companions(self, path: Path) -> list[Path]:
        if path.name == STATE or path.parent.name == "main":
            return [session_folder(path)]
        return []

    def reader(self) -> Reader:
        from treetop_plugins.providers.kimi_code.reader import SessionReader

        return SessionReader()


@hookimpl
def treetop_providers(context: Context) -> list[LogProvider]:
    """Register the provider."""
    return [KimiCode(context)]
