"""Describes a subagent from what other files say: its sidecar, and its parent's transcript."""

import re

from treetop.api import AgentTracker
from treetop_plugins.providers.claude_code.records import Sidecar
from treetop_plugins.providers.claude_code.session import Ending, Session, Spawn

COMPACTION = "compaction"

# The agents that Claude Code starts for itself have ids such as `acompact-df1b42`.
_HOUSEKEEPING_ID = re.compile(r"a([a-z_]+)-[0-9a-f]+")
_HOUSEKEEPING_JOBS = {
    "compact": COMPACTION,
    "prompt_suggestion": "prompt suggestion",
    "side_question": "side question",
    "agent_summary": "progress summary",
    "away_summary": "away summary",
    "auto_dream": "memory upkeep",
    "extract_memories": "memory upkeep",
    "session_memory": "memory upkeep",
    "speculation": "speculation",
}
# A child can write its last line a moment after its parent has recorded its end.
_LAST_LINE_SLACK_S = 2.0


class Subagent:
    """Owns what other files say of one subagent. Only the thread that reads the logs calls it.

    Attributes:
        sidecar: Its sidecar, which is empty if it has none.
        spawn: What its parent logged when starting it.
        housekeeping: The job for which Claude Code started it, if no agent did.
    """

    def __init__(self, tracker: AgentTracker, session: Session) -> None:
        self.sidecar = Sidecar()
        self.spawn: Spawn | None = None
        job = _HOUSEKEEPING_ID.fullmatch(tracker.agent.id)
        self.housekeeping = _HOUSEKEEPING_JOBS.get(job[1]) if job else None
        self._tracker = tracker
        self._session = session

    @property
    def tool_id(self) -> str | None:
        """The id of the tool call that started it."""
        return self.spawn.tool_id if self.spawn else self.sidecar.tool_use_id

    def describe(self) -> None:
        """Set its parent, label and role. The sidecar outranks the parent's transcript."""
        agent = self._tracker.agent
        label = self.sidecar.description
        role = self.housekeeping or self.sidecar.agent_type
        if self.spawn is not None:
            agent.parent = self.spawn.parent_id
            label = label or self.spawn.label
            role = role or self.spawn.role
        agent.parent = self.sidecar.parent_agent_id or agent.parent
        agent.label = label or role
        agent.role = role
        agent.tags = (role,) if role else None
        agent.minor = True if self.housekeeping else None

    def ending(self) -> Ending | None:
        """Return the first record of its end since its last line. It can be given a new task."""
        last_line_at = self._tracker.agent.at or 0
        by_key = self._session.endings
        endings = by_key.get(self._tracker.agent.id, []) + by_key.get(self.tool_id or "", [])
        after = [ending for ending in endings if ending.at >= last_line_at]
        just_before = [
            ending for ending in endings if ending.at >= last_line_at - _LAST_LINE_SLACK_S
        ]
        return min(after or just_before, default=None)

    def set_outcome(self, *, has_answer: bool) -> None:
        """Let the other files say how it ended, where its own transcript stops short."""
        tracker = self._tracker
        tracker.outcome = None
        tracker.outcome_error = None
        tracker.outcome_at = None
        ending = self.ending()
        if tracker.agent.state == "failed":
            return
        if ending is None:
            if tracker.agent.state == "running" and self._is_over_unreported():
                tracker.outcome = "done"
            elif tracker.agent.state in ("running", "waiting") and self._was_left_behind():
                tracker.outcome = "failed"
                tracker.outcome_error = "cancelled"
            return

        error = _error(ending, has_answer=has_answer)
        if tracker.agent.state == "done" and error in (None, "cancelled"):
            return
        tracker.outcome = "failed" if error else "done"
        tracker.outcome_error = error
        tracker.outcome_at = ending.at

    def _was_left_behind(self) -> bool:
        """Whether Claude Code has exited since its last line, which ends it without a record."""
        last_line_at = self._tracker.agent.at or 0
        return any(at >= last_line_at - _LAST_LINE_SLACK_S for at in self._session.exits)

    def _is_over_unreported(self) -> bool:
        # Claude Code drops such a job without a trace as soon as the user types on.
        if self.housekeeping not in (None, COMPACTION):
            return True
        # The sidecar stays as it is when a subagent that has finished is sent a new task.
        return bool(self.sidecar.finished) and not self._tracker.in_flight()


def _error(ending: Ending, *, has_answer: bool) -> str | None:
    if ending.status == "killed":
        return "cancelled"
    if ending.status == "failed":
        return "task_failed"
    if ending.status == "empty" and not has_answer:
        return "no_response"
    return None
