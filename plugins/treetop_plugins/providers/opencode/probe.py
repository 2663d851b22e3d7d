"""Ties OpenCode's sessions to its processes, and tells from its log which tool asks the user."""

from collections.abc import Sequence
from pathlib import Path

from treetop.api import Agent, AgentView, Desk, Tool
from treetop.api.sessions import FolderProbe, Program, Status, unanswered_tools
from treetop_plugins.providers.opencode.asks import Ask, asks_in_latest_step

# A server has sessions in any folder, and `attach` is only the screen of one. OpenCode also
# runs itself as Bun, with `add`, `install`, `x` or `run --stdio`, for language servers.
_COMMANDS_WITHOUT_SESSION = frozenset(
    {
        "acp",
        "add",
        "agent",
        "api",
        "attach",
        "auth",
        "completion",
        "db",
        "debug",
        "export",
        "github",
        "import",
        "install",
        "mcp",
        "models",
        "plug",
        "plugin",
        "pr",
        "providers",
        "serve",
        "service",
        "session",
        "stats",
        "uninstall",
        "upgrade",
        "web",
        "x",
    }
)
_OPTIONS_WITH_VALUE = (
    "-m",
    "--model",
    "--agent",
    "--prompt",
    "--log-level",
    "--port",
    "--hostname",
)
_OPTIONS_WITHOUT_SESSION = frozenset({"-h", "--help", "-v", "--version", "--stdio"})
_EDITING_TOOLS = ("apply_patch", "edit", "multiedit", "patch", "write")
_PERMISSIONS_OF_ANY_TOOL = ("doom_loop", "external_directory")
# A tool can ask a little before the store has it as running.
_STORE_DELAY_S = 1.0


class OpenCodeProbe(FolderProbe):
    """Looks at OpenCode's terminal program. The title of its pane tells no status."""

    name = "opencode"
    # The launcher from npm can run the program under the second name.
    process_names = ("opencode", ".opencode")
    interrupt_keys = ("Escape", "Escape")

    def __init__(self, folder: Path, stores: list[Path]) -> None:
        super().__init__()
        self._stores = stores
        self._log = folder / "log/opencode.log"

    def is_session(self, arguments: Sequence[str]) -> bool:
        if _command(arguments) in _COMMANDS_WITHOUT_SESSION:
            return False
        return _OPTIONS_WITHOUT_SESSION.isdisjoint(arguments)

    def is_interactive(self, arguments: Sequence[str]) -> bool:
        return _command(arguments) != "run"

    def logs(self, program: Program) -> list[Path]:
        return self._stores

    def look(self, desk: Desk) -> list[Agent]:
        events = super().look(desk)
        # Only the row of a program with no session has a folder, and that can still change:
        # given a project, OpenCode moves into it a moment after its start, and then logs.
        if any(event.cwd is not None for event in events):
            desk.watch(self._log.parent)
        return events

    def status(self, desk: Desk, tree: AgentView, program: Program) -> Status | None:
        tools = [tool for tool in unanswered_tools(tree) if tool.running_since is None]
        # With `--auto`, it logs that it asks, and then gives the answer itself.
        if not tools or "--auto" in program.arguments:
            return Status("busy")
        desk.watch(self._log.parent)
        asks = asks_in_latest_step(self._log, tree.event.id)
        if asks is None:
            return None
        asking = [tool for tool in tools if any(_is_about(ask, tool) for ask in asks)]
        if not asking:
            return Status("busy", is_guess=True)
        # No answer is logged, and only a command shows in the store that it has begun to run.
        return Status("permission", is_guess=all(tool.name != "bash" for tool in asking))


def _command(arguments: Sequence[str]) -> str | None:
    """Return the first word of a command line that is neither an option nor an option's value."""
    for previous, word in zip(["", *arguments], arguments, strict=False):
        if not word.startswith("-") and previous not in _OPTIONS_WITH_VALUE:
            return word
    return None


def _is_about(ask: Ask, tool: Tool) -> bool:
    if ask.at < (tool.started or 0) - _STORE_DELAY_S:
        return False
    permission = "edit" if tool.name in _EDITING_TOOLS else tool.name
    return ask.permission in (permission, *_PERMISSIONS_OF_ANY_TOOL)
