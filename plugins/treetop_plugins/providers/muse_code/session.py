"""Turns the run, task and approval events of one Muse log into calls, tools and a state."""

from collections.abc import Iterator

from treetop.api import Call, State, Stop, Tool, digest, signature_class
from treetop_plugins.providers.muse_code.records import CatalogueRow, Event, Payload, Reviewer

EVENTS = {
    "run": (
        "started",
        "terminal",
        "model_completed",
        "reasoning_committed",
        "assistant_tool_calls_committed",
        "tool_result_batch_committed",
    ),
    "task": ("status", "completed", "failed", "cancelled", "timed_out"),
    "approval": ("requested", "decision_applied", "automated_review_completed"),
}
_CUT_OFF = ("length", "max_tokens", "max_output_tokens", "incomplete")
_STOPS: dict[str | None, Stop] = {
    "tool_calls": "tool",
    "stop": "end",
    **dict.fromkeys(_CUT_OFF, "length"),
}


class Session:
    def __init__(
        self, session_id: str, parent: str | None, limits: dict[str, CatalogueRow]
    ) -> None:
        self.id, self.parent, self._limits = session_id, parent, limits
        self.title: str | None = None
        self.state: State | None = None
        self.started: float | None = None
        self.at: float | None = None
        self.forked_at: float | None = None
        self.is_reminder = False
        self.has_calls = False
        self.models: dict[str | None, str] = {}
        """The model asked for in each run; under None, the session's."""
        self.flights: dict[str, Call] = {}
        self.landed: Call | None = None
        """The flight that the last call ended."""
        self._streaming: str | None = None
        self._response_id: str | None = None
        self._signature: str | None = None
        self._open_tools: dict[str, Tool] = {}

    def read(
        self, kind: str, payload: Payload, event: Event, record_id: str, at: float
    ) -> Iterator[Call | Tool]:
        if kind == "task":
            self._read_task(payload, event, at)
        elif event.kind == "model_completed":
            yield self._finish_call(payload, event, record_id, at)
        elif event.kind == "automated_review_completed":
            yield self._review(event, record_id, at)
        elif event.kind == "assistant_tool_calls_committed":
            yield from self._begin_tools(event, at)
        elif event.kind == "tool_result_batch_committed":
            for tool in filter(
                None, (self._open_tools.pop(each.tool_call_id, None) for each in event.results)
            ):
                yield Tool(id=tool.id, ended=at)
        elif event.kind == "reasoning_committed":
            self._signature = signature_class("encrypted_content", event.encrypted_content or "")
        elif event.kind == "terminal":
            self.flights.clear()
            self.state = (
                "failed" if event.terminal == "failed" else "done" if self.parent else "waiting"
            )
        elif event.presentation_phase == "human_pending":
            self.state = "waiting"
        elif event.kind == "started" or (
            event.kind == "decision_applied" and self.state == "waiting"
        ):
            self.state = "running"

    def _call(self, name: str, run_id: str | None, served: str | None = None) -> Call:
        asked = self.models.get(run_id) or self.models.get(None)
        limits = self._limits.get(served or asked or "", CatalogueRow())
        return Call(
            id=name,
            agent=self.id,
            model=served,
            requested_model=asked,
            default_cap=limits.output_limit or None,
            window=limits.context_limit or None,
        )

    def _read_task(self, payload: Payload, event: Event, at: float) -> None:
        task, phase = event.task_id or "", event.details.phase if event.details else ""
        if event.kind != "status":
            self.flights.pop(task, None)
        elif phase == "opening_stream":
            earlier = self.flights.get(task)
            flight = self.flights[task] = self._call(f"{self.id}/{task}", payload.run_id)
            flight.started, flight.retries = at, (earlier.retries or 0) + 1 if earlier else None
            self._streaming = task
        elif phase == "stream_succeeded" and event.details:
            self._streaming = task
            producers = (
                facet.detail
                for facet in event.details.facets
                if facet.kind == "producer" and facet.detail
            )
            self._response_id = next((producer.response_id for producer in producers), None)

    def _finish_call(self, payload: Payload, event: Event, record_id: str, at: float) -> Call:
        # Siblings can share record ids, and a copied record keeps its run's and its own.
        name = f"{payload.run_id or self.id}/{payload.source_run_record_id or record_id}"
        call = self._call(
            name, payload.run_id, event.model if isinstance(event.model, str) else None
        )
        call.usage, call.stop = (
            event.usage.usage() if event.usage else None,
            _STOPS.get(event.finish_reason),
        )
        call.started, call.ended = (
            None if event.duration_ms is None else at - event.duration_ms / 1000,
            at,
        )
        self.landed = self.flights.pop(self._streaming or "", None)
        call.retries, call.signature_class = (
            self.landed.retries if self.landed else None,
            self._signature,
        )
        call.aliases = (self._response_id,) if self._response_id else None
        self._response_id = self._signature = None
        self.has_calls = True
        return call

    def _review(self, event: Event, record_id: str, at: float) -> Call:
        reviewer = event.model if isinstance(event.model, Reviewer) else Reviewer(event.model)
        started = None if event.duration_ms is None else at - event.duration_ms / 1000
        return Call(
            id=f"review/{event.review_id or record_id}",
            agent=self.id,
            model=reviewer.model_id,
            effort=reviewer.reasoning_effort,
            started=started,
            first_token=started + event.ttft_ms / 1000 if started and event.ttft_ms else None,
            ended=at,
            usage=event.usage.usage() if event.usage else None,
        )

    def _begin_tools(self, event: Event, at: float) -> Iterator[Tool]:
        for each in event.tool_calls:
            self.is_reminder |= each.name == "submit_reminder_decision"
            tool = self._open_tools[each.call_id] = Tool(
                id=f"{self.id}::{each.call_id}",
                agent=self.id,
                name=each.name,
                started=at,
                digest=digest(bytes(each.args)),
                waits="wait" in (each.name or "") or None,
            )
            yield tool
