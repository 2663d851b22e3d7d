"""Follows one session through its messages.

Goose stores a response only when its tools have finished. It then writes the ledger's row, and
for each tool an assistant's message with the request and a user's message with the result.
Until then, a slow model looks like a long tool or a request for approval, so no call is ever
reported as in flight.
"""

import re
from pathlib import PurePath

from treetop.api import AgentTracker, Call, Event, EventDiffer, Tool, digest, join_label
from treetop_plugins.providers.goose import records
from treetop_plugins.providers.goose.ledger import Ledger
from treetop_plugins.providers.goose.records import (
    Block,
    Function,
    MessageRow,
    MessageUsage,
    Metadata,
    ModelConfig,
    SessionRow,
    ToolResult,
)
from treetop_plugins.providers.shell import sleeps

_UNATTENDED_TYPES = ("sub_agent", "scheduled", "hidden")
_PLACEHOLDER_NAMES = ("", "CLI Session", "New Chat")
_PLACEHOLDER_RECIPE = "Delegated Task"
_ERROR = re.compile(r"Ran into this error(?:.*?\((?P<status>[45]\d\d)\b)?")


class Session:
    """Owns a session's tracker, its ledger and its cursor. Only the poller's thread calls it."""

    def __init__(self, row: SessionRow) -> None:
        self.row = row
        self.tracker = AgentTracker(row.id)
        self.tracker.agent.started = row.started
        self.ledger = Ledger(self.tracker)
        self.children: dict[str, Session] = {}
        self._config = ModelConfig()
        self._remainder = EventDiffer()
        self._ended_children: list[Session] = []
        self.rewind()

    def rewind(self) -> None:
        """Prepare to read the session from its first row."""
        self.tracker.restart()
        self.ledger.rewind()
        self.last_message_id = 0
        self._seen_messages: set[str] = set()
        self._delegations = 0
        # These describe the latest response.
        self._prompted_at = self.row.started
        self._call: Call | None = None
        self._tools_ended: float | None = None
        self._requests: dict[str, tuple[str, Function]] = {}

    def describe(self) -> None:
        """Take in the session's row. It raises ValueError if the JSON in it is broken."""
        row = self.row
        agent = self.tracker.agent
        # Goose names a subagent's parent a moment after it has made the row.
        agent.parent = row.parent_session_id or None
        self.tracker.interactive = row.session_type not in _UNATTENDED_TYPES
        agent.logs_late = True
        agent.cwd = row.working_dir or None
        self._config = records.decode_model_config(row.model_config_json.encode())
        agent.context_window = self._config.context_limit or None
        if row.session_type == "sub_agent":
            title = records.decode_recipe(row.recipe_json.encode()).title
            agent.role = None if title == _PLACEHOLDER_RECIPE else title
            agent.label = agent.role or f"subagent {row.id}"
        else:
            title = "" if row.name in _PLACEHOLDER_NAMES else row.name
            agent.label = join_label(PurePath(row.working_dir or "").name, title)

    def add_message(self, row: MessageRow) -> None:
        """Take in a message. It raises ValueError if the JSON in it is broken."""
        self.last_message_id = row.id
        # A compaction deletes all messages, and inserts them again under new row ids.
        key = f"{row.message_id or digest(row.content_json)}@{row.created_timestamp}"
        if key in self._seen_messages:
            return
        self._seen_messages.add(key)
        blocks = records.decode_blocks(row.content_json.encode())
        metadata = records.decode_metadata(row.metadata_json.encode())
        if row.role == "assistant":
            self._read_response(key, row.created_timestamp, blocks, metadata)
        else:
            self._read_input(row.created_timestamp, blocks, metadata)

    def events(self) -> list[Event]:
        """Return what has changed in the session, and in the subagents whose end it has told."""
        tracker = self.tracker
        if tracker.agent.state is None:
            # A fork that has only copies so far, or a subagent that is about to get its task.
            begin = tracker.turn_ended if tracker.interactive else tracker.working
            begin(self.row.started)
        # The call that started a subagent is stored after the subagent's end, and never if Goose
        # is killed before that. Meanwhile its tokens are missing.
        tracker.agent.partial = True if len(self.children) > self._delegations else None
        trackers = [tracker, *(child.tracker for child in self._ended_children)]
        self._ended_children = []
        remainder = self._remainder.update(self.ledger.remainder(self.row, self._config))
        return AgentTracker.events_of(trackers) + remainder

    # The assistant's messages

    def _read_response(self, key: str, at: float, blocks: list[Block], metadata: Metadata) -> None:
        requests = {block.id: block.tool_call.value for block in blocks if block.tool_call}
        # Of the messages of one response, only the first has its usage.
        if metadata.usage is not None:
            self._begin_response(metadata.usage, metadata)
        elif not requests and not metadata.user_visible:
            return  # Goose wrote this itself, after a compaction.
        if self._call is not None:
            if metadata.output_token_limit_reached:
                self._call.stop = "length"
            elif requests and self._call.stop == "end":
                self._call.stop = "tool"
            self.tracker.record(self._call)

        for request_id, function in requests.items():
            self._requests[request_id] = (f"{self.row.id}/{key}::{request_id}", function)
        at = max(at, self._tools_ended or 0)
        if requests:
            self.tracker.working(at)
        elif metadata.usage is None and (error := _error_in(blocks)):
            self.tracker.failed(at, error)
        elif metadata.output_token_limit_reached and not self.tracker.interactive:
            self.tracker.failed(at, "max_output_tokens")
        else:
            self.tracker.turn_ended(at)

    def _begin_response(self, usage: MessageUsage, metadata: Metadata) -> None:
        call = self._call = self.ledger.claim(usage)
        self._tools_ended = None
        if call is None or call.ended is None:
            return
        call.stop = "end"
        if metadata.inference is not None:
            call.requested_model = metadata.inference.requested_model
        # The store keeps only the latest settings, and a resume can have changed them.
        cap = self._config.max_tokens
        is_same_model = call.requested_model in (None, self._config.model_name)
        if cap and is_same_model and (usage.output_tokens or 0) <= cap:
            call.cap = cap
        if usage.elapsed_ms is not None:
            # The ledger's time is rounded down, so the call can seem to begin before its prompt.
            earliest = call.ended - usage.elapsed_ms / 1000
            call.started = _clamp(self._prompted_at, earliest, earliest + 1)
            call.ended = call.started + usage.elapsed_ms / 1000
            if usage.time_to_first_token_ms is not None:
                call.first_token = call.started + usage.time_to_first_token_ms / 1000
        self._tools_ended = call.ended
        self.tracker.responded(call)

    # The user's messages

    def _read_input(self, at: float, blocks: list[Block], metadata: Metadata) -> None:
        results = {block.id: block.tool_result for block in blocks if block.tool_result}
        if not results:
            if not metadata.user_visible:
                return  # This is a summary or a note on the context, which starts no call.
            self._call = None
            self._tools_ended = None
        for request_id, result in results.items():
            self._read_result(request_id, at, result)
        self._prompted_at = max(at, self._tools_ended or 0)
        self.tracker.working(self._prompted_at)

    def _read_result(self, request_id: str, at: float, result: ToolResult) -> None:
        """A result's time is when its tool began. All tools of a response end with the last."""
        if request_id not in self._requests:
            return
        tool_id, function = self._requests.pop(request_id)
        started = self._end_stream(at)
        arguments = bytes(function.arguments)
        is_delegation = function.name == "delegate"
        tool = Tool(
            id=tool_id,
            name=function.name,
            started=started,
            digest=digest(arguments),
            waits=True if is_delegation else None,
            polls=True if sleeps(arguments) else None,
        )
        ended = max(started, self._tools_ended or 0)
        output = result.output
        has_failed = result.status != "success" or bool(output.is_error)
        self.tracker.tool_started(tool, arguments)
        self.tracker.tool_ended(tool_id, ended, has_failed, output.content)
        if is_delegation:
            self._delegations += 1
            if not records.decode_delegation(arguments).in_background:
                self._end_child(ended, result, has_failed)

    def _end_stream(self, second: float) -> float:
        """Take the tools' time out of the latest call, and return when its response ended."""
        call = self._call
        if call is None or call.ended is None:
            return second
        if second < int(call.ended):
            call.ended = _clamp(second, call.first_token or call.started or 0, call.ended)
            self.tracker.record(call)
        return call.ended

    def _end_child(self, at: float, result: ToolResult, has_failed: bool) -> None:
        """A subagent that gives up stores nothing, so only its parent's result tells."""
        meta = result.output.meta
        child = self.children.get(meta.subagent_session_id or "") if meta else None
        if child is None or child.tracker.agent.state != "running":
            return
        error = _error_in(records.decode_blocks(result.output.content))
        if error or has_failed:
            child.tracker.failed(at, error)
        else:
            child.tracker.turn_ended(at)
        self._ended_children.append(child)


def _error_in(blocks: list[Block]) -> str | None:
    """Return the status of the error that Goose gives in place of an answer, if it does."""
    for block in blocks:
        if error := _ERROR.match(block.text):
            return error["status"] or "provider_error"
    return None


def _clamp(value: float, lowest: float, highest: float) -> float:
    return min(max(value, lowest), highest)
