"""Turns one session's messages and log entries into its calls, its tools and its state."""

import json

from treetop.api import AgentTracker, Call, Tool, Usage, digest
from treetop.api.usage import chat_failure
from treetop_plugins.providers.hermes import log
from treetop_plugins.providers.hermes.records import (
    Message,
    ToolCall,
    decode_result,
    decode_tool_calls,
)
from treetop_plugins.providers.shell import sleeps

_SUMMARY_PREFIXES = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]")
_INTERRUPT_PREFIX = "Operation interrupted"
_FAILED_TURNS = (
    "all_retries_exhausted_no_response",
    "empty_response_exhausted",
    "error_near_max_iterations",
    "local_processing_error",
    "ollama_runtime_context_too_small",
)
# Hermes asks a model that was cut off to go on, and gives up at this many cuts in a row.
_MOST_CUTS = 4
# Copies keep their times, or are stamped a microsecond apart. A new message takes a commit.
_COPY_GAP_S = 1e-4


class Turns:
    """Owns what is needed to tell a session's new messages from copies of earlier ones.

    Compression and `/branch` both insert earlier messages again. Only the poller's thread calls it.
    """

    def __init__(self, tracker: AgentTracker) -> None:
        self.model: str | None = None
        self.cap: int | None = None
        self.is_branch = False
        self._tracker = tracker
        self._tool_ids: set[str] = set()
        self._cut_digests: set[str] = set()
        self._cuts_in_a_row = 0
        self._last_message_at = 0.0
        self._last_call: Call | None = None
        self._last_error: str | None = None

    def inherit(self, message: Message) -> None:
        """Note a message of the session that this one was copied from."""
        self._tool_ids.update(call.id for call in _tool_calls(message) if call.id)
        if message.finish_reason == "length":
            self._cut_digests.add(digest(message.content))

    def read_message(self, message: Message) -> None:
        """Take the next message. Raise ValueError if its tool calls are broken."""
        at = message.timestamp
        if message.role == "tool":
            tool_id = self._tool_id(message.tool_call_id)
            self._tracker.tool_ended(tool_id, at, _has_failed(message.content), message.content)
            self._prompted(at)
        elif message.content.startswith(_SUMMARY_PREFIXES) and not _tool_calls(message):
            self._tracker.compacted(at)
        elif message.role == "user":
            self._tracker.close_tools()
            self._prompted(at)
        elif message.role == "assistant":
            self._read_answer(message)
        self._last_message_at = max(self._last_message_at, at)

    def read_entry(self, entry: log.Entry) -> None:
        """Take the next entry of the log."""
        tracker = self._tracker
        if isinstance(entry, log.Response):
            self._read_response(entry)
        elif isinstance(entry, log.TurnStart):
            self.model = entry.model
        elif isinstance(entry, log.FailedAttempt):
            self._last_error = entry.error
            tracker.request_failed(entry.at, entry.error)
            self._prompted(entry.at)
        elif isinstance(entry, log.Compression):
            tracker.compacted(entry.at)
        elif isinstance(entry, log.GaveUp):
            tracker.failed(entry.at, self._last_error)
        elif isinstance(entry, log.TurnEnd):
            if entry.reason.startswith("interrupted"):
                tracker.close_tools()
                tracker.interrupted(entry.at)
            elif entry.reason in _FAILED_TURNS:
                tracker.failed(entry.at, self._last_error or entry.reason)
            else:
                self._end_turn(entry.at)

    def _read_response(self, response: log.Response) -> None:
        self.model = response.model
        self._last_error = None
        self._last_call = Call(
            id=f"{self._tracker.agent.id}/{response.at:.3f}/{response.number}",
            requested_model=response.model,
            cap=self.cap,
            started=max(0, response.at - response.latency_s),
            ended=response.at,
            stop="end",  # A response that was cut off gets no line.
            usage=response.usage,
        )
        self._tracker.responded(self._last_call)

    def _read_answer(self, message: Message) -> None:
        tracker = self._tracker
        at = message.timestamp
        tool_calls = _tool_calls(message)
        if message.finish_reason == "length":
            self._read_cut(message)
        else:
            self._cuts_in_a_row = 0
            self._revise_last_call(message, calls_tools=bool(tool_calls))
        if tool_calls:
            tracker.drop_in_flight()
            tracker.working(at)
            # A branch's copies have no finish reason. That still tells once their source is gone.
            if message.finish_reason or not self.is_branch:
                for position, call in enumerate(tool_calls):
                    self._start_tool(call.id or f"{message.id}.{position}", call, at)
        elif message.content.startswith(_INTERRUPT_PREFIX):
            tracker.interrupted(at)
        elif self._cuts_in_a_row >= _MOST_CUTS:
            self._cuts_in_a_row = 0
            tracker.failed(at, "length")
        else:
            self._end_turn(at)

    def _revise_last_call(self, message: Message, *, calls_tools: bool) -> None:
        call = self._last_call
        if call is None or message.finish_reason is None:
            return
        call.stop = "tool" if calls_tools else "end"
        call.failure = chat_failure(message.finish_reason)
        self._tracker.record(call)
        self._last_call = None

    def _read_cut(self, message: Message) -> None:
        """Report a truncation of unknown size. Hermes counts neither its tokens nor the call."""
        text_digest = digest(message.content)
        came_with_others = message.timestamp < self._last_message_at + _COPY_GAP_S
        # Compression can put its summary into the text of a copy.
        holds_summary = any(prefix in message.content for prefix in _SUMMARY_PREFIXES)
        if came_with_others and (holds_summary or text_digest in self._cut_digests):
            return
        self._cut_digests.add(text_digest)
        self._cuts_in_a_row += 1
        call = Call(
            id=f"{self._tracker.agent.id}/cut/{message.id}",
            requested_model=self.model,
            cap=self.cap,
            ended=message.timestamp,
            stop="length",
            usage=Usage(),
            basis="lower_bound",
            responses=0,
        )
        self._tracker.record(call)

    def _start_tool(self, vendor_id: str, call: ToolCall, at: float) -> None:
        if vendor_id in self._tool_ids:
            return
        self._tool_ids.add(vendor_id)
        name = call.function.name
        arguments = call.function.arguments
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        tool = Tool(id=self._tool_id(vendor_id), name=name, started=at, digest=digest(text))
        if name in ("clarify", "delegate_task"):
            tool.waits = True
        if name == "clarify":
            tool.waiting_for = "question"
        if name == "process" or sleeps(text.encode(errors="replace")):
            tool.polls = True
        self._tracker.tool_started(tool, text)

    def _tool_id(self, vendor_id: str) -> str:
        return f"{self._tracker.agent.id}::{vendor_id}"

    def _prompted(self, at: float) -> None:
        self._tracker.prompted(at, requested_model=self.model, default_cap=self.cap)

    def _end_turn(self, at: float) -> None:
        # Hermes can close a turn that has failed with a message of its own.
        if self._tracker.agent.state != "failed":
            self._tracker.turn_ended(at)


def _tool_calls(message: Message) -> list[ToolCall]:
    return decode_tool_calls(message.tool_calls.encode() or b"[]")


def _has_failed(content: str) -> bool | None:
    try:
        result = decode_result(content.encode())
    except ValueError:
        return None  # Only results in JSON tell.
    return bool(result.error or result.exit_code)
