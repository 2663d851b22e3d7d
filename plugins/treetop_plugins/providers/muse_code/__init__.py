"""Muse Code's session logs."""

from pathlib import Path

from treetop.api import Context, LogProvider, Reader, head, hookimpl


class MuseCode(LogProvider):
    name = "muse-code"
    patterns = ("session.jsonl",)

    def __init__(self, context: Context) -> None:
        self._context = context

    def roots(self) -> list[Path]:
        env = self._context.env
        data = Path(env.get("XDG_DATA_HOME") or self._context.home / ".local/share")
        return [Path(env.get("MUSE_DATA_DIR") or data / "muse") / "sessions"]

    def recognise(self, path: Path) -> bool:
        below = (
            path.parts[len(path.parts) - path.parts[::-1].index("sessions") :]
            if "sessions" in path.parts
            else ()
        )
        if path.name != "session.jsonl" or any(
            part.startswith(".") for part in below
        ):  # dot folders hold copies
            return False
        start = head(path)
        return "muse" in path.parts or b'"payload_type"' in start or b'"retained_' in start

    def tree(self, path: Path) -> str:
        folder = path.parent
        while folder.parent.name == "subagent":
            folder = folder.parents[1]
        return str(folder)

    def companions(self, path: Path) -> list[Path]:
        return [path.parent / "subagent"]

    def reader(self) -> Reader:
        from treetop_plugins.providers.muse_code.reader import SessionReader

        return SessionReader()


@hookimpl
def treetop_providers(context: Context) -> list[LogProvider]:
    return [MuseCode(context)]
