"""Makes the events for one model call: its request, and the response to it."""

import logging
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from msgspec import structs

from treetop.api import Call, Event, Stop, Tool, Usage
from treetop.api.usage import priced_tier
from treetop_plugins.capture.faults import log_fault
from treetop_plugins.capture.recording.framing import Framer
from treetop_plugins.capture.recording.output_counter import OutputCounter, UsageReading
from treetop_plugins.capture.recording.protocols.base import CallParser
from treetop_plugins.capture.recording.sightings import Sightings
from treetop_plugins.capture.response_ids import ResponseIds

logger = logging.getLogger(__name__)

SERVED_MODEL_HEADERS = ("x-orca-fallback-model", "x-orca-resolved-model", "openai-model")
_FAILED_STOPS = ("error", "cancelled")
_MAX_CHOICES = 1000
_MAX_TOOL_ID_LENGTH = 200
# These are published only when they change. Most lines of a long stream then hold little more
# than a count and a time.
_STEADY_FIELDS = (
    "aliases",
    "model",
    "requested_model",
    "effort",
    "first_token",
    "cap",
    "signature_class",
)


class Outcome(NamedTuple):
    """How a call ended, its last events, and the tool calls that its response asked for."""

    stop: Stop
    cause: str | None
    """Why the call was no success: its error, or the vendor's reason for a failure."""
    events: list[Event]
    tools: list[Tool]


