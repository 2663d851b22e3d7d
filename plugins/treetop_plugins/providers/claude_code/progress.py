"""Counts a subagent's calls from the copies in its parent's `progress` lines.

Older versions copy each of a subagent's tool calls and results there, though not its final answer.
The copies count only as far as the subagent's own transcript is missing.
"""

from treetop.api import Agent, Call, Event, Tool
from treetop_plugins.providers.claude_code.session import Session
from treetop_plugins.providers.claude_code.transcript import Transcript


class ProgressCopy:
    """Owns a transcript made from the copies, and the events of it that stand for missing lines.

    Only the thread that reads the logs calls it.
    """

    def __init__(self, agent_id: str, session_id: str, session: Session) -> None:
        self.transcript = Transcript(agent_id, session_id, Session())
        self.transcript.tracker.outcome = "done"  # This keeps its calls in flight from being given.
        self._session = session
        self._given: dict[str, Call | Tool] = {}

    def events(self, own_log_until: float | None) -> list[Event]:
        """Return the copies that the subagent's own log lacks, and withdraw those that it has."""
        events: list[Event] = []
        for event in list(self._given.values()):
            if self._is_logged(event, own_log_until):
                del self._given[event.id]
                events.append(type(event)(id=event.id, withdrawn=True))
        for copy in self.transcript.tracker.events():
            if not isinstance(copy, Agent) and not self._is_logged(copy, own_log_until):
                self._given[copy.id] = copy
                events.append(copy)
        return events

    def _is_logged(self, event: Call | Tool, own_log_until: float | None) -> bool:
        if event.id in self._session.owners:
            return True
        at = event.ended if isinstance(event, Call) else event.started
        return own_log_until is not None and (at or 0) <= own_log_until
