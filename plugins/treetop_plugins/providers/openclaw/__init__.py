"""Finds OpenClaw's SQLite stores, of which each configured agent has one."""

from pathlib import Path

from treetop.api import Context, Poller, StoreProvider, hookimpl


class OpenClaw(StoreProvider):
    """Finds `agents/NAME/agent/openclaw-agent.sqlite` in OpenClaw's state folder."""

    name = "openclaw"
    patterns = ("openclaw-agent.sqlite",)

    def __init__(self, context: Context) -> None:
        self._context = context

    def roots(self) -> list[Path]:
        env = self._context.env
        home = self._context.home / env.get("OPENCLAW_HOME", "").removeprefix("~/")
        profile = env.get("OPENCLAW_PROFILE") or "default"
        usual = ".openclaw" if profile == "default" else f".openclaw-{profile}"
        state = home / (env.get("OPENCLAW_STATE_DIR") or usual).removeprefix("~/")
        return [state / "agents"]

    def poller(self, path: Path, since: float | None) -> Poller:
        from treetop_plugins.providers.openclaw.poller import OpenClawPoller

        return OpenClawPoller(path, since)


@hookimpl
def treetop_providers(context: Context) -> list[StoreProvider]:
    """Register the provider."""
    return [OpenClaw(context)]
