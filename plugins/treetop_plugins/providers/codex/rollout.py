"""Reads one Codex thread: its turns, and the calls and tools in each."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

from treetop.api import Agent, Call, State, Tool, digest, epoch, signature_class
from treetop_plugins.providers.codex import records
from treetop_plugins.providers.codex.history import History
from treetop_plugins.providers.codex.records import Counts, Item, Meta, Notice

_TOOL_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_WAITING = ("wait_agent", "request_user_input")
_NOTICES = (
    "task_started",
    "task_complete",
    "turn_aborted",
    "token_count",
    "user_message",
    "item_completed",
)
_HAS_USAGE_RECORDS = (0, 177)


@dataclass(eq=False)
class Turn:
    id: str
    started: float
    ended: float | None = None
    prompt: str | None = None
    """A digest of the user's message."""
    responses: int = 0


@dataclass
class _Response:
    """What has been seen of the response that no usage has been logged for yet."""

    started: float | None
    first_token: float | None = None
    last_item_at: float | None = None
    calls_tools: bool = False
    signature: str | None = None


def lines_of(path: Path, data: bytes) -> Iterator[bytes]:
    """`data` is one line, or the whole of a compressed rollout."""
    if path.suffix != ".zst":
        yield data
        return
    import zstandard

    with zstandard.open(path) as file:
        yield from (line for line in io.BufferedReader(file) if line.strip())


