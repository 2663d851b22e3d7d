"""The Cline CLI: its store of sessions, its hub's store of events, and its transcripts."""

from pathlib import Path

from treetop.api import Context, Poller, StoreProvider, hookimpl


class Cline(StoreProvider):
    """Finds Cline's store of sessions, from which its other files are reached."""

    name = "cline"
    patterns = ("sessions.db",)

    def __init__(self, context: Context) -> None:
        env = context.env
        base = Path(env.get("CLINE_DIR") or context.home / ".cline")
        data = Path(env.get("CLINE_DATA_DIR") or base / "data")
        self._store = Path(env.get("CLINE_DB_DATA_DIR") or data / "db") / "sessions.db"
        self._transcripts = Path(env.get("CLINE_SESSION_DATA_DIR") or data / "sessions")

    def roots(self) -> list[Path]:
        return [self._store]

    def recognise(self, path: Path) -> bool:
        from treetop.api.sqlite import has_columns

        # Goose's store has the same name, and a table of the same name too.
        return has_columns(path, "sessions", "session_id", "parent_agent_id", "messages_path")

    def poller(self, path: Path, since: float | None) -> Poller:
        from treetop_plugins.providers.cline.poller import ClinePoller

        path = path.resolve()
        is_usual = path == self._store.resolve()
        transcripts = self._transcripts if is_usual else path.parent.parent / "sessions"
        return ClinePoller(path, transcripts, since)


@hookimpl
def treetop_providers(context: Context) -> list[StoreProvider]:
    return [Cline(context)]
