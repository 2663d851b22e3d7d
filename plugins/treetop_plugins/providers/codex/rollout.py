"""Reads one Codex thread: its turns, and the calls and tools in each."""

from collections.abc import Iterator
from pathlib import Path

from treetop.api import AgentTracker, Call, epoch
from treetop_plugins.providers.codex import records, tools
from treetop_plugins.providers.codex.children import Children
from treetop_plugins.providers.codex.compressed import decompressing
from treetop_plugins.providers.codex.history import History
from treetop_plugins.providers.codex.quotas import Quotas
from treetop_plugins.providers.codex.records import Activity, Error, Item, Line, Meta, Notice
from treetop_plugins.providers.codex.responses import Responses, Turn
from treetop_plugins.providers.codex.summaries import summary_of

_ITEMS = ("message", "agent_message", "reasoning", "web_search_call", *records.TOOL_CALLS)
_TURN_ENDS = ("task_complete", "turn_aborted")
_NOTICES = {
    "task_started",
    "user_message",
    "item_completed",
    "token_count",
    "error",
    "context_compacted",
    "patch_apply_end",
    "sub_agent_activity",
    "thread_name_updated",
    "thread_settings_applied",
    *_TURN_ENDS,
}
_FIRST_WITH_USAGE_RECORDS = (0, 177)
# An interruption adds a message that begins with this tag. It starts no request.
_INTERRUPTION_TAG = b'"<turn_aborted>'


def lines_of(path: Path, data: bytes) -> Iterator[bytes]:
    """Yield the lines that `data` stands for: itself, or all those of a compressed rollout."""
    if path.suffix != ".zst":
        yield data
        return
    with decompressing(path) as file:
        yield from (line for line in file if line.strip())


