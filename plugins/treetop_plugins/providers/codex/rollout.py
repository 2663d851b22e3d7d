"""Reads one Codex thread: its turns, and the calls and tools in each.

No line marks a request, so a call starts at the last input before it. Its items are logged as
they finish, and its usage ends it. Newer versions log that at once, in a `token_usage_record`.
Older ones have only `token_count`, which waits until the response's tools have run.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from treetop.api import AgentTracker, Call, Stop, Tool, digest, epoch, signature_class
from treetop_plugins.providers.codex import records
from treetop_plugins.providers.codex.history import History
from treetop_plugins.providers.codex.records import Counts, Item, Line, Meta, Notice

_TOOL_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_ITEMS = ("message", "agent_message", "reasoning", *_TOOL_CALLS)
_TURN_ENDS = ("task_complete", "turn_aborted")
_NOTICES = ("task_started", "user_message", "item_completed", "token_count", *_TURN_ENDS)
_WAITING_TOOLS = ("wait_agent", "request_user_input")
_FIRST_WITH_USAGE_RECORDS = (0, 177)
_UUID_LENGTH = 36


@dataclass(eq=False)
class Turn:
    """The work that one prompt or task sets off."""

    id: str
    started: float
    ended: float | None = None
    prompt: str | None = None
    """A digest of the user's message."""
    responses: int = 0


@dataclass
class _Response:
    """What has been seen of a response whose usage has not been logged yet."""

    started: float | None
    first_token: float | None = None
    last_item_at: float | None = None
    calls_tools: bool = False
    signature_class: str | None = None


def lines_of(path: Path, data: bytes) -> Iterator[bytes]:
    """Yield the lines that `data` stands for: itself, or all those of a compressed rollout."""
    if path.suffix != ".zst":
        yield data
        return
    import zstandard

    with zstandard.open(path) as file:
        yield from (line for line in io.BufferedReader(file) if line.strip())


