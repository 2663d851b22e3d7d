"""Muse Code's session logs. They lie in its data folder like this:

sessions/YYYY/MM/DD/<session id>/session.jsonl
sessions/YYYY/MM/DD/<session id>/subagent/<child's session id>/session.jsonl
model-catalog/*.json
"""

from pathlib import Path

from treetop.api import Context, LogProvider, Reader, data_home, head, hookimpl


class MuseCode(LogProvider):
    """Finds Muse Code's logs. A session and its children, at any depth, are one tree."""

    name = "muse-code"
    patterns = ("session.jsonl",)

    def __init__(self, context: Context) -> None:
        self._context = context

    def roots(self) -> list[Path]:
        folder = self._context.env.get("MUSE_DATA_DIR") or data_home(self._context) / "muse"
        return [Path(folder) / "sessions"]

    def recognise(self, path: Path) -> bool:
        if path.name != "session.jsonl" or _is_copy(path):
            return False
        start = head(path)
        return "muse" in path.parts or b'"payload_type"' in start or b'"retained_' in start

    def tree(self, path: Path) -> str:
        folder = path.parent
        while folder.parent.name == "subagent":
            folder = folder.parent.parent
        return str(folder)

    def companions(self, path: Path) -> list[Path]:
        return [path.parent / "subagent"]

    def reader(self) -> Reader:
        from treetop_plugins.providers.muse_code.reader import TreeReader

        return TreeReader()


def _is_copy(path: Path) -> bool:
    """Muse keeps copies of its logs in hidden folders below `sessions`."""
    is_hidden = False
    for folder in path.parents:
        if folder.name == "sessions":
            return is_hidden
        if folder.name.startswith("."):
            is_hidden = True
    return False


@hookimpl
def treetop_providers(context: Context) -> list[LogProvider]:
    return [MuseCode(context)]
