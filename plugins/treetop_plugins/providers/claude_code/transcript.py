"""Turns the lines of one Claude Code agent into its state, and hands their parts on.

- A `user` line is a prompt, a tool's result, or a note that the model never answers.
- An `api-request` line is one attempt at a call. Only newer versions write it, and never for a
  subagent that is a fork.
- An `assistant` line is one block of a response. If its model is `<synthetic>`, it is Claude Code's
  own, and no call.
- A `system` or `progress` line tells of a retry, a compaction, a hook or the end of a turn.
"""

from collections.abc import Callable

from treetop.api import AgentTracker, Call
from treetop_plugins.providers.claude_code import projects, prompts, records
from treetop_plugins.providers.claude_code.attempts import Attempts
from treetop_plugins.providers.claude_code.caps import default_cap
from treetop_plugins.providers.claude_code.records import Details, Line, Message
from treetop_plugins.providers.claude_code.responses import Responses, is_cap_error
from treetop_plugins.providers.claude_code.session import Session
from treetop_plugins.providers.claude_code.subagents import Subagent
from treetop_plugins.providers.claude_code.tools import ToolCalls

# The types of line that give a title, the best first.
_TITLE_TYPES = ("custom-title", "ai-title", "summary")
# A compaction agent gets its answer just before its parent logs the boundary.
_COMPACTION_SLACK_S = 60.0


