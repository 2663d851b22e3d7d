"""Hermes Agent, which keeps sums in a SQLite store and single calls in a text log beside it."""

from pathlib import Path

from treetop.api import Context, Poller, StoreProvider, hookimpl

_STORE = "state.db"


class Hermes(StoreProvider):
    """Finds the store of Hermes Agent, and that of each named profile."""

    name = "hermes"
    patterns = (_STORE,)

    def __init__(self, context: Context) -> None:
        self._folder = Path(context.env.get("HERMES_HOME") or context.home / ".hermes")

    def roots(self) -> list[Path]:
        # The folder also holds Hermes's own code and skills, which are not worth searching.
        profiles = [folder / _STORE for folder in sorted(self._folder.glob("profiles/*/"))]
        return [self._folder / _STORE, *(profiles or [self._folder / "profiles"])]

    def recognise(self, path: Path) -> bool:
        from treetop.api.sqlite import has_columns

        # Many programs have a state.db.
        return has_columns(path, "sessions", "source", "model_config", "parent_session_id")

    def poller(self, path: Path, since: float | None) -> Poller:
        from treetop_plugins.providers.hermes.poller import HermesPoller

        return HermesPoller(path, since)


@hookimpl
def treetop_providers(context: Context) -> list[StoreProvider]:
    return [Hermes(context)]
