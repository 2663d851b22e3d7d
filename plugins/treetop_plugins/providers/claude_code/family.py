"""Joins what the files of one session say about each of its agents."""

from collections import defaultdict

from treetop.api import Event
from treetop_plugins.providers.claude_code.progress import ProgressCopy
from treetop_plugins.providers.claude_code.session import Session
from treetop_plugins.providers.claude_code.subagents import COMPACTION, Subagent
from treetop_plugins.providers.claude_code.transcript import Transcript


class Family:
    """Owns the transcripts of a session and its subagents, and knows which have changed.

    Whatever depends on more than one file is worked out in `events`, from facts that do not depend
    on the order of reading. Only the thread that reads the logs calls it.
    """

    def __init__(self) -> None:
        self._session = Session()
        self._transcripts: dict[str, Transcript] = {}
        self._copies: dict[str, ProgressCopy] = {}
        self._children_by_tool: dict[str, str] = {}
        self._background_children: defaultdict[str, set[str]] = defaultdict(set)
        self._guessed_ends: set[str] = set()
        self._changed: dict[str, None] = {}

    def transcript(self, agent_id: str, session_id: str) -> Transcript:
        """Return an agent's transcript, and note it for the next `events`."""
        if agent_id not in self._transcripts:
            self._transcripts[agent_id] = Transcript(agent_id, session_id, self._session)
        self._changed[agent_id] = None
        return self._transcripts[agent_id]

    def progress_copy(self, child_id: str, parent: Transcript, tool_id: str | None) -> Transcript:
        """Return the transcript that takes a parent's copies of its child's lines."""
        if child_id not in self._copies:
            self._copies[child_id] = ProgressCopy(child_id, parent.session_id, self._session)
            parent.tools.note_child(tool_id, child_id)
        self.transcript(child_id, parent.session_id)
        return self._copies[child_id].transcript

    def events(self) -> list[Event]:
        """Return what has changed since the last time."""
        self._pass_on_spawns()
        for agent_id in self._changed:
            self._describe(self._transcripts[agent_id])
        events: list[Event] = []
        # The root goes last, so that it keeps a call that a subagent repeats.
        for transcript in sorted(self._affected(), key=lambda each: each.subagent is None):
            transcript.tools.mark_prompts()
            if transcript.subagent is None:
                events += self._session_events(transcript)
            else:
                events += self._subagent_events(transcript, transcript.subagent)
        self._changed.clear()
        self._session.newly_ended.clear()
        self._session.permissions.changed = False
        self._session.has_new_exit = False
        return events

    def _pass_on_spawns(self) -> None:
        for spawn in self._session.spawns:
            subagent = self.transcript(spawn.child_id, spawn.session_id).subagent
            # The call that resumes a subagent need not describe it again.
            if subagent is not None and (subagent.spawn is None or spawn.label):
                subagent.spawn = spawn
            if spawn.in_background:
                self._background_children[spawn.parent_id].add(spawn.child_id)
        self._session.spawns.clear()

    def _describe(self, transcript: Transcript) -> None:
        transcript.tracker.agent.branch = transcript.branch
        subagent = transcript.subagent
        if subagent is None:
            transcript.tracker.agent.label = transcript.session_label()
            return
        subagent.describe()
        if subagent.tool_id:
            self._children_by_tool[subagent.tool_id] = transcript.id
        call = transcript.responses.call
        if subagent.housekeeping == COMPACTION and call is not None and call.ended:
            self._session.logged_compactions[transcript.id] = call.ended

    def _affected(self) -> list[Transcript]:
        """Return the agents that have changed, those that others tell of, and their ancestors."""
        session = self._session
        has_new_compaction = not self._changed.keys().isdisjoint(session.logged_compactions)
        if session.permissions.changed or session.has_new_exit or has_new_compaction:
            return list(self._transcripts.values())
        agent_ids = [*self._changed, *sorted(self._guessed_ends)]
        agent_ids += [self._children_by_tool.get(key, key) for key in session.newly_ended]
        affected: dict[str, Transcript] = {}
        for agent_id in agent_ids:
            transcript = self._transcripts.get(agent_id)
            while transcript is not None and transcript.id not in affected:
                affected[transcript.id] = transcript
                transcript = self._transcripts.get(transcript.tracker.agent.parent or "")
        return list(affected.values())

    def _session_events(self, transcript: Transcript) -> list[Event]:
        agent = transcript.tracker.agent
        if agent.state is None:
            return []  # The session has had no prompt.
        agent.partial = True if transcript.has_unlogged_compaction() else None
        return transcript.tracker.events()

    def _subagent_events(self, transcript: Transcript, subagent: Subagent) -> list[Event]:
        tracker = transcript.tracker
        copy = self._copies.get(transcript.id)
        if subagent.sidecar.model not in (None, "inherit"):
            transcript.responses.fill_in_requested_model(subagent.sidecar.model or "")
        if transcript.turn_is_over:
            self._settle_end_of_turn(transcript, subagent)

        has_answer = transcript.responses.call is not None
        if copy is not None and copy.transcript.responses.call is not None:
            has_answer = True
        subagent.set_outcome(has_answer=has_answer)
        tracker.agent.partial = True if _lacks_calls(transcript) else None
        copied = copy.events(tracker.agent.at) if copy else []
        return copied + tracker.events()

    def _settle_end_of_turn(self, transcript: Transcript, subagent: Subagent) -> None:
        """A subagent whose turn seems to be over is not always done."""
        tracker = transcript.tracker
        if transcript.end_is_guess and self._is_awaited(transcript, subagent):
            tracker.working(None)
        elif self._waits_for_children(transcript, frozenset()):
            tracker.paused(None, "children")
        else:
            tracker.turn_ended(None)

    def _is_awaited(self, transcript: Transcript, subagent: Subagent) -> bool:
        """Whether its parent still waits for it, and so will record its end."""
        if subagent.housekeeping or subagent.ending() is not None:
            self._guessed_ends.discard(transcript.id)
            return False
        self._guessed_ends.add(transcript.id)
        if subagent.spawn is not None and subagent.spawn.in_background:
            return False
        parent = self._transcripts.get(transcript.tracker.agent.parent or "")
        return parent is not None and parent.tools.awaits_subagent()

    def _waits_for_children(self, transcript: Transcript, ancestors: frozenset[str]) -> bool:
        """Whether a subagent whose turn is over will be woken by a child in the background."""
        if transcript.subagent is not None and transcript.subagent.sidecar.finished:
            return False
        ancestors |= {transcript.id}
        for child_id in self._background_children.get(transcript.id, set()) - ancestors:
            child = self._transcripts[child_id]
            if child.subagent is None or child.subagent.ending() is not None:
                continue
            if child.turn_is_over:
                if self._waits_for_children(child, ancestors):
                    return True
            elif child.tracker.agent.state != "failed":
                return True
        return False


def _lacks_calls(transcript: Transcript) -> bool:
    """Whether a subagent has made calls that its own transcript does not hold."""
    tracker = transcript.tracker
    if tracker.agent.state is None or transcript.has_unlogged_compaction():
        return True
    # It went on to finish after the last line that there is.
    return (
        tracker.outcome == "done"
        and tracker.outcome_at is not None
        and transcript.responses.has_new_input
    )
