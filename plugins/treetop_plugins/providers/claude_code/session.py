"""What the transcripts of one session tell each other. They can be read in any order."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from treetop.api import Agent
from treetop_plugins.providers.claude_code.permissions import Permissions


class Spawn(NamedTuple):
    """What a parent's transcript says of a child. The oldest versions have no sidecar to say it."""

    child_id: str
    parent_id: str
    session_id: str
    tool_id: str
    label: str | None
    role: str | None
    in_background: bool = False


class Ending(NamedTuple):
    """A parent's record that a child has ended.

    `status` is `completed`, `failed`, `killed`, or `empty` for a result with nothing in it.
    """

    at: float
    status: str


@dataclass
class Session:
    """The facts that cross files. It belongs to the reader, and only its thread uses it."""

    owners: dict[str, Agent] = field(default_factory=dict)
    """Whose each response is, by its id. Side questions and forks repeat their parent's."""
    logs_requests: bool = False
    """Whether any `api-request` line has been seen."""
    permissions: Permissions = field(default_factory=Permissions)
    spawns: list[Spawn] = field(default_factory=list)
    """The spawns that the reader has yet to pass on to the children."""
    endings: defaultdict[str, list[Ending]] = field(default_factory=lambda: defaultdict(list))
    """By the id of the child, or of the tool call that started it."""
    newly_ended: list[str] = field(default_factory=list)
    """The keys of `endings` that the reader has yet to look at."""
    logged_compactions: dict[str, float] = field(default_factory=dict)
    """When each compaction agent got its answer, by the agent's id."""
    exits: list[float] = field(default_factory=list)
    """When Claude Code left the session, each time that it did."""
    has_new_exit: bool = False

    def note_ending(self, key: str, at: float | None, status: str) -> None:
        """Note that a child has ended. Any other status, such as `running`, is passed over."""
        if at is not None and status in ("completed", "failed", "killed", "empty"):
            self.endings[key].append(Ending(at, status))
            self.newly_ended.append(key)
