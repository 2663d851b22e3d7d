"""Finds TAKT's runs.

TAKT's own files give the tree. The tokens come from the sessions of the agent programs that it
runs, Codex and Claude Code, whose files all runs share.
"""

from pathlib import Path

from treetop.api import Context, LogProvider, Reader, head, hookimpl
from treetop_plugins.providers import codex
from treetop_plugins.providers.claude_code import ClaudeCode

# A run's logs are named like `20261225-162214-7b3rme.jsonl`, and its workflows by their hashes.
_LOG_PATTERN = "[0-9]*-[0-9]*-*.jsonl"
_WORKFLOW_PATTERN = "[0-9a-f]" * 16 + "*.json"
_CLAUDE_PATTERNS = (
    "????????-????-????-????-????????????.jsonl",
    "agent-*.jsonl",
    "agent-*.meta.json",
)
_SESSION_PATTERNS = (*codex.PATTERNS, *_CLAUDE_PATTERNS)
_META_HEAD_BYTES = 2**16


def run_folder(path: Path) -> Path | None:
    """Return the folder of the run that a file would belong to, going by its place alone."""
    if path.name == "meta.json":
        return path.parent
    if path.suffix == ".json":
        is_workflow = path.parts[-3:-1] == ("workflow-bundle", "objects")
        return path.parents[2] if is_workflow else None
    # The shadow log is a second copy of the session log.
    is_log = path.parent.name == "logs" and not path.name.endswith("-shadow.jsonl")
    if is_log and not any(map(path.match, _SESSION_PATTERNS)):
        return path.parents[1]
    return None


def is_rollout(path: Path) -> bool:
    """Return whether a file that is no run's is Codex's. Any other is Claude Code's."""
    return path.name.startswith("rollout-")


class Takt(LogProvider):
    """Reads each run as a tree, together with the sessions that went on while it did."""

    name = "takt"
    shared = _SESSION_PATTERNS
    patterns = ("meta.json", _LOG_PATTERN, _WORKFLOW_PATTERN, *shared)
    documents = ("*.json", "*.zst")
    folders = (".takt", "takt-worktrees")

    def __init__(self, context: Context) -> None:
        self._context = context
        self._codex = codex.Codex(context)
        self._claude_code = ClaudeCode(context)

    def roots(self) -> list[Path]:
        # Queued tasks run in clones beside the project, whose own source need not be searched.
        clones = (self._context.cwd.parent / "takt-worktrees").glob("*/")
        return [project / ".takt/runs" for project in (self._context.cwd, *clones)]

    def recognise(self, path: Path) -> bool:
        folder = run_folder(path)
        if folder is None:
            return self._may_be_started_by_takt(path)
        if folder.parts[-3:-1] == (".takt", "runs"):
            return True
        # A run's folder that was copied elsewhere is known by its `meta.json`.
        meta = folder / "meta.json"
        return meta.is_file() and b'"runSlug"' in head(meta, _META_HEAD_BYTES)

    def tree(self, path: Path) -> str:
        folder = run_folder(path)
        return str(folder) if folder else self._program_of(path).tree(path)

    def companions(self, path: Path) -> list[Path]:
        return [*self._codex.roots(), *self._claude_code.roots()]

    def period(self, path: Path) -> tuple[float, float] | None:
        from treetop_plugins.providers.takt import file_ends

        if run_folder(path) is None:
            return file_ends.session_period(path)
        return file_ends.run_period(path)

    def reader(self) -> Reader:
        from treetop_plugins.providers.takt.reader import RunReader

        return RunReader(self._codex, self._claude_code)

    def _program_of(self, path: Path) -> LogProvider:
        return self._codex if is_rollout(path) else self._claude_code

    def _may_be_started_by_takt(self, path: Path) -> bool:
        from treetop_plugins.providers.takt import file_ends

        if is_rollout(path):
            # TAKT starts Codex through the TypeScript SDK.
            return b'"codex_sdk_ts"' in codex.first_line(path)
        if not any(map(path.match, _CLAUDE_PATTERNS)):
            return False
        return self._claude_code.recognise(path) and not file_ends.is_interactive(path)


@hookimpl
def treetop_providers(context: Context) -> list[LogProvider]:
    """Register the provider."""
    return [Takt(context)]
