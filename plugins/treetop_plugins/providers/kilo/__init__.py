"""Kilo CLI, a fork of OpenCode that keeps the same kind of store in another place."""

from pathlib import Path

from treetop.api import Context, Poller, StoreProvider, data_home, hookimpl


class Kilo(StoreProvider):
    """Finds Kilo's stores: the usual one, one for each release channel, and `KILO_DB`."""

    name = "kilo"

    def __init__(self, context: Context) -> None:
        self._folder = data_home(context) / "kilo"
        # The variable holds an absolute path, or one that is relative to the folder.
        named = context.env.get("KILO_DB")
        self._named = [self._folder / named] if named else []
        names = [path.name for path in self._named]
        self.patterns = ("kilo.db", "kilo-*.db", "opencode-*.db", *names)

    def roots(self) -> list[Path]:
        channels = [*self._folder.glob("kilo-*.db"), *self._folder.glob("opencode-*.db")]
        return [self._folder / "kilo.db", *channels, *self._named]

    def recognise(self, path: Path) -> bool:
        has_its_name = super().recognise(path)
        # A new store has no tables yet, so its name and place must be enough.
        is_in_its_place = path.parent == self._folder or path in self._named
        if path.name == "kilo.db" or (has_its_name and is_in_its_place):
            return True
        if not has_its_name and path.suffix != ".db":
            return False
        from treetop_plugins.providers.opencode.tables import is_kilo_store

        return is_kilo_store(path)

    def poller(self, path: Path, since: float | None) -> Poller:
        from treetop_plugins.providers.kilo.poller import KiloPoller

        return KiloPoller(path, since)


@hookimpl
def treetop_providers(context: Context) -> list[StoreProvider]:
    return [Kilo(context)]
