"""TAKT's runs. TAKT's own files give the tree, and the Codex turns that it ran give the tokens."""

from pathlib import Path

from treetop.api import Context, LogProvider, Reader, head, hookimpl
from treetop_plugins.providers import codex

# A run's logs are named like `20261225-162214-7b3rme.jsonl`, and its workflows by their hashes.
_LOG_PATTERN = "[0-9]*-[0-9]*-*.jsonl"
_WORKFLOW_PATTERN = "[0-9a-f]" * 16 + "*.json"
_META_HEAD_BYTES = 2**16


def run_folder(path: Path) -> Path | None:
    """Return the folder of the run that a file would belong to, going by its place alone."""
    if path.name == "meta.json":
        return path.parent
    if path.suffix == ".json":
        is_workflow = path.parts[-3:-1] == ("workflow-bundle", "objects")
        return path.parents[2] if is_workflow else None
    # The shadow log is a second copy of the session log.
    if path.parent.name == "logs" and not path.name.endswith("-shadow.jsonl"):
        return path.parents[1]
    return None


class Takt(LogProvider):
    """Finds TAKT's run folders, and the Codex rollouts that TAKT may have started."""

    name = "takt"
    patterns = ("meta.json", _LOG_PATTERN, _WORKFLOW_PATTERN, *codex.PATTERNS)
    documents = ("*.json", "*.zst")
    folders = (".takt", "takt-worktrees")

    def __init__(self, context: Context) -> None:
        self._context = context

    def roots(self) -> list[Path]:
        # Queued tasks run in clones beside the project, whose own source need not be searched.
        clones = (self._context.cwd.parent / "takt-worktrees").glob("*/")
        runs = [project / ".takt/runs" for project in (self._context.cwd, *clones)]
        return [*runs, *codex.rollout_folders(self._context)]

    def recognise(self, path: Path) -> bool:
        if path.name.startswith("rollout-"):
            # TAKT starts Codex through the TypeScript SDK.
            return b'"codex_sdk_ts"' in codex.first_line(path)
        folder = run_folder(path)
        if folder is None:
            return False
        if folder.parts[-3:-1] == (".takt", "runs"):
            return True
        # A run's folder that was copied elsewhere is known by its `meta.json`.
        meta = folder / "meta.json"
        return meta.is_file() and b'"runSlug"' in head(meta, _META_HEAD_BYTES)

    def tree(self, path: Path) -> str:
        """All runs are read together: no rollout names its run, and runs can share threads."""
        return "runs"

    def companions(self, path: Path) -> list[Path]:
        if path.name == "meta.json":
            return codex.rollout_folders(self._context)
        return []

    def reader(self) -> Reader:
        from treetop_plugins.providers.takt.reader import RunsReader

        return RunsReader()


@hookimpl
def treetop_providers(context: Context) -> list[LogProvider]:
    return [Takt(context)]
