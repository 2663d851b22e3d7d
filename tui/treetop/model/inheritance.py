"""What an agent takes over from its parent: where it works, and the session that it runs in."""

import re
from functools import lru_cache

from msgspec import Struct

from treetop.api import Agent, Presence, Workplace


class Inheritance(Struct, frozen=True, gc=False):
    """An agent's surroundings. Agents that add nothing to their parent's share its object."""

    workplace: Workplace = Workplace()
    session: Presence | None = None
    """The agent's own presence, or else that of its nearest ancestor that has one."""


NOTHING = Inheritance()


def inherit(agent: Agent | None, parents: Inheritance) -> Inheritance:
    """Return what an agent says of its surroundings, completed from those of its parent."""
    if agent is None:
        return parents
    if not (agent.cwd or agent.project or agent.branch or agent.presence):
        return parents
    workplace = _workplace(agent.cwd, agent.project, agent.branch, parents.workplace)
    own = Inheritance(workplace, agent.presence or parents.session)
    return parents if own == parents else own


@lru_cache(maxsize=1024)
def _workplace(
    cwd: str | None, project: str | None, branch: str | None, parents: Workplace
) -> Workplace:
    # A child in a subfolder or a worktree still works for its parent's project.
    return Workplace(
        cwd=cwd or parents.cwd,
        project=project or parents.project or _last_part(cwd),
        branch=branch or parents.branch,
    )


def _last_part(folder: str | None) -> str | None:
    """The log may come from Windows, so both kinds of slash count."""
    if not folder:
        return None
    return re.split(r"[/\\]", folder.rstrip("/\\"))[-1] or folder
