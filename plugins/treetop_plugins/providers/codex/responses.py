"""Puts a Codex thread's responses together from their items and their usage.

No line marks a request, so a call starts at the last input before it. Its items are logged as
they finish, and its usage ends it. Newer versions log that at once, in a `token_usage_record`.
Older ones have only `token_count`, which waits until the response's tools have run.
"""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec import UNSET, structs

from treetop.api import Call, Stop, Usage, signature_class
from treetop.api.usage import is_unique_id, priced_tier
from treetop_plugins.providers.codex.records import (
    Counts,
    Error,
    Item,
    Settings,
    TokenInfo,
    UsageRecord,
)
from treetop_plugins.providers.codex.running_total import Growth, RunningTotal

# The lines that an interruption writes all come within this time.
_INTERRUPTION_S = 1.0


@dataclass(eq=False)
class Turn:
    """The work that one prompt or task sets off."""

    id: str
    started: float
    ended: float | None = None
    responses: int = 0


@dataclass(eq=False)
class _Response:
    """What has been seen of a response whose usage has not been logged yet."""

    turn: Turn
    call: Call
    last_item_at: float | None = None
    calls_tools: bool = False
    searches: int | None = None


class Responses:
    """Owns the response that is being logged, and the settings that its request had.

    It belongs to one `Rollout`, and passes it each ended or revised call through `report`.

    Attributes:
        thread_id: The id of the thread that makes the calls.
        has_usage_records: Whether this version of Codex writes `token_usage_record`.
        window: The size of the model's context window.
        input_at: The time of the latest input that has no response yet.
        total: The running total of the `token_count` events.
    """

    def __init__(self, thread_id: str, report: Callable[[Call], None]) -> None:
        self.thread_id = thread_id
        self.has_usage_records = False
        self.window: int | None = None
        self.input_at: float | None = None
        self.total = RunningTotal()
        self._report = report
        self._model: str | None = None
        self._effort: str | None = None
        self._tier: str | None = None
        self._pending: _Response | None = None
        self._last: _Response | None = None
        # These ended without usage since the last total, which may yet turn out to include them.
        self._uncounted: list[_Response] = []

    def in_flight(self, turn: Turn, *, has_open_tools: bool) -> Call | None:
        """Return the call in flight, under the id that it will have when it ends."""
        # Only newer versions show that a response goes on after it has called a tool.
        is_streaming = self._pending is not None and self.has_usage_records
        if has_open_tools and not is_streaming:
            return None
        call = self._pending.call if self._pending else self._new_call(turn)
        return structs.replace(call) if call.started is not None else None

    # Settings

    def read_context(self, context: Settings) -> None:
        """Take the settings of a `turn_context`."""
        self._model = context.model
        self._effort = context.effort
        self.read_tier(context)

    def read_tier(self, settings: Settings) -> None:
        """Take the service tier of the next requests. Settings that name none leave it as it is."""
        if settings.service_tier is not UNSET:
            self._tier = priced_tier(settings.service_tier)

    # Items

    def note_first_token(self, turn: Turn, at: float) -> None:
        """An item of the response began at this time."""
        call = self._pending_response(turn).call
        call.first_token = call.first_token or at

    def read_item(self, turn: Turn, item: Item, at: float) -> None:
        """Take an item that the model wrote."""
        response = self._pending_response(turn)
        response.last_item_at = at
        if item.type == "reasoning":
            start = bytes(item.encrypted_content)[:12]
            if start.startswith(b'"'):
                signature = start.strip(b'"').decode(errors="replace")
                response.call.signature_class = signature_class("encrypted_content", signature)
        elif item.is_billed_search:
            response.searches = (response.searches or 0) + 1
        elif item.is_tool_call:
            response.calls_tools = True

    # Usage

    def read_usage_record(self, turn: Turn, record: UsageRecord, at: float) -> None:
        """End the response with the usage that newer versions log for it."""
        self.has_usage_records = True
        if record.thread_id not in (None, self.thread_id):
            return
        call = self._pending_response(turn).call
        call.requested_model = record.model or call.requested_model
        if record.response_id and is_unique_id(record.response_id):
            call.aliases = (record.response_id,)
        if record.service_tier is not None:
            call.service_tier = priced_tier(record.service_tier)
        self._count(self._end(turn, at), record.usage)

    def read_token_count(self, turn: Turn, info: TokenInfo, at: float) -> None:
        """A `token_count` is repeated at times. It is a new call only if the total has changed."""
        total = info.total_token_usage
        if total is None:
            return
        self.window = info.model_context_window or self.window
        if self.total.is_repeat(total):
            self._read_repeated_total(turn, at)
            return
        growth = self.total.advance(total, info.last_token_usage, expects_gap=bool(self._uncounted))
        if not self.has_usage_records:
            self._read_growth(turn, growth, at)
        self._uncounted.clear()

    def _read_repeated_total(self, turn: Turn, at: float) -> None:
        if self._pending is None or self._pending.calls_tools:
            return
        # Newer versions log the usage of a response that hits the cap, so theirs was dropped.
        self._drop(turn, at, "error" if self.has_usage_records else "lost")

    def _read_growth(self, turn: Turn, growth: Growth, at: float) -> None:
        has_latest = not growth.latest.is_empty
        if has_latest and self._pending is None and self._has_interrupted_tool_call():
            # The count that the interruption held back is written as the next request begins.
            self._count(self._uncounted.pop(), growth.latest)
        elif has_latest:
            ended = self._pending_response(turn).last_item_at or at
            self._count(self._end(turn, ended), growth.latest)
        if growth.earlier is not None:
            self._count_gap(turn, growth.earlier, at)

    def _has_interrupted_tool_call(self) -> bool:
        return bool(self._uncounted) and self._uncounted[-1].calls_tools

    def _count_gap(self, turn: Turn, gap: Counts, at: float) -> None:
        """Count the tokens that only the running total shows."""
        # A response that broke off got no usage from the server, so no total includes it.
        complete = [response for response in self._uncounted if response.calls_tools]
        if len(complete) == 1:
            self._count(complete[0], gap)
            return
        call = self._new_call(turn)
        call.id += f"/gap@{at}"
        call.started = None
        call.ended = at
        call.usage = gap.usage()
        call.responses = None
        self._report(call)

    # The ends of turns

    def start_turn(self, at: float) -> None:
        """A turn begins. A response that is still pending was cut short by a kill."""
        if self._pending is not None:
            self._drop(self._pending.turn, self._pending.last_item_at or at, "cancelled")
        self.input_at = at
        self._last = None

    def end_turn(self) -> None:
        """The turn is over, and nothing is in flight."""
        self.input_at = None
        self._pending = None

    def interrupt(self, turn: Turn, at: float, *, has_open_tools: bool) -> None:
        """Account for the response that an interruption cut short, if there was one."""
        waited_s = 0.0 if self.input_at is None else at - self.input_at
        was_awaited = waited_s > _INTERRUPTION_S and not has_open_tools
        if self._pending is not None or was_awaited:
            self._drop(turn, at, "cancelled")
        elif self._last is not None and self._last in self._uncounted:
            self._last.call.stop = "cancelled"
            self._last.call.usage = Usage()
            self._report(self._last.call)

    def fail(self, turn: Turn, error: Error, at: float) -> None:
        """Account for the response that made the turn fail."""
        reason = error.incomplete_reason
        is_at_cap = reason == "max_output_tokens"
        last = self._last if self._pending is None else None
        if is_at_cap and last is not None and last in self._uncounted:
            return  # The response at the cap has been noted already, from its `token_count`.
        if reason and last is not None and self.has_usage_records and self.input_at is None:
            if is_at_cap:
                last.call.stop = "length"
            else:
                last.call.failure = reason
            self._report(last.call)
        elif is_at_cap:
            self._drop(turn, at, "lost")
        else:
            self._drop(turn, at, "error", error.cause)

    # Calls

    def _pending_response(self, turn: Turn) -> _Response:
        if self._pending is None:
            self._pending = _Response(turn, self._new_call(turn))
        return self._pending

    def _new_call(self, turn: Turn) -> Call:
        return Call(
            id=f"{self.thread_id}/{turn.id}/{turn.responses}",
            agent=self.thread_id,
            requested_model=self._model,
            effort=self._effort,
            service_tier=self._tier,
            window=self.window or None,
            started=self.input_at,
        )

    def _end(self, turn: Turn, ended: float) -> _Response:
        """Close the pending response, and return it."""
        response = self._pending_response(turn)
        response.call.ended = ended
        response.call.window = self.window or None
        if self.input_at == response.call.started:
            self.input_at = None  # No input has come since.
        response.turn.responses += 1
        self._pending = None
        self._last = response
        return response

    def _count(self, response: _Response, counts: Counts) -> None:
        response.call.usage = counts.usage(response.searches)
        response.call.stop = "tool" if response.calls_tools else "end"
        self._report(response.call)

    def _drop(self, turn: Turn, at: float, stop: Stop, error: str | None = None) -> None:
        """End the pending response without usage."""
        was_refused = stop == "error" and self._pending is None
        response = self._end(turn, at)
        call = response.call
        call.stop = stop
        call.error = error
        if response.calls_tools:
            call.ended = response.last_item_at
        if stop != "lost" and not was_refused:
            call.usage = Usage()  # It spent tokens, but no one knows how many.
        if self.input_at is None:
            self.input_at = at  # A response that broke off is asked for again.
        self._uncounted.append(response)
        self._report(call)