class Rollout:
    """Follows the thread in one file. Only the thread that reads the logs calls it.

    Attributes:
        meta: What the first line says of the thread.
        started: The time of the first line.
        turn: The latest turn of the thread's own.
        tracker: The thread's state, calls and tools.
        finished: Each new or revised call and tool with its turn, for a reader that gives turns
            to other agents. The reader clears it.
    """

    def __init__(self, path: Path, tracker: AgentTracker | None = None) -> None:
        """Pass the `tracker` of an earlier reading of the same file, if there was one."""
        # The file's name has the thread's id, which serves if the first line is damaged.
        thread_id = path.name.partition(".")[0].partition("_")[0][-_UUID_LENGTH:]
        self.meta = Meta(thread_id)
        self.started: float | None = None
        self.turn: Turn | None = None
        self.tracker = tracker or AgentTracker(thread_id)
        self.finished: list[tuple[Turn, Call | Tool]] = []
        self._history: History | None = None
        self._has_usage_records = False
        self._context = records.TurnContext()
        self._window: int | None = None
        self._input_at: float | None = None
        self._response: _Response | None = None
        self._last_call: Call | None = None
        self._running_total: tuple[int | None, int | None] | None = None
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
        if line.type == "turn_context":
            self._context = records.decode_context(line.payload)
        if is_copy:
            self._read_copy(notice)
        else:
            self._read_own_line(line, notice, at)

    def flight(self) -> Call | None:
        """Return the call in flight, under the id that it will have when it ends."""
        response = self._response or _Response(self._input_at)
        if self.tracker.agent.state != "running" or self.turn is None or response.started is None:
            return None
        # Only newer versions show that a response goes on after it has called a tool.
        is_streaming = self._response is not None and self._has_usage_records
        if self.tracker.open_tools and not is_streaming:
            return None
        return self._call(self.turn, response)

    def track_flight(self) -> None:
        """Bring the tracker's call in flight up to date, before it is asked for events."""
        self.tracker.drop_in_flight()
        if (call := self.flight()) is not None:
            self.tracker.requested(call)

    # The thread

    def _read_meta(self, meta: Meta, at: float) -> None:
        self.meta = meta
        self.started = at
        self._history = History(meta, at)
        self._has_usage_records = meta.version >= _FIRST_WITH_USAGE_RECORDS
        self._describe_agent()

    def _describe_agent(self) -> None:
        meta = self.meta
        agent = self.tracker.agent
        agent.id = meta.id
        agent.parent = meta.parent
        agent.label = meta.label
        agent.tags = (meta.role,) if meta.role else None
        agent.minor = True if meta.chore else None
        agent.started = self.started
        self.tracker.interactive = meta.parent is None and meta.source != "exec"

    def _is_copy(self, line: Line, notice: Notice | None, at: float) -> bool:
        if self._history is None:
            return False
        started_turn = notice.turn_id if notice and notice.type == "task_started" else None
        return self._history.is_copy(line, at, started_turn)

    def _read_copy(self, notice: Notice | None) -> None:
        """A copy counts for nothing, but the thread's running total goes on from the copies'."""
        if notice and notice.info and notice.info.total_token_usage:
            self._running_total = notice.info.total_token_usage.input_and_output()

    def _read_own_line(self, line: Line, notice: Notice | None, at: float) -> None:
        self.tracker.seen(at or None)
        if notice is not None:
            self._read_notice(notice, at)
        elif line.type == "response_item":
            self._read_item(line, at)
        elif line.type == "token_usage_record":
            self._read_usage_record(records.decode_usage(line.payload), at)

    # Turns

    def _read_notice(self, notice: Notice, at: float) -> None:
        if notice.type == "task_started":
            self._start_turn(notice, at)
        elif notice.type == "user_message":
            turn = self._current_turn(at)
            turn.prompt = turn.prompt or digest(notice.message or "")
            self._input_at = at
        elif notice.type == "item_completed":
            self._note_first_token(notice)
        elif notice.type == "token_count":
            self._read_token_count(notice.info, at)
        elif notice.type in _TURN_ENDS:
            self._end_turn(notice, at)

    def _start_turn(self, notice: Notice, at: float) -> None:
        self.turn = Turn(notice.turn_id or str(at), at)
        self._window = notice.model_context_window or self._window
        self._input_at = at
        self._response = None
        self._last_call = None
        self.tracker.close_tools()
        self.tracker.working(at)

    def _current_turn(self, at: float) -> Turn:
        if self.turn is None:  # The oldest versions do not log where turns start.
            self.turn = Turn(f"{self.meta.id}@{at}", at)
        return self.turn

    def _end_turn(self, notice: Notice, at: float) -> None:
        turn = self._current_turn(at)
        last = self._last_call
        is_aborted = notice.type == "turn_aborted"
        if is_aborted and last is not None and last.stop == "lost":
            self._revise_stop(last, "cancelled", at)
        elif notice.error is not None:
            self._read_error(notice.error, at)

        if notice.error is not None:
            self.tracker.failed(at)
        elif is_aborted:
            self.tracker.interrupted(at)
        else:
            self.tracker.turn_ended(at)
        turn.ended = at
        self._input_at = None
        self._response = None

    def _read_error(self, error: records.Error, at: float) -> None:
        """Account for the response that made the turn fail."""
        last = self._last_call
        if not error.message.endswith("max_output_tokens"):
            self._end_response(at, stop="error")
        elif last is None:
            self._end_response(at, stop="lost")
        elif last.usage is None:
            return  # The response at the cap has been noted already, from its `token_count`.
        elif self._has_usage_records and self._response is None:
            self._revise_stop(last, "length", at)
        else:
            self._end_response(at, stop="lost")

    # Responses

    def _pending_response(self) -> _Response:
        if self._response is None:
            self._response = _Response(self._input_at)
        return self._response

    def _note_first_token(self, notice: Notice) -> None:
        is_output = notice.item is not None and notice.item.type in ("Reasoning", "AgentMessage")
        if is_output and notice.started_at_ms:
            response = self._pending_response()
            response.first_token = response.first_token or notice.started_at_ms / 1000

    def _read_usage_record(self, record: records.UsageRecord, at: float) -> None:
        self._has_usage_records = True
        if record.thread_id not in (None, self.meta.id):
            return
        call = self._end_response(at, record.usage)
        call.requested_model = record.model or call.requested_model
        call.aliases = (record.response_id,) if record.response_id else None

    def _read_token_count(self, info: records.TokenInfo | None, at: float) -> None:
        """A `token_count` is repeated at times. It is a new call only if the total has changed."""
        if info is None or info.total_token_usage is None:
            return
        self._window = info.model_context_window or self._window
        total = info.total_token_usage.input_and_output()
        is_repeat = total == self._running_total
        self._running_total = total
        counts = info.last_token_usage
        if is_repeat:
            self._end_response_without_usage(at)
        elif not self._has_usage_records and counts and any(counts.input_and_output()):
            ended = self._pending_response().last_item_at or at
            self._end_response(ended, counts)

    def _end_response_without_usage(self, at: float) -> None:
        if self._response is None or self._response.calls_tools:
            return
        # Newer versions log the usage of a response that hits the cap, so theirs was dropped.
        self._end_response(at, stop="error" if self._has_usage_records else "lost")

    def _end_response(
        self, ended: float, counts: Counts | None = None, stop: Stop | None = None
    ) -> Call:
        """Close the pending response, with its `counts` or else with the `stop` that it came to."""
        turn = self._current_turn(ended)
        response = self._pending_response()
        call = self._call(turn, response)
        call.ended = ended
        call.usage = counts.usage() if counts else None
        call.stop = stop or ("tool" if response.calls_tools else "end")
        if self._input_at == response.started:
            # No input has come since. Only a response that broke off is asked for again.
            self._input_at = ended if counts is None else None

        turn.responses += 1
        self._response = None
        self._last_call = call
        self.tracker.responded(call)
        self.finished.append((turn, call))
        return call

    def _revise_stop(self, call: Call, stop: Stop, at: float) -> None:
        call.stop = stop
        self.tracker.record(call)
        self.finished.append((self._current_turn(at), call))

    def _call(self, turn: Turn, response: _Response) -> Call:
        return Call(
            id=f"{self.meta.id}/{turn.id}/{turn.responses}",
            agent=self.meta.id,
            requested_model=self._context.model,
            effort=self._context.effort,
            service_tier=self._context.service_tier,
            window=self._window or None,
            started=response.started,
            first_token=response.first_token,
            signature_class=response.signature_class,
        )

    # Items

    def _read_item(self, line: Line, at: float) -> None:
        item_type = records.decode_type(line.payload).type
        is_tool_output = item_type.endswith("_call_output")
        if item_type not in _ITEMS and not is_tool_output:
            return
        item = records.decode_item(line.payload)
        if is_tool_output:
            self._end_tool(item, at)
            self._input_at = at
        elif item_type == "agent_message" or (item_type == "message" and item.role != "assistant"):
            self._input_at = at
        else:
            self._read_model_item(item, at)

    def _read_model_item(self, item: Item, at: float) -> None:
        response = self._pending_response()
        response.last_item_at = at
        if item.type == "reasoning":
            start = bytes(item.encrypted_content)[:12]
            if start.startswith(b'"'):
                signature = start.strip(b'"').decode(errors="replace")
                response.signature_class = signature_class("encrypted_content", signature)
        elif item.type in _TOOL_CALLS and item.call_id:
            response.calls_tools = True
            self._begin_tool(item, at)

    def _begin_tool(self, item: Item, at: float) -> None:
        tool = Tool(
            id=self._tool_id(item),
            name=item.name or "shell",
            started=at,
            digest=digest(bytes(item.arguments) or bytes(item.input)),
            waits=True if item.name in _WAITING_TOOLS else None,
        )
        self.tracker.tool_started(tool)
        self.finished.append((self._current_turn(at), tool))

    def _end_tool(self, item: Item, at: float) -> None:
        tool = self.tracker.tool_ended(self._tool_id(item), at)
        if tool is not None:
            self.finished.append((self._current_turn(at), tool))

    def _tool_id(self, item: Item) -> str:
        return f"{self.meta.id}::{item.call_id}"


def _notice_in(line: Line) -> Notice | None:
    """Return the line's payload if it is a notice of a type that treetop reads."""
    if line.type == "event_msg" and records.decode_type(line.payload).type in _NOTICES:
        return records.decode_notice(line.payload)
    return None
