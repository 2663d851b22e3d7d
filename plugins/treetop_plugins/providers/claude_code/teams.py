"""Finds the lead of a team. Each teammate is a session of its own, which names only the team."""

import re
from contextlib import suppress
from pathlib import Path

from treetop.api import epoch, head
from treetop_plugins.providers.claude_code import records

LEAD_NAME = "team-lead"

# A team that nobody has named is called after the first digits of its lead's session id.
_UNNAMED_TEAM = re.compile(r"session-([0-9a-f]{8})")
_TIMESTAMP = re.compile(rb'"timestamp"\s*:\s*"([^"]+)"')
# The lead's record of a spawn can be dated a little after the teammate's first line.
_SPAWN_SLACK_S = 30.0


class LeadSearch:
    """Looks through the sessions beside a teammate's, and remembers how far it has read each.

    Only the thread that reads the logs calls it.
    """

    def __init__(self, path: Path, team: str, started: float) -> None:
        self._path = path
        self._team = team
        self._started = started
        self._offsets: dict[Path, int] = {}

    def find(self) -> str | None:
        """Return the id of the lead's session, or None if no file shows it yet."""
        if unnamed := _UNNAMED_TEAM.fullmatch(self._team):
            # A teammate that works in another folder has its file under another project.
            for path in self._path.parent.parent.glob(f"*/{unnamed[1]}-*.jsonl"):
                return path.stem
        mentions = []
        for path in self._path.parent.glob("*.jsonl"):
            with suppress(OSError, ValueError):
                if self._may_be_lead(path):
                    mentions += [(at, path.stem) for at in self._new_mentions(path)]
        # A name can be used again, and then the team that was set up last is meant.
        return max(mentions)[1] if mentions else None

    def _may_be_lead(self, path: Path) -> bool:
        """Only a session that was open when the teammate started is worth reading."""
        if path == self._path or path.name.startswith("agent-"):
            return False
        if path.stat().st_mtime < self._started - _SPAWN_SLACK_S:
            return False
        first_time = _TIMESTAMP.search(head(path))
        return first_time is None or epoch(first_time[1].decode()) <= self._started

    def _new_mentions(self, path: Path) -> list[float]:
        """Return the times of the unread lines in which the session acts as this team's lead."""
        name = re.escape(self._team.encode())
        mention = re.compile(rb'"team(?:_n|N)ame"\s*:\s*"' + name + rb'"')
        times = []
        with path.open("rb") as file:
            offset = file.seek(self._offsets.get(path, 0))
            for text in file:
                if not text.endswith(b"\n"):
                    break
                offset += len(text)
                if mention.search(text) and (at := _time_if_by_lead(text)):
                    times.append(at)
        self._offsets[path] = offset
        return [at for at in times if at <= self._started + _SPAWN_SLACK_S]


def _time_if_by_lead(text: bytes) -> float | None:
    with suppress(ValueError):
        line = records.decode_line(text)
        line.whole_line = text
        if line.timestamp and line.details().agent_name in (None, LEAD_NAME):
            return line.timestamp.timestamp()
    return None
