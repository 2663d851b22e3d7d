"""Goose's SQLite store, which all its projects and processes share."""

from pathlib import Path

from treetop.api import Context, Poller, Probe, StoreProvider, data_home, hookimpl

_STORE = "sessions/sessions.db"


class Goose(StoreProvider):
    """Finds Goose's store, and tells it from other programs' files of the same name."""

    name = "goose"
    patterns = ("sessions.db",)

    def __init__(self, context: Context) -> None:
        self._context = context

    def roots(self) -> list[Path]:
        home = self._context.home
        env = self._context.env
        folders = [
            data_home(self._context) / "goose",
            home / "Library/Application Support/goose",
            home / "Library/Application Support/Block/goose",
        ]
        # Goose ignores this variable unless it holds an absolute path.
        moved = Path(env.get("GOOSE_PATH_ROOT", ""))
        if moved.is_absolute():
            folders.insert(0, moved / "data")
        return [folder / _STORE for folder in folders]

    def recognise(self, path: Path) -> bool:
        from treetop.api.sqlite import has_columns

        if has_columns(path, "sessions", "accumulated_input_tokens"):
            return True
        # In Goose's own folder, a store without that table is still being made, or is damaged.
        is_in_place = path.match(f"goose/{_STORE}") or path in self.roots()
        return is_in_place and not has_columns(path, "sessions")

    def poller(self, path: Path, since: float | None) -> Poller:
        from treetop_plugins.providers.goose.poller import GoosePoller

        return GoosePoller(path, since)


@hookimpl
def treetop_providers(context: Context) -> list[StoreProvider]:
    return [Goose(context)]


@hookimpl
def treetop_probes(context: Context) -> list[Probe]:
    stores = [path for path in Goose(context).roots() if path.exists()]
    if not stores:
        return []
    from treetop_plugins.providers.goose.probe import GooseProbe

    return [GooseProbe(stores)]
