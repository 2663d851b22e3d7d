"""TAKT's runs. Their files give the tree; the Codex turns that each step ran give the tokens."""

from pathlib import Path

from treetop.api import Context, LogProvider, Reader, head, hookimpl
from treetop_plugins.providers import codex


def run_folder(path: Path) -> Path | None:
    """The folder of the run that a file would belong to, going by its place."""
    if path.name == "meta.json":
        return path.parent
    if path.suffix == ".json":
        return path.parents[2] if path.parts[-3:-1] == ("workflow-bundle", "objects") else None
    is_log = path.parent.name == "logs" and not path.name.endswith("-shadow.jsonl")
    return path.parents[1] if is_log else None


class Takt(LogProvider):
    name = "takt"
    patterns = ("meta.json", "[0-9]*-[0-9]*-*.jsonl", "[0-9a-f]" * 16 + "*.json", *codex.PATTERNS)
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
            return b'"codex_sdk_ts"' in codex.first_line(path)
        folder = run_folder(path)
        if folder is None or folder.parts[-3:-1] == (".takt", "runs"):
            return folder is not None
        return (folder / "meta.json").is_file() and b'"runSlug"' in head(
            folder / "meta.json", 2**16
        )

    def tree(self, path: Path) -> str:
        """All runs are read together: nothing in a rollout names its run, and runs can share threads."""
        return "runs"

    def companions(self, path: Path) -> list[Path]:
        return codex.rollout_folders(self._context) if path.name == "meta.json" else []

    def reader(self) -> Reader:
        from treetop_plugins.providers.takt.reader import RunsReader

        return RunsReader()


@hookimpl
def treetop_providers(context: Context) -> list[LogProvider]:
    return [Takt(context)]
