"""Reads the branch that a folder has checked out, without running git."""

from pathlib import Path

_BRANCH_PREFIX = "ref: refs/heads/"
_WORKTREE_PREFIX = "gitdir: "
# A repository that keeps its references in a table has this name in `HEAD`.
_PLACEHOLDER = ".invalid"


def git_folder(folder: Path) -> Path | None:
    """Return the folder with the `HEAD` of the checkout that a folder is in, if it is in one."""
    try:
        for parent in (folder, *folder.parents):
            entry = parent / ".git"
            if entry.is_dir():
                return entry
            if entry.is_file():
                return parent / _first_line(entry).removeprefix(_WORKTREE_PREFIX)
    except OSError:
        pass
    return None


def branch_in(git: Path) -> str | None:
    """Return the branch that a git folder's `HEAD` names, or None if it names none."""
    try:
        head = _first_line(git / "HEAD")
    except (OSError, ValueError):
        return None
    branch = head.removeprefix(_BRANCH_PREFIX)
    return None if branch in (head, _PLACEHOLDER) else branch


def _first_line(path: Path) -> str:
    return path.read_text(errors="replace").partition("\n")[0].strip()
