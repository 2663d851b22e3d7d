"""Reads one Muse Code log into its agent's calls, tools and state.

Muse calls a turn a run. Each model call within it is a task, and is logged in this order: the
task's status `opening_stream`, the run's `reasoning_committed`, the task's status
`stream_succeeded`, the run's `model_completed`, and the task's `completed`. The run's
`assistant_tool_calls_committed` follows if the response calls tools.
"""

from pathlib import Path, PurePath

from msgspec import structs

from treetop.api import AgentTracker, Call, Stop, Tool, Usage, digest, signature_class
from treetop.api.usage import chat_failure, chat_stop, is_unique_id
from treetop_plugins.providers.muse_code import records
from treetop_plugins.providers.muse_code.catalogue import Catalogue
from treetop_plugins.providers.muse_code.children import CONTROL_TYPES, LINK_EVENTS, Children
from treetop_plugins.providers.muse_code.records import (
    Details,
    Envelope,
    Event,
    Payload,
    Record,
    Reviewer,
)
from treetop_plugins.providers.shell import sleeps

_SETTING_TYPES = ("runtime.session.metadata", "run.model.configured", "session.name.changed")
# Usage is repeated in other events, such as `goal_usage_attribution`, which must not be counted.
_KNOWN_EVENTS = {
    "run": (
        "started",
        "reasoning_committed",
        "model_completed",
        "assistant_tool_calls_committed",
        "tool_result_batch_committed",
        "context_compaction_installed",
        "terminal",
    ),
    "task": ("status", "completed", "failed", "cancelled", "timed_out"),
    "approval": ("requested", "decision_applied", "automated_review_completed"),
}
# No capture shows Muse's word for a response that is cut off. It may be one of the Responses API's.
_CUT_OFF_REASONS = ("max_output_tokens", "incomplete")
_QUESTION_TOOL = "request_user_input"


