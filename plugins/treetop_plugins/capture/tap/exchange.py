"""One model call on the wire, as events."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from msgspec import UNSET, structs

from treetop.api import Basis, Call, Event, Stop, Tool, Usage
from treetop_plugins.capture.response_ids import ResponseIds
from treetop_plugins.capture.tap.estimate import Scales
from treetop_plugins.capture.tap.framing import Framing
from treetop_plugins.capture.tap.protocols.reply import Reply

_SERVED_MODEL_HEADERS = ("x-orca-fallback-model", "x-orca-resolved-model", "openai-model")
_NO_CAP = 10**9
_PRICED_TIERS = ("priority", "flex", "fast")
# A model that takes longer than this over its first token has been thinking out of sight.
_PROMPT_START_S = 5.0
# In less text than this, an estimate says too little to stand for a count that never came.
_LEAST_LASTING_ESTIMATE = 200
# Each tool call costs up to 45 tokens besides its arguments, which would skew what is learned.
_TOKENS_TO_LEARN, _MORE_PER_TOOL = 20, 400


class Exchange:
    def __init__(
        self,
        call_id: str,
        agent: str,
        reply: Reply,
        started: float,
        scales: Scales,
        ids: ResponseIds,
    ) -> None:
        self.id, self.agent, self.reply, self.started = call_id, agent, reply, started
        self.retries = 0
        self._scales, self._ids = scales, ids
        self._framing = Framing()
        self._served: str | None = None
        self._http_error: str | None = None
        self._first_token: float | None = None
        self._grew_at: float | None = None
        self._size: tuple[float, int, int] = (0, 0, 0)
        self._published: Call | None = None

    def begin_response(self, status: int, headers: Mapping[str, str]) -> None:
        self._framing = Framing(headers.get("content-encoding", ""))
        self._served = next(filter(None, map(headers.get, _SERVED_MODEL_HEADERS)), None)
        self._http_error = None if 200 <= status < 300 else str(status)

    def feed(self, chunk: bytes, now: float) -> None:
        """Raises ValueError for a body that cannot be followed any further."""
        self._read(self._framing.feed(chunk))
        reply = self.reply
        size = reply.text.weight, reply.hinted_tokens, (reply.usage and reply.usage.output) or 0
        if size != self._size:
            self._size, self._grew_at, self._first_token = size, now, self._first_token or now

    def progress(self) -> Iterator[Event]:
        """The call so far, if that is news."""
        call = self._call(*self._usage_so_far())
        call.at = self._grew_at
        if call != self._published:
            before, self._published = self._published, call
            yield call if before is None else _without_repeats(call, before)

    def finish(self, now: float, *, cancelled: bool, error: str | None) -> tuple[Stop, list[Event]]:
        self._read(self._framing.finish())
        reply, error = self.reply, self._http_error or self.reply.error or error
        stop = self._stop(cancelled, error)
        call = self._call(*self._final_usage(stop))
        call.ended, call.stop, call.error, call.cost_usd = now, stop, error, reply.cost_usd
        # An upsert cannot clear an estimate that no count replaces.
        events: list[Event] = (
            [Call(id=self.id, withdrawn=True), call] if self._estimate_outlives(call) else [call]
        )
        for index, (model, usage) in reply.side_calls.items():
            name, model = f"{(call.aliases or [self.id])[0]}/{index}", model or call.model
            events.append(
                Call(
                    id=name,
                    origin="wire",
                    agent=self.agent,
                    model=model,
                    ended=now,
                    stop="end",
                    usage=usage,
                )
            )
        for index, tool in enumerate(
            reply.tools.values() if stop not in ("error", "cancelled") else ()
        ):
            name, digest = f"{self.id}/{index}::{(tool.id or '')[:200]}", f"{tool.checksum:08x}"
            events.append(
                Tool(
                    id=name,
                    origin="wire",
                    agent=self.agent,
                    name=tool.name,
                    started=now,
                    digest=digest,
                )
            )
        if call.basis is None and call.usage is not None:
            self._learn(call.usage)
        return stop, events

    @property
    def _model(self) -> str:
        """By the name asked for, which is known before the first chunk."""
        return self.reply.asked.model or self.reply.model or ""

    @property
    def _cap(self) -> int | None:
        """Some hosts take -1 for none."""
        cap = self.reply.asked.cap
        return cap if cap and 0 < cap < _NO_CAP else None

    def _read(self, documents: Iterable[bytes]) -> None:
        for document in documents:
            with suppress(ValueError, RecursionError):  # the usage may still come in another
                self.reply.read(document)

    def _stop(self, cancelled: bool, error: str | None) -> Stop:
        """A client may hang up as soon as it has the stop reason."""
        stop = self.reply.stop
        if stop == "length":
            return stop
        if stop == "error" or self._http_error or self.reply.error or (error and stop is None):
            return "error"
        return "cancelled" if cancelled and stop is None else "tool" if self.reply.tools else "end"

    def _call(self, usage: Usage | None, basis: Basis | None) -> Call:
        reply, asked = self.reply, self.reply.asked
        return Call(
            id=self.id,
            origin="wire",
            agent=self.agent,
            aliases=self._ids.aliases(reply.id, self.id),
            model=self._served or reply.model,
            requested_model=asked.model,
            effort=asked.effort,
            service_tier=reply.service_tier if reply.service_tier in _PRICED_TIERS else None,
            started=self.started,
            first_token=self._first_token,
            usage=usage,
            basis=basis,
            responses=asked.choices if 1 < asked.choices < 1000 else UNSET,
            cap=self._cap,
            retries=self.retries or None,
            signature_class=reply.signature_class,
        )

    def _usage_so_far(self) -> tuple[Usage | None, Basis | None]:
        reply = self.reply
        counted = (reply.usage and reply.usage.output) or 0
        uncounted = (reply.text.weight - reply.weight_when_counted) * self._scales.of(
            self._model, reply.text
        )
        uncounted += 0 if counted else reply.hinted_tokens
        if not uncounted:
            return reply.usage, None
        most = (self._cap or _NO_CAP) * max(1, reply.asked.choices)
        output = max(
            counted,
            min(most, counted + round(uncounted)),
            (reply.usage and reply.usage.reasoning) or 0,
        )
        waited = (self._first_token or 0) - self.started > _PROMPT_START_S
        hidden = (reply.hides_reasoning or waited) and not (
            counted or reply.hinted_tokens or reply.shows_reasoning
        )
        return structs.replace(
            reply.usage or Usage(), output=output
        ), "lower_bound" if hidden else "estimated"

    def _final_usage(self, stop: Stop) -> tuple[Usage | None, Basis | None]:
        reported, (usage, basis) = self.reply.usage, self._usage_so_far()
        if reported is not None and reported.output is not None:
            if self.reply.stop is not None or not self._framing.is_stream:
                return reported, None
            return usage, "estimated" if basis else "lower_bound" if stop in (
                "error",
                "cancelled",
            ) else None
        if usage is not None and (usage.output or 0) >= _LEAST_LASTING_ESTIMATE:
            return usage, "estimated"
        return reported, None

    def _estimate_outlives(self, final: Call) -> bool:
        shown = self._published.usage if self._published else None
        return (
            shown is not None
            and shown.output is not None
            and (final.usage is None or final.usage.output is None)
        )

    def _learn(self, usage: Usage) -> None:
        reply = self.reply
        unclear = (
            reply.has_summary
            or usage.searches
            or (reply.hides_reasoning and usage.reasoning is None)
        )
        visible = (usage.output or 0) - (0 if reply.shows_reasoning else usage.reasoning or 0)
        if not unclear and visible >= _TOKENS_TO_LEARN + _MORE_PER_TOOL * len(reply.tools):
            self._scales.learn(self._model, reply.text, visible)


def _without_repeats(call: Call, before: Call) -> Call:
    """Most of a long stream's lines then hold only its count and its time."""
    steady = (
        "aliases",
        "model",
        "requested_model",
        "effort",
        "first_token",
        "cap",
        "signature_class",
    )
    return structs.replace(
        call, **{name: None for name in steady if getattr(call, name) == getattr(before, name)}
    )