class Rollout:
    def __init__(self, path: Path) -> None:
        # The name ends in the thread's id, which serves if the first line is damaged.
        self.meta = Meta(path.name.partition(".")[0].partition("_")[0][-36:])
        self.turn: Turn | None = None
        self.finished: list[tuple[Turn, Call | Tool]] = []
        """Events for the caller to take."""
        self.started: float | None = None
        self._history: History | None = None
        self._context = records.TurnContext()
        self._window: int | None = None
        self._state: State | None = None
        self._at = 0.0
        self._input_at: float | None = None
        self._response: _Response | None = None
        self._last_call: Call | None = None
        self._open_tools: dict[str, Tool] = {}
        self._totals: tuple[int | None, int | None] | None = None
        self._has_usage_records = False

    def agent(self) -> Agent:
        meta = self.meta
        role = meta.agent_role or meta.spawn.agent_role
        path = meta.agent_path or meta.spawn.agent_path or ""
        name = path.rpartition("/")[2] or meta.agent_nickname or meta.spawn.agent_nickname or role
        chore = meta.subagent if isinstance(meta.subagent, str) else None
        return Agent(
            id=meta.id,
            parent=meta.parent,
            label=name
            or chore
            or ("subagent" if meta.parent else PurePath(meta.cwd or "").name or "root"),
            tags=(role,) if role else None,
            minor=bool(chore) or None,
            state=self._state,
            at=self._at or None,
            started=self.started,
        )

    def flight(self) -> Call | None:
        """The call in flight. Older versions log its end only after its tools have run."""
        response = self._response
        started = response.started if response else self._input_at
        tools_running = self._open_tools and not (response and self._has_usage_records)
        if self._state != "running" or self.turn is None or started is None or tools_running:
            return None
        return self._call(self.turn, response or _Response(started))

    def read(self, data: bytes) -> None:
        line = records.decode_line(data)
        at = epoch(line.timestamp) if line.timestamp else self._at
        if line.type == "session_meta" and self._history is None:
            return self._begin(records.decode_meta(line.payload), at)
        kind = (
            records.decode_kind(line.payload).type
            if line.type in ("event_msg", "response_item")
            else ""
        )
        notice = (
            records.decode_notice(line.payload)
            if line.type == "event_msg" and kind in _NOTICES
            else None
        )
        started_turn = notice.turn_id if notice and kind == "task_started" else None
        is_copy = self._history is not None and self._history.is_copy(line, at, started_turn)
        if line.type == "turn_context":
            self._context = records.decode_context(line.payload)
        if is_copy:
            if notice and notice.info and notice.info.total_token_usage:
                self._totals = _size(notice.info.total_token_usage)
            return None
        self._at = max(self._at, at)
        if notice is not None:
            self._read_notice(notice, at)
        elif line.type == "response_item" and _is_known_item(kind):
            self._read_item(records.decode_item(line.payload), at)
        elif line.type == "token_usage_record":
            self._read_usage(records.decode_usage(line.payload), at)
        return None

    def _begin(self, meta: Meta, at: float) -> None:
        self.meta, self.started, self._history = meta, at, History(meta, at)
        version = tuple(
            int(part) for part in (meta.cli_version or "").split(".")[:2] if part.isdecimal()
        )
        self._has_usage_records = version >= _HAS_USAGE_RECORDS

    def _current_turn(self, at: float) -> Turn:
        if self.turn is None:  # the oldest versions do not log where turns start
            self.turn = Turn(f"{self.meta.id}@{at}", at)
        return self.turn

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
            signature_class=response.signature,
        )

    def _finish(self, ended: float, counts: Counts | None) -> Call:
        """Close the pending response, with its usage if it has any."""
        turn, response = self._current_turn(ended), self._response or _Response(self._input_at)
        call = self._call(turn, response)
        call.usage = counts.usage() if counts else None
        call.ended, call.stop = ended, "tool" if response.calls_tools else "end"
        if self._input_at == response.started:
            self._input_at = (
                ended if counts is None else None
            )  # a response that broke off is asked for again
        turn.responses += 1
        self._response, self._last_call = None, call
        self.finished.append((turn, call))
        return call

    def _read_usage(self, record: records.UsageRecord, at: float) -> None:
        self._has_usage_records = True
        if record.thread_id in (None, self.meta.id):
            call = self._finish(at, record.usage)
            call.requested_model = record.model or call.requested_model
            call.aliases = (record.response_id,) if record.response_id else None

    def _read_notice(self, notice: Notice, at: float) -> None:
        if notice.type == "task_started":
            self.turn, self._state = Turn(notice.turn_id or str(at), at), "running"
            self._input_at, self._response, self._last_call, self._open_tools = at, None, None, {}
            self._window = notice.model_context_window or self._window
        elif notice.type == "user_message":
            turn = self._current_turn(at)
            turn.prompt, self._input_at = turn.prompt or digest(notice.message or ""), at
        elif notice.type == "token_count":
            self._read_token_count(notice.info, at)
        elif notice.type == "item_completed":
            if (
                notice.item
                and notice.item.type in ("Reasoning", "AgentMessage")
                and notice.started_at_ms
            ):
                response = self._response = self._response or _Response(self._input_at)
                response.first_token = response.first_token or notice.started_at_ms / 1000
        else:
            self._end_turn(notice, at)

    def _read_token_count(self, info: records.TokenInfo | None, at: float) -> None:
        if info is None or info.total_token_usage is None:
            return
        self._window = info.model_context_window or self._window
        before, self._totals = self._totals, _size(info.total_token_usage)
        ended = (self._response and self._response.last_item_at) or at
        if self._totals != before and not self._has_usage_records:
            if info.last_token_usage is not None and any(_size(info.last_token_usage)):
                self._finish(ended, info.last_token_usage)
        elif (
            self._totals == before and self._response is not None and not self._response.calls_tools
        ):
            # Newer versions log a response that hits the cap, so for them this is a dropped stream.
            self._finish(at, None).stop = "error" if self._has_usage_records else "lost"

    def _end_turn(self, notice: Notice, at: float) -> None:
        turn, last = self._current_turn(at), self._last_call
        at_cap = notice.error is not None and notice.error.message.endswith("max_output_tokens")
        if (
            at_cap
            and last is not None
            and last.usage
            and self._response is None
            and self._has_usage_records
        ):
            last.stop = "length"
            self.finished.append((turn, last))
        elif notice.type == "turn_aborted" and last is not None and last.stop == "lost":
            last.stop = "cancelled"
            self.finished.append((turn, last))
        elif notice.error is not None and (last is None or last.usage or not at_cap):
            self._finish(at, None).stop = "lost" if at_cap else "error"
        is_interactive = self.meta.parent is None and self.meta.source != "exec"
        if notice.error is not None or (notice.type == "turn_aborted" and not is_interactive):
            self._state = "failed"
        else:
            self._state = "waiting" if is_interactive else "done"
        turn.ended, self._input_at, self._response = at, None, None

    def _read_item(self, item: Item, at: float) -> None:
        if item.type.endswith("_output"):
            if (tool := self._open_tools.pop(item.call_id or "", None)) is not None:
                tool.ended = at
                self.finished.append((self._current_turn(at), tool))
            self._input_at = at
            return
        if item.type == "agent_message" or (item.type == "message" and item.role != "assistant"):
            self._input_at = at
            return
        response = self._response = self._response or _Response(self._input_at)
        response.last_item_at = at
        if item.type == "reasoning" and (
            signature := bytes(item.encrypted_content)[:12]
        ).startswith(b'"'):
            response.signature = signature_class(
                "encrypted_content", signature.strip(b'"').decode(errors="replace")
            )
        elif item.type in _TOOL_CALLS and item.call_id:
            response.calls_tools = True
            tool = self._open_tools[item.call_id] = Tool(
                id=f"{self.meta.id}::{item.call_id}",
                agent=self.meta.id,
                name=item.name or "shell",
                started=at,
                digest=digest(bytes(item.arguments) or bytes(item.input)),
                waits=item.name in _WAITING or None,
            )
            self.finished.append((self._current_turn(at), tool))


def _is_known_item(kind: str) -> bool:
    return kind in ("message", "agent_message", "reasoning", *_TOOL_CALLS) or kind.endswith(
        "_call_output"
    )


def _size(counts: Counts) -> tuple[int | None, int | None]:
    return counts.input_tokens, counts.output_tokens