class Rollout:
    """Follows the thread in one file. Only the thread that reads the logs calls it.

    Attributes:
        meta: What the first line says of the thread.
        started: The time of the first line.
        turn: The latest turn of the thread's own.
        title: The latest name that the file gives the thread.
        has_unlogged_calls: Whether it has spent tokens that no line shows.
        tracker: The thread's state, calls and tools.
        children: What the thread has said of its subagents.
        quotas: What the thread has heard of its plan's limits.
    """

    def __init__(self, path: Path, tracker: AgentTracker | None = None) -> None:
        """Pass the `tracker` of an earlier reading of the same file, if there was one."""
        # The file's name has the thread's id, which serves if the first line is damaged.
        thread_id = records.thread_id_in(path)
        self.meta = Meta(thread_id)
        self.started: float | None = None
        self.turn: Turn | None = None
        self.title: str | None = None
        self.tracker = tracker or AgentTracker(thread_id)
        self.has_unlogged_calls = False
        self.children = Children()
        self.quotas = Quotas()
        self._answered_at: float | None = None
        self._is_freshly_compacted = False
        self._calls_to_summarise: dict[str, Item] = {}
        self._history: History | None = None
        self._responses = Responses(thread_id, self.tracker.responded)
        self._may_prompt = True
        self._error: Error | None = None
        self.tracker.restart()
        self._describe_agent()

    def read(self, data: bytes) -> None:
        """Take in one line. Raise ValueError if it is broken."""
        line = records.decode_line(data)
        at = epoch(line.timestamp) if line.timestamp else self.tracker.agent.at or 0.0
        if line.type == "session_meta" and self._history is None:
            self._read_meta(records.decode_meta(line.payload), at)
            return

        notice = _notice_in(line)
        is_copy = self._is_copy(line, notice, at)
        # Settings are read from copies too, since a thread starts with those of its source.
        if line.type == "turn_context":
            context = records.decode_settings(line.payload)
            self._responses.read_context(context)
            self._may_prompt = context.may_prompt
        elif notice is not None and notice.thread_settings is not None:
            self._responses.read_tier(notice.thread_settings)
        elif is_copy:
            self._read_copy(notice)
        else:
            self._read_own_line(line, notice, at)

    def flight(self) -> Call | None:
        """Return the call in flight, under the id that it will have when it ends."""
        if self.tracker.agent.state != "running" or self.turn is None:
            return None
        return self._responses.in_flight(self.turn, has_open_tools=bool(self.tracker.open_tools))

    def track_flight(self) -> None:
        """Bring the tracker's call in flight up to date, before it is asked for events."""
        self.tracker.drop_in_flight()
        if (call := self.flight()) is not None:
            self.tracker.requested(call)

    def summarise_open_tools(self) -> None:
        """Give the open tools their summaries. Most tools have ended by then, which saves time."""
        for tool_id, call in self._calls_to_summarise.items():
            if (tool := self.tracker.open_tools.get(tool_id)) is not None:
                tool.summary = summary_of(call)
        self._calls_to_summarise.clear()

    # The thread

    def _read_meta(self, meta: Meta, at: float) -> None:
        self.meta = meta
        self.started = at
        self._history = History(meta, at)
        self._responses.thread_id = meta.id
        self._responses.has_usage_records = meta.version >= _FIRST_WITH_USAGE_RECORDS
        self._responses.total.starts_at_zero = not (meta.forked_from_id or meta.history_base)
        self._describe_agent()

    def _describe_agent(self) -> None:
        meta = self.meta
        agent = self.tracker.agent
        agent.id = meta.id
        agent.parent = meta.parent
        agent.minor = True if meta.is_housekeeping else None
        agent.started = self.started
        agent.project = meta.project
        agent.branch = meta.branch
        self.tracker.interactive = not meta.is_subagent and meta.source != "exec"

    def _is_copy(self, line: Line, notice: Notice | None, at: float) -> bool:
        if self._history is None:
            return False
        started_turn = notice.turn_id if notice and notice.type == "task_started" else None
        return self._history.is_copy(line, at, started_turn)

    def _read_copy(self, notice: Notice | None) -> None:
        """A copy counts for nothing, but the thread's running total goes on from the copies'."""
        total = self._responses.total
        total.starts_at_zero = False
        if notice is None:
            return
        self.quotas.read_copy(notice.rate_limits)
        if notice.info and notice.info.total_token_usage:
            total.continue_from(notice.info.total_token_usage)

    def _read_own_line(self, line: Line, notice: Notice | None, at: float) -> None:
        self.tracker.seen(at or None)
        if notice is not None:
            self._read_notice(notice, at)
        elif line.type == "response_item":
            self._read_item(line, at)
        elif line.type == "token_usage_record":
            record = records.decode_usage(line.payload)
            self._answered_at = at
            self._responses.read_usage_record(self._current_turn(at), record, at)
        elif line.type == "compacted":
            self._read_compaction(at)

    def _read_notice(self, notice: Notice, at: float) -> None:
        match notice.type:
            case "token_count":
                self._read_token_count(notice, at)
            case "item_completed" if notice.item is not None:
                self._read_completed_item(notice.item, notice.started_at_ms, at)
            case "task_started":
                self._start_turn(notice, at)
            case "user_message":
                self._read_prompt(at)
            case "task_complete" | "turn_aborted":
                self._end_turn(notice, at)
            case "error":
                self._read_error(Error(notice.message or "", notice.codex_error_info), at)
            case "patch_apply_end":
                # Its output waits for the response's other tools, which would look like a prompt.
                self._end_tool(self._tool_id(notice.call_id), b"", at)
            case "context_compacted":
                self._read_compaction_notice(at)
            case _:
                self._read_news(notice, at)

    def _read_news(self, notice: Notice, at: float) -> None:
        """Read a notice that changes nothing in the thread's own turn."""
        if notice.type == "thread_name_updated":
            self.title = notice.thread_name
        elif notice.type == "sub_agent_activity":
            self._read_subagent_activity(notice, at)

    def _read_token_count(self, notice: Notice, at: float) -> None:
        info = notice.info
        total = info.total_token_usage if info else None
        if total is not None and not self._responses.total.is_repeat(total):
            # The event waits for the response's tools, but the limits came with the response.
            self.quotas.read(notice.rate_limits, self._answered_at or at, is_new_response=True)
            self._answered_at = None
        else:
            self.quotas.read(notice.rate_limits, at, is_new_response=False)
        if info is None:
            return
        self._responses.read_token_count(self._current_turn(at), info, at)
        if self._is_freshly_compacted and info.last_token_usage is not None:
            self._read_compacted_size(info.last_token_usage.compacted_size)

    def _read_error(self, error: Error, at: float) -> None:
        """Older versions log a turn's error by itself, and a `task_complete` need not follow."""
        self._error = error
        if self.tracker.agent.state == "running" and not self.tracker.open_tools:
            self.tracker.failed(at, error.cause)

    def _read_completed_item(self, item: Activity, started_ms: float | None, at: float) -> None:
        if item.type == "SubAgentActivity":
            self._read_subagent_activity(item, at)
        elif item.type in ("Reasoning", "AgentMessage") and started_ms:
            self._responses.note_first_token(self._current_turn(at), started_ms / 1000)

    def _read_subagent_activity(self, activity: Activity, at: float) -> None:
        if activity.kind == "interrupted":
            self.children.stopped(activity.agent_thread_id, at)

    # Compactions

    def _read_compaction_notice(self, at: float) -> None:
        """Older versions announce a compaction again, after its `compacted` line and its size."""
        size = self.tracker.agent.compacted_tokens if self._is_freshly_compacted else None
        self.tracker.compacted(at, size)
        self._is_freshly_compacted = True

    def _read_compacted_size(self, size: int | None) -> None:
        if size is not None:
            self.tracker.compacted(self.tracker.agent.compacted_at, size)

    def _read_compaction(self, at: float) -> None:
        self.tracker.compacted(at)
        self._is_freshly_compacted = True
        # A compaction that the server does is not logged as a response, and has no usage.
        if self._responses.input_at is not None:
            self.has_unlogged_calls = True
        self._responses.input_at = at

    # Turns

    def _start_turn(self, notice: Notice, at: float) -> None:
        self._responses.start_turn(at)
        self._responses.window = notice.model_context_window or self._responses.window
        self.turn = Turn(notice.turn_id or str(at), at)
        self._error = None
        self.tracker.close_tools()
        self.tracker.working(at)

    def _current_turn(self, at: float) -> Turn:
        if self.turn is None:  # The oldest versions do not log where turns start.
            self.turn = Turn(f"{self.meta.id}@{at}", at)
        return self.turn

    def _read_prompt(self, at: float) -> None:
        self._current_turn(at)
        self._responses.input_at = at

    def _end_turn(self, notice: Notice, at: float) -> None:
        turn = self._current_turn(at)
        error = notice.error or self._error
        if notice.type == "turn_aborted":
            self._responses.interrupt(turn, at, has_open_tools=bool(self.tracker.open_tools))
            self.tracker.interrupted(at)
        elif error is not None:
            self._responses.fail(turn, error, at)
            self.tracker.failed(at, error.cause)
        else:
            self.tracker.turn_ended(at)
        for tool_id in list(self.tracker.open_tools):
            self._end_tool(tool_id, b"", at)
        self._responses.end_turn()
        turn.ended = at

    # Items

    def _read_item(self, line: Line, at: float) -> None:
        item_type = records.decode_type(line.payload).type
        is_tool_output = item_type.endswith("_call_output")
        if item_type not in _ITEMS and not is_tool_output:
            return
        item = records.decode_item(line.payload)
        if is_tool_output:
            self._end_tool(self._tool_id(item.call_id), bytes(item.output), at)
            self.children.read_output(item, at)
            self._responses.input_at = at
        elif item_type == "agent_message" or (item_type == "message" and item.role != "assistant"):
            if _INTERRUPTION_TAG not in bytes(item.content):
                self._responses.input_at = at
        else:
            self._read_model_item(item, at)

    def _read_model_item(self, item: Item, at: float) -> None:
        turn = self._current_turn(at)
        self._responses.read_item(turn, item, at)
        self._answered_at = at
        self._is_freshly_compacted = False
        if self._error is not None and turn.ended is None:
            self.tracker.working(at)  # The turn has gone on.
        self._error = None
        if item.is_tool_call:
            may_prompt = self._may_prompt and self.meta.source != "exec"
            tool = tools.new_tool(self._tool_id(item.call_id), item, at, may_prompt=may_prompt)
            self.tracker.tool_started(tool)
            self._calls_to_summarise[tool.id] = item
            self.children.read_call(item)

    def _end_tool(self, tool_id: str, output: bytes, at: float) -> None:
        tool = self.tracker.tool_ended(tool_id, at, result=tools.comparable_result(output))
        call = self._calls_to_summarise.pop(tool_id, None)
        if tool is None:
            return
        tools.separate_prompt(tool, output)
        # Only a repeated call has a digest of its result, and the `loop` alert may name it.
        if call is not None and tool.result_digest is not None:
            tool.summary = summary_of(call)

    def _tool_id(self, call_id: str | None) -> str:
        return f"{self.meta.id}::{call_id}"


def _notice_in(line: Line) -> Notice | None:
    """Return the line's payload if it is a notice of a type that treetop reads."""
    if line.type == "event_msg" and records.decode_type(line.payload).type in _NOTICES:
        return records.decode_notice(line.payload)
    return None
