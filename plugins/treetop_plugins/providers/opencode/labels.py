"""Names a session after its title, its role and its folder."""

from pathlib import PurePath

from treetop.api import join_label
from treetop_plugins.providers.opencode.tables import SessionRow

_PLACEHOLDER_TITLE = "New session - "


def role_of(row: SessionRow) -> str | None:
    """Return the kind of agent that runs the session, such as `build` or `explore`."""
    # In version 1, a subagent's title is `<task> (@<role> subagent)`.
    task, _, suffix = (row.title or "").rpartition(" (@")
    if row.parent_id and task and not row.agent:
        return suffix.removesuffix(" subagent)")
    return row.agent


def label_of(row: SessionRow) -> str | None:
    """Return `role: task` for a subagent. A root is `folder: title`, or else `role: folder`."""
    title = row.title or ""
    folder = PurePath(row.directory or "").name
    if row.parent_id:
        return join_label(role_of(row), title.rpartition(" (@")[0] or title)
    if title and not title.startswith(_PLACEHOLDER_TITLE):
        return join_label(folder, title)
    return join_label(row.agent, folder)
