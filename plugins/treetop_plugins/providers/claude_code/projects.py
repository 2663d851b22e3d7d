"""Names the project that a session works on."""

from pathlib import PurePath

from treetop.api import join_label

_WORKTREES = "/.claude/worktrees/"


def repository_name(cwd: str) -> str | None:
    """Return the repository's name, if the folder lies in a worktree that Claude Code made."""
    repository, separator, _ = cwd.partition(_WORKTREES)
    if not separator:
        return None
    return PurePath(repository).name or None


def label(cwd: str | None, title: str | None) -> str | None:
    """Return a session's project and title, as in `api: Clean the build folder`."""
    project = cwd and (repository_name(cwd) or PurePath(cwd).name)
    return join_label(project, title)