class Transcript:
    """Follows one agent, and owns its tracker. Only the thread that reads the logs calls it.

    Attributes:
        subagent: What other files say of it, or None if it is the session itself.
        teammate_name: Its name in a team, if it is a session that another session leads.
        turn_is_over: Whether its last turn ended well, and no other has begun.
        end_is_guess: Whether only a text with no stop reason says so. A tool call may follow.
    """

    def __init__(self, agent_id: str, session_id: str, session: Session) -> None:
        self.id = agent_id
        self.session_id = session_id
        is_root = agent_id == session_id
        self.tracker = AgentTracker(agent_id, None if is_root else session_id)
        self.subagent = None if is_root else Subagent(self.tracker, session)
        self.tools = ToolCalls(self.tracker, session_id, session)
        self._attempts = Attempts(self.tracker)
        self.responses = Responses(self.tracker, self._attempts, session)
        self.teammate_name: str | None = None
        self.turn_is_over = False
        self.end_is_guess = False
        self._session = session
        self._local_lines = prompts.LocalLines()
        self._is_fork = False
        self._in_copied_history = False
        self._logged_branch: str | None = None
        self._titles: dict[str, str] = {}
        self._compactions: list[float] = []

    def read(self, line: Line) -> None:
        """Take in a line of one of the `LINE_TYPES`."""
        at = line.timestamp.timestamp() if line.timestamp else self.tracker.agent.at
        if line.git_branch is not None:
            self._logged_branch = line.git_branch
        _READERS[line.type](self, line, at)

    @property
    def branch(self) -> str | None:
        """The branch in its latest line. Outside a branch, Claude Code logs `HEAD` or nothing."""
        return None if self._logged_branch in ("", "HEAD") else self._logged_branch

    def session_label(self) -> str | None:
        """Return a session's project and title, as in `api: Clean the build folder`."""
        if self.teammate_name:
            return self.teammate_name
        titles = [self._titles[kind] for kind in _TITLE_TYPES if kind in self._titles]
        return projects.label(self.tracker.agent.cwd, titles[0] if titles else None)

    def has_unlogged_compaction(self) -> bool:
        """Whether it was compacted by a call that no compaction agent's transcript holds."""
        logged = self._session.logged_compactions.values()
        return any(
            all(abs(at - answered_at) > _COMPACTION_SLACK_S for answered_at in logged)
            for at in self._compactions
        )

    def _end_turn(self, at: float | None) -> None:
        self._attempts.abandon(at)
        self.tracker.turn_ended(at)
        self.turn_is_over = True
        self.end_is_guess = False

    # `user` lines

    def _read_user(self, line: Line, at: float | None) -> None:
        message = line.message
        if not isinstance(message, Message):
            return
        self._in_copied_history = False
        ends_with_result = False
        for block in message.blocks():
            ends_with_result = block.tool_use_id is not None
            if block.tool_use_id is not None:
                self.tools.end(block.tool_use_id, block, line, at)
        if ends_with_result:
            self._await_response(line, at)
        else:
            self._read_text(line, message.text(), at)

    def _read_text(self, line: Line, text: str, at: float | None) -> None:
        details = line.details()
        # Later lines follow the shell into other folders, so the first one counts.
        if self.tracker.agent.cwd is None and details.cwd:
            self._read_folder(details.cwd)
        if self.subagent is None and details.permission_mode:
            self._session.permissions.note_mode(at, details.permission_mode, details.entrypoint)
        if details.is_compact_summary:
            return
        # The note of an interruption comes after the results of the tools that it cut short.
        if text.startswith(prompts.INTERRUPTION):
            self._interrupt(at)
        elif not self._local_lines.is_local(details, text, at):
            if details.permission_mode is not None:
                self.tools.close()  # A session that is resumed leaves its last tools unanswered.
            self._read_prompt(line, text, at)
        elif self.tracker.agent.state != "running":
            self.responses.last_input_at = at  # A command can lead to a call after all.

    def _read_folder(self, cwd: str) -> None:
        self.tracker.agent.cwd = cwd
        self.tracker.agent.project = projects.repository_name(cwd)
        if self.subagent is None:
            self._session.permissions.note_folder(cwd)

    def _read_prompt(self, line: Line, text: str, at: float | None) -> None:
        self._read_notifications(text, at)
        if not self._session.logs_requests:
            self._attempts.abandon(at)
        if self.subagent is not None and text == "Warmup":
            self.subagent.housekeeping = "warm-up"
        self.responses.has_new_prompt = True
        self._await_response(line, at)

    def _await_response(self, line: Line, at: float | None) -> None:
        responses = self.responses
        responses.last_input_at = at
        responses.has_new_input = True
        self.turn_is_over = False
        if self._session.logs_requests and not self._is_fork:
            self.tracker.working(at)  # An `api-request` line will announce the call.
        else:
            model = responses.call.model if responses.call else None
            cap = default_cap(line.version, model)
            self.tracker.prompted(at, requested_model=model, default_cap=cap)

    def _interrupt(self, at: float | None) -> None:
        self.responses.last_input_at = at
        self.turn_is_over = False
        self.tools.close()
        self._attempts.abandon(at)
        self.tracker.interrupted(at)

    # `api-request` and `assistant` lines

    def _read_request(self, line: Line, at: float | None) -> None:
        self._session.logs_requests = True
        self.turn_is_over = False
        self._attempts.read_request(line, at)

    def _read_assistant(self, line: Line, at: float | None) -> None:
        message = line.message
        if self._in_copied_history or not isinstance(message, Message):
            return
        if message.model == "<synthetic>":
            self._read_synthetic(line, message.text(), at)
            return
        previous = self.responses.call
        call = self.responses.read(message.id, message, line, at) if message.id else None
        if call is None:
            return
        if call is not previous and self.tracker.open_tools:
            self.tools.close()
        self._read_blocks(call, message, at)

        if call.stop == "tool" or not self._ends_turn(call, message):
            self.turn_is_over = False
            self.tracker.working(at)
        else:
            self._end_turn(at)
            self.end_is_guess = call.stop is None

    def _read_blocks(self, call: Call, message: Message, at: float | None) -> None:
        for block in message.blocks():
            if block.type == "tool_use" and block.id:
                self.tools.start(block.id, block, at)
            elif block.type == "thinking" and len(block.signature) > len('""'):
                call.signature_class = "anthropic"

    def _ends_turn(self, call: Call, message: Message) -> bool:
        if call.stop is None:
            return self._looks_final(message)
        # Some gateways say `end_turn` of a response that calls tools.
        return call.stop == "end" and (call.failure is not None or not self.tracker.open_tools)

    def _looks_final(self, message: Message) -> bool:
        """With no stop reason, a text ends the turn, unless its colon leads up to a tool call."""
        blocks = message.blocks()
        if not blocks or blocks[-1].type != "text" or self.tracker.open_tools:
            return False
        return not bytes(blocks[-1].text).endswith(b':"')

    def _read_synthetic(self, line: Line, text: str, at: float | None) -> None:
        self.tools.close()
        details = line.details()
        if not details.is_api_error_message:
            self._end_turn(at)
            return
        self.turn_is_over = False
        if is_cap_error(details, text):
            self.responses.read_cap_error(line, text, at)
            self.tracker.failed(at, "max_output_tokens")
        elif (call := self.responses.call) and call.failure and not self.responses.has_new_input:
            self.tracker.failed(at, call.failure)  # The line only explains that response.
        else:
            self._attempts.give_up(details, text, at)

    # `system` and `progress` lines

    def _read_system(self, line: Line, at: float | None) -> None:
        if at is None:
            return
        details = line.details()
        if details.subtype == "api_error":
            self._attempts.read_error(details, at, self.responses.call)
        elif details.subtype == "turn_duration":
            self._read_end_of_turn(at)
        elif details.subtype == "stop_hook_summary":
            # A hook that objects gives the model a new prompt, which is logged first.
            if not (details.hook_errors and self.responses.has_new_prompt):
                self._read_end_of_turn(at)
        elif details.subtype == "compact_boundary":
            self._read_compaction(line, details, at)
        elif details.subtype == "local_command":
            self._local_lines.note_command(at)

    def _read_end_of_turn(self, at: float | None) -> None:
        """End the turn, unless it has failed or the line is older than the next turn."""
        if self.tracker.agent.state == "running" and (at or 0) >= (
            self.responses.last_input_at or 0
        ):
            self.tools.close()
            self._end_turn(at)

    def _read_compaction(self, line: Line, details: Details, at: float) -> None:
        agent = self.tracker.agent
        compaction = records.decode_compaction(details.compact_metadata)
        self.tracker.compacted(at, compaction.post_tokens if compaction else None)
        if at >= (agent.started or 0):  # A fork copies the compactions of its source.
            self._compactions.append(at)
        if agent.state == "running" and not self.tracker.requests:
            self._await_response(line, at)  # The time that it took is no part of the next call.

    def _read_progress(self, line: Line, at: float | None) -> None:
        progress = line.data
        if progress is None or at is None:
            return
        if progress.elapsed_time_seconds is not None:
            self.tools.note_running(line.parent_tool_use_id, at - progress.elapsed_time_seconds)
            self.tracker.seen(at)
        elif progress.hook_event in ("Stop", "SubagentStop"):
            if (progress.hook_event == "Stop") == (self.subagent is None):
                self._read_end_of_turn(at)
        elif progress.hook_event == "PermissionRequest":
            self.tools.note_prompt(line.parent_tool_use_id)
        elif progress.hook_name == "Notification:permission_prompt":
            self.tools.note_prompt(None)

    # Reports of a background job's end, which are logged up to three times

    def _read_queue_operation(self, line: Line, at: float | None) -> None:
        agent = self.tracker.agent
        if line.timestamp and agent.started is None and self.subagent is None:
            # This is a fork's first line of its own. The lines that it copies have older times.
            agent.started = at
        self._read_notifications(records.decode_text(line.details().content), at)

    def _read_attachment(self, line: Line, at: float | None) -> None:
        attachment = line.attachment
        if attachment is None:
            return
        if attachment.type == "queued_command":
            self._read_notifications(bytes(attachment.prompt).decode(errors="replace"), at)
        elif attachment.type == "task_status" and attachment.task_id:
            status = records.decode_text(attachment.status) or ""
            self._session.note_ending(attachment.task_id, at, status)

    def _read_notifications(self, text: str | None, at: float | None) -> None:
        for task_id, status in prompts.task_notifications(text or ""):
            self._session.note_ending(task_id, at, status)

    # Other lines

    def _read_call_started(self, line: Line, at: float | None) -> None:
        self.tools.note_running(line.details().tool_use_id, at)
        self.tracker.seen(at)

    def _read_permission_mode(self, line: Line, at: float | None) -> None:
        if mode := line.details().permission_mode:
            self._session.permissions.note_mode(at, mode)

    def _read_title(self, line: Line, at: float | None) -> None:
        details = line.details()
        if title := details.custom_title or details.ai_title or details.summary:
            self._titles[line.type] = title

    def _read_fork_reference(self, line: Line, at: float | None) -> None:
        """A copy of the parent's last response follows, up to the fork's first `user` line."""
        self._is_fork = True
        self._in_copied_history = True

    def _read_cost_state(self, line: Line, at: float | None) -> None:
        """It is written at exit. Its totals repeat those of the whole tree, and are not read."""
        if self.tracker.agent.state is not None:
            self.turn_is_over = False
            self.tools.close()
            self._attempts.abandon(at)
            self.tracker.exited(None)
            self._note_exit(line.details(), at)

    def _note_exit(self, details: Details, last_line_at: float | None) -> None:
        # The line has no time. After a resume, this sum falls short by the time between the runs.
        counted_until = ((details.start_time or 0) + (details.total_duration or 0)) / 1000
        self._session.exits.append(max(counted_until, last_line_at or 0))
        self._session.has_new_exit = True


_READERS: dict[str, Callable[[Transcript, Line, float | None], None]] = {
    "user": Transcript._read_user,
    "assistant": Transcript._read_assistant,
    "api-request": Transcript._read_request,
    "system": Transcript._read_system,
    "progress": Transcript._read_progress,
    "queue-operation": Transcript._read_queue_operation,
    "attachment": Transcript._read_attachment,
    "call-started": Transcript._read_call_started,
    "permission-mode": Transcript._read_permission_mode,
    "fork-context-ref": Transcript._read_fork_reference,
    "cost-state": Transcript._read_cost_state,
    **dict.fromkeys(_TITLE_TYPES, Transcript._read_title),
}
LINE_TYPES = frozenset(_READERS)