class Session:
    """Owns the tracker of one log's agent, and what is known of the response being logged.

    Only the reader's thread calls it.
    """

    def __init__(self, path: Path, catalogue: Catalogue, children: Children) -> None:
        self.id = path.parent.name
        is_child = path.parent.parent.name == "subagent"
        self.folder_parent = path.parents[2].name if is_child else None
        """The session in whose folder this log lies."""
        self.tracker = AgentTracker(self.id, parent=self.folder_parent)
        self.title: str | None = None
        self.folder: str | None = None
        self.is_reminder = False
        self._catalogue = catalogue
        self._children = children
        self._forked_at: float | None = None
        self._session_model: str | None = None
        self._run_models: dict[str | None, str] = {}
        self._models_by_call: dict[str, str | None] = {}
        self._last_error: str | None = None
        # These describe the response whose `model_completed` comes next.
        self._request_id: str | None = None
        self._response_id: str | None = None
        self._signature_class: str | None = None

    @property
    def has_calls(self) -> bool:
        """Whether the log has any finished call of the agent's own model."""
        return bool(self._models_by_call)

    def revise_limits(self) -> None:
        """Give the catalogue's current limits to the calls that were read before it changed."""
        for call_id, model in self._models_by_call.items():
            revision = Call(id=call_id)
            self._catalogue.set_limits(revision, model)
            self.tracker.record(revision)
        if self.tracker.agent.state == "running":
            for request in self.tracker.in_flight():
                revision = structs.replace(request)
                self._catalogue.set_limits(revision, request.requested_model)
                self.tracker.requested(revision)

    def read(self, envelope: Envelope) -> None:
        """Read one record of the log."""
        # A child's run can be copied into its parent's log, under the child's id.
        if envelope.stream is None or envelope.stream.id != self.id:
            return
        at = self._time_of(envelope)
        if at is None:
            return
        self.tracker.seen(at)
        payload_type = envelope.payload_type
        if payload_type == "runtime.session":
            self._read_event(envelope, at)
        elif payload_type in CONTROL_TYPES:
            record = records.decode_payload(envelope.payload).record or Record()
            self._children.read_control(self.id, payload_type, record, at)
        elif payload_type in _SETTING_TYPES:
            self._read_settings(records.decode_payload(envelope.payload))
        elif payload_type == "session.workspace_branch.observed":
            self.tracker.agent.branch = records.decode_branch(envelope.payload).branch
        elif payload_type == "session.end" and self.tracker.agent.state is not None:
            self.tracker.exited(at)

    def _time_of(self, envelope: Envelope) -> float | None:
        """Return a record's time, or None if it has none or was replayed from a fork's source."""
        at = envelope.recorded_at / 1e6 if envelope.recorded_at else None
        latest = self.tracker.agent.at
        if envelope.payload_type == "session.fork.created":
            self._forked_at = at or latest or 0.0
        if self._forked_at is not None and (at is None or at < self._forked_at):
            return None
        return at or latest

    def _read_settings(self, payload: Payload) -> None:
        record = payload.record or Record()
        if record.model_id is not None and record.model_id != "same-as-main":
            if record.run_id is None:
                self._session_model = record.model_id
            else:
                self._run_models[record.run_id] = record.model_id
        if payload.new_name:
            self.title = payload.new_name
        elif not self.folder and record.workspace_root:
            self.folder = PurePath(record.workspace_root).name
            self.tracker.agent.cwd = record.workspace_root

    def _read_event(self, envelope: Envelope, at: float) -> None:
        kinds = records.decode_kinds(envelope.payload)
        name = kinds.event.kind if kinds.event else ""
        if name not in LINK_EVENTS and name not in _KNOWN_EVENTS.get(kinds.kind, ()):
            return
        payload = records.decode_payload(envelope.payload)
        event = payload.event or Event()
        record_id = envelope.id or str(at)
        if name in LINK_EVENTS:
            self._children.read_link(self.id, event, at)
        elif kinds.kind == "task":
            self._read_task_event(payload, event, at)
        elif kinds.kind == "approval":
            self._read_approval_event(event, record_id, at)
        else:
            self._read_run_event(payload, event, record_id, at)

    def _read_run_event(self, payload: Payload, event: Event, record_id: str, at: float) -> None:
        if event.kind == "started":
            self._last_error = None
            self.tracker.working(at)
        elif event.kind == "reasoning_committed":
            signature = event.encrypted_content or ""
            self._signature_class = signature_class("encrypted_content", signature)
        elif event.kind == "model_completed":
            self._finish_call(payload, event, record_id, at)
        elif event.kind == "assistant_tool_calls_committed":
            self._start_tools(event, at)
        elif event.kind == "tool_result_batch_committed":
            for result in event.results:
                self.tracker.tool_ended(f"{self.id}::{result.tool_call_id}", at, result=result.text)
        elif event.kind == "context_compaction_installed":
            self.tracker.compacted(at)
        else:
            self._end_turn(event.terminal, at)

    def _end_turn(self, terminal: str | None, at: float) -> None:
        if terminal == "failed":
            self.tracker.failed(at, self._last_error)
        elif terminal == "cancelled":
            for request_id in list(self.tracker.requests):
                self._cancel_request(request_id, at)
            self.tracker.close_tools(at)
            self.tracker.interrupted(at)
        else:
            self.tracker.turn_ended(at)

    def _read_task_event(self, payload: Payload, event: Event, at: float) -> None:
        request_id = f"{self.id}/{event.task_id or ''}"
        details = event.details or Details()
        if event.kind == "cancelled":
            self._cancel_request(request_id, at)
        elif event.kind != "status":
            self.tracker.drop_in_flight(request_id)
        elif details.phase == "opening_stream":
            self._request_id = request_id
            self._start_request(request_id, payload.run_id, at)
        elif details.phase == "retry_scheduled":
            self._last_error = details.error
            if request_id in self.tracker.requests:
                self.tracker.requests[request_id].error = details.error
        elif details.phase == "stream_succeeded":
            self._request_id = request_id
            self._response_id = details.response_id

    def _cancel_request(self, request_id: str, at: float) -> None:
        """A response that is cut short has spent tokens that are never logged."""
        request = self.tracker.requests.get(request_id)
        if request is not None:
            call = structs.replace(request, ended=at, stop="cancelled", usage=Usage())
            self.tracker.responded(call)

    def _read_approval_event(self, event: Event, record_id: str, at: float) -> None:
        if event.kind == "automated_review_completed":
            self.tracker.record(_review_call(event, record_id, at))
        elif event.presentation_phase == "human_pending":
            self.tracker.paused(at, "permission")
        elif event.kind == "decision_applied" and self.tracker.agent.waiting_for == "permission":
            self.tracker.working(at)
            for tool in self.tracker.open_tools.values():
                tool.running_since = at
                self.tracker.record(tool)

    def _requested_model(self, run_id: str | None) -> str | None:
        return self._run_models.get(run_id) or self._session_model

    def _start_request(self, request_id: str, run_id: str | None, at: float) -> None:
        # A call outside a turn is housekeeping. No `terminal` follows to end the agent's work.
        if self.tracker.agent.state not in (None, "running"):
            return
        request = Call(id=request_id, requested_model=self._requested_model(run_id), started=at)
        earlier_attempt = self.tracker.requests.get(request_id)
        if earlier_attempt is not None:
            request.retries = (earlier_attempt.retries or 0) + 1
            request.error = earlier_attempt.error
        self._catalogue.set_limits(request, request.requested_model)
        self.tracker.requested(request)

    def _finish_call(self, payload: Payload, event: Event, record_id: str, at: float) -> None:
        call = Call(
            # Siblings can share record ids, and a copied record keeps its run's id and its own.
            id=f"{payload.run_id or self.id}/{payload.source_run_record_id or record_id}",
            model=event.model if isinstance(event.model, str) else None,
            requested_model=self._requested_model(payload.run_id),
            started=_start_of(event, at),
            ended=at,
            stop=_stop(event.finish_reason),
            failure=chat_failure(event.finish_reason),
            usage=event.usage.usage() if event.usage else None,
            signature_class=self._signature_class,
        )
        if self._response_id and is_unique_id(self._response_id):
            call.aliases = (self._response_id,)
        model = call.model or call.requested_model
        self._models_by_call[call.id] = model
        self._catalogue.set_limits(call, model)
        self.tracker.responded(call, self._request_id)
        self._last_error = call.failure
        self._response_id = None
        self._signature_class = None

    def _start_tools(self, event: Event, at: float) -> None:
        for logged in event.tool_calls:
            if logged.name == "submit_reminder_decision":
                self.is_reminder = True
            arguments = logged.arguments
            tool = Tool(
                id=f"{self.id}::{logged.call_id}",
                name=logged.name,
                started=at,
                digest=digest(arguments),
            )
            if logged.name == _QUESTION_TOOL:
                tool.waits = True
                tool.waiting_for = "question"
            elif "wait" in (logged.name or ""):
                tool.waits = True
                tool.polls = True
            elif sleeps(arguments):
                tool.polls = True
            self.tracker.tool_started(tool, arguments)


def _stop(finish_reason: str | None) -> Stop | None:
    return "length" if finish_reason in _CUT_OFF_REASONS else chat_stop(finish_reason)


def _start_of(event: Event, ended: float) -> float | None:
    return None if event.duration_ms is None else ended - event.duration_ms / 1000


def _review_call(event: Event, record_id: str, at: float) -> Call:
    """Return the call in which a model, and not the user, reviewed a request for approval."""
    reviewer = event.model if isinstance(event.model, Reviewer) else Reviewer(event.model)
    started = _start_of(event, at)
    return Call(
        id=f"review/{event.review_id or record_id}",
        model=reviewer.model_id,
        effort=reviewer.reasoning_effort,
        started=started,
        first_token=started + event.ttft_ms / 1000 if started and event.ttft_ms else None,
        ended=at,
        usage=event.usage.usage() if event.usage else None,
        context_tokens=0,
    )