class Exchange:
    """Owns the state of one call in flight. It is used only under the recorder's lock."""

    def __init__(
        self,
        parser: CallParser,
        *,
        call_id: str,
        agent_id: str,
        started: float,
        retries: int,
        counter: OutputCounter,
        response_ids: ResponseIds,
        sightings: Sightings | None,
    ) -> None:
        self.parser = parser
        self.id = call_id
        self.agent_id = agent_id
        self._started = started
        self._retries = retries
        self._response_ids = response_ids
        self._sightings = sightings
        self._counter = counter
        self._framer = Framer()
        self._served_model: str | None = None
        self._http_error: str | None = None
        self._was_accepted = False
        self._first_token_at: float | None = None
        self._grew_at: float | None = None
        self._published: Call | None = None

    def begin_response(self, status: int, headers: Mapping[str, str]) -> None:
        """Take in the response's status and headers."""
        self._framer = Framer(headers.get("content-encoding", ""))
        self._served_model = _served_model(headers)
        self._http_error = None if is_success(status) else str(status)
        self._was_accepted = self._http_error is None

    def feed(self, chunk: bytes, now: float) -> None:
        """Take in a chunk of the response. Raises ValueError if no more of it can be followed."""
        size_before = self._output_size()
        _parse(self._framer.feed(chunk), self.parser.read_response)
        if self._output_size() != size_before:
            self._grew_at = now
            if self._first_token_at is None:
                self._first_token_at = now

    def end_response(self) -> None:
        """Take in the rest of the response, once its connection has ended."""
        _parse(self._framer.finish(), self.parser.read_response)

    def polled(self, documents: Iterable[bytes], now: float) -> None:
        """Take in the answer to a later request for this response, which runs in the background."""
        _parse(documents, self.parser.read_poll)
        # The vendor has just said that it is at work, so the wait so far is no silence.
        self._grew_at = now

    @property
    def last_heard_at(self) -> float:
        """When the output last grew or the vendor last answered a poll, or else the start."""
        return self._grew_at or self._started

    def so_far(self) -> Call:
        """Return the call as it stands in flight."""
        return self._call(self._counter.so_far(self._first_token_delay_s))

    def progress(self) -> list[Event]:
        """Return an event for the call so far, or none if nothing has changed since the last."""
        call = self.so_far()
        call.at = self._grew_at
        previous = self._published
        if call == previous:
            return []
        self._published = call
        if previous is None:
            return [call]
        return [_without_unchanged_fields(call, previous)]

    def finish(self, now: float, *, cancelled: bool, error: str | None) -> Outcome:
        """End the call. `error` names a failure that the response itself cannot show."""
        stop = self._stop(cancelled, error)
        reading = self._final_reading(stop)
        call = self._call(reading)
        call.ended = now
        call.stop = stop
        call.error = self._http_error or self.parser.error or error
        call.failure = self.parser.failure
        call.retries = self._retries or None
        call.cost_usd = self.parser.cost_usd
        call.aliases = call.aliases or self._other_recorders_id(call, now)
        # What belongs to a call is named after the id that its other sources know too.
        shared_id = call.aliases[0] if call.aliases else self.id

        events: list[Event] = []
        if _has_output(self._published) and not _has_output(call):
            # An upsert cannot clear a field, so an estimate that no count replaces is withdrawn.
            events.append(Call(id=self.id, withdrawn=True))
        call.context_tokens = self.parser.context_tokens
        events.append(call)
        events += self._side_calls(call, shared_id)
        tools = [] if stop in _FAILED_STOPS or call.failure else self._tools(shared_id, now)
        cause = call.error if stop == "error" else call.failure
        return Outcome(stop, cause, events, tools)

    def _other_recorders_id(self, call: Call, now: float) -> tuple[str] | None:
        """Return the value for `Call.aliases`, if another recorder has seen this call end."""
        if self._sightings is None:
            return None
        # A call that broke off can look different on the two sides of a proxy.
        outcome = None if call.stop in _FAILED_STOPS else (self.parser.response_id, call.usage)
        checksum = f"{self.parser.request.checksum:08x}{zlib.crc32(repr(outcome).encode()):08x}"
        shared_id = self._sightings.shared_id(checksum, self.id, self._started, now)
        return None if shared_id == self.id else (shared_id,)

    def _final_reading(self, stop: Stop) -> UsageReading:
        reading = self._counter.final(
            self._first_token_delay_s,
            was_streamed=self._framer.is_stream or self.parser.request.background,
            was_broken_off=stop in _FAILED_STOPS or self.parser.is_pending,
        )
        usage = reading.usage
        if stop not in _FAILED_STOPS:
            if usage is not None and reading.basis is None:
                self._counter.learn(usage)
            return reading
        has_counts = usage is not None and bool(usage.input or usage.output)
        was_refused = self._http_error or (stop == "error" and not self._was_accepted)
        if has_counts or was_refused:
            return reading
        # The model may have been at work, so what it spent is unknown. Zeros are placeholders.
        return UsageReading(Usage())

    @property
    def _first_token_delay_s(self) -> float:
        if self._first_token_at is None:
            return 0.0
        return self._first_token_at - self._started

    def _output_size(self) -> tuple[float, int, int]:
        """Return each measure of the output. A change in any means that the model is writing."""
        return self.parser.text.weight, self.parser.hinted_tokens, self.parser.counted_output

    def _stop(self, cancelled: bool, error: str | None) -> Stop:
        vendor_stop = self.parser.stop
        if vendor_stop == "length":
            return "length"
        if vendor_stop == "error" or self._http_error or self.parser.error:
            return "error"
        # A client may hang up as soon as it has the stop reason, so only an earlier break counts.
        if vendor_stop is None and error:
            return "error"
        if vendor_stop == "cancelled" or (vendor_stop is None and cancelled):
            return "cancelled"
        return "tool" if self.parser.tools and not self.parser.failure else "end"

    def _call(self, reading: UsageReading) -> Call:
        parser = self.parser
        request = parser.request
        call = Call(
            id=self.id,
            origin="wire",
            agent=self.agent_id,
            aliases=self._response_ids.aliases(parser.response_id, self.id),
            model=self._served_model or parser.model,
            requested_model=request.model,
            effort=request.effort,
            service_tier=priced_tier(parser.service_tier),
            region=parser.region,
            started=self._started,
            first_token=self._first_token_at,
            usage=reading.usage,
            basis=reading.basis,
            cap=request.cap,
            signature_class=parser.signature_class,
        )
        if 1 < request.choices < _MAX_CHOICES:
            call.responses = request.choices
        return call

    def _side_calls(self, call: Call, shared_id: str) -> list[Call]:
        return [
            Call(
                id=f"{shared_id}/{side_call.position}",
                origin="wire",
                agent=self.agent_id,
                model=side_call.model or call.model,
                service_tier=call.service_tier,
                region=call.region,
                ended=call.ended,
                stop="end",
                usage=side_call.usage,
                context_tokens=0,
            )
            for side_call in self.parser.side_calls
        ]

    def _tools(self, shared_id: str, now: float) -> list[Tool]:
        tools = []
        for position, tool_call in enumerate(self.parser.tools.values()):
            vendor_id = (tool_call.id or "")[:_MAX_TOOL_ID_LENGTH]
            tool = Tool(
                id=f"{shared_id}/{position}::{vendor_id}",
                origin="wire",
                agent=self.agent_id,
                name=tool_call.name,
                started=now,
                digest=tool_call.digest,
            )
            tools.append(tool)
        return tools


def is_success(status: int) -> bool:
    """Say whether an HTTP status means that the request was accepted."""
    return 200 <= status < 300


def _parse(documents: Iterable[bytes], read: Callable[[bytes], None]) -> None:
    for document in documents:
        try:
            read(document)
        except (ValueError, RecursionError) as error:
            # The usage may still come in another document.
            log_fault(logger, "A part of a response was skipped.", error)


def _served_model(headers: Mapping[str, str]) -> str | None:
    for name in SERVED_MODEL_HEADERS:
        if model := headers.get(name):
            return model
    return None


def _has_output(call: Call | None) -> bool:
    return call is not None and call.usage is not None and call.usage.output is not None


def _without_unchanged_fields(call: Call, previous: Call) -> Call:
    unchanged = [name for name in _STEADY_FIELDS if getattr(call, name) == getattr(previous, name)]
    return structs.replace(call, **dict.fromkeys(unchanged))
