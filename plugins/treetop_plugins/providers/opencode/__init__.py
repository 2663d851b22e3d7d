"""OpenCode's SQLite store, which all its projects and processes share."""

from pathlib import Path

from treetop.api import Context, Poller, Probe, StoreProvider, data_home, hookimpl


class OpenCode(StoreProvider):
    """Finds OpenCode's stores: the usual one, one for each release channel, and `OPENCODE_DB`."""

    name = "opencode"

    def __init__(self, context: Context) -> None:
        self._folder = _data_folder(context)
        # The variable holds an absolute path, or one that is relative to the folder.
        named = context.env.get("OPENCODE_DB")
        self._named = [self._folder / named] if named else []
        self.patterns = ("opencode.db", "opencode-*.db", *(path.name for path in self._named))

    def roots(self) -> list[Path]:
        # The folder also holds snapshots of whole projects, which are not worth searching.
        return [self._folder / "opencode.db", *self._folder.glob("opencode-*.db"), *self._named]

    def recognise(self, path: Path) -> bool:
        if not super().recognise(path):
            return False
        # A new store has no tables yet, so its name and place must be enough.
        if path.name == "opencode.db" or path.parent == self._folder or path in self._named:
            return True
        from treetop_plugins.providers.opencode.tables import has_sessions, is_kilo_store

        return has_sessions(path) and not is_kilo_store(path)

    def poller(self, path: Path, since: float | None) -> Poller:
        from treetop_plugins.providers.opencode.poller import OpenCodePoller

        return OpenCodePoller(path, since)


def _data_folder(context: Context) -> Path:
    return data_home(context) / "opencode"


@hookimpl
def treetop_providers(context: Context) -> list[StoreProvider]:
    return [OpenCode(context)]


@hookimpl
def treetop_probes(context: Context) -> list[Probe]:
    from treetop_plugins.providers.opencode.probe import OpenCodeProbe

    return [OpenCodeProbe(_data_folder(context), OpenCode(context).roots())]
