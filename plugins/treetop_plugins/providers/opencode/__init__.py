"""OpenCode's SQLite store."""

from pathlib import Path

from treetop.api import Context, Poller, StoreProvider, hookimpl


class OpenCode(StoreProvider):
    name = "opencode"

    def __init__(self, context: Context) -> None:
        self._folder = (
            Path(context.env.get("XDG_DATA_HOME") or context.home / ".local/share") / "opencode"
        )
        named = context.env.get("OPENCODE_DB")
        self._named = [self._folder / named] if named else []
        self.patterns = ("opencode.db", "opencode-*.db", *(path.name for path in self._named))

    def roots(self) -> list[Path]:
        # The folder also holds snapshots of whole projects, which are not worth searching.
        return [self._folder / "opencode.db", *self._folder.glob("opencode-*.db"), *self._named]

    def poller(self, path: Path, since: float | None) -> Poller:
        from treetop_plugins.providers.opencode.poller import StorePoller

        return StorePoller(path, since)


@hookimpl
def treetop_providers(context: Context) -> list[StoreProvider]:
    return [OpenCode(context)]
