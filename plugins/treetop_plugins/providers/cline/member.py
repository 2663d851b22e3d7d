"""Follows one agent of a session through the hub's events, or else through its transcripts.

The two describe the same calls under different ids, and only the hub counts reasoning. One session
can need both: the hub prunes old events, and a session can be resumed without it. So a message
counts only if the hub logged no request or response between the turn's prompt and that message.
"""

from bisect import bisect_left, insort
from typing import NamedTuple

from treetop.api import AgentTracker, Call, Event, Stop
from treetop_plugins.providers.cline.records import (
    Answer,
    Counts,
    Envelope,
    HookContext,
    Message,
    Note,
    Payload,
)
from treetop_plugins.providers.cline.tools import end_tool, start_tool

_STOPS: dict[str | None, Stop] = {"max-tokens": "length", "tool-calls": "tool", "stop": "end"}
_COMPACTIONS = ("auto_compaction", "manual_compaction", "compaction_summary")
_CUT_REMINDER = "output-token limit"


class _TranscriptCall(NamedTuple):
    id: str
    prompted_at: float
    ended: float


class Member:
    """Owns an agent's tracker, and the times that tell which of its turns the hub has seen.

    Only the poller's thread calls it.
    """

    def __init__(self, agent_id: str, parent: str | None) -> None:
        self.tracker = AgentTracker(agent_id, parent)
        self.model: str | None = None
        self.has_compacted = False
        self._hub_times: list[float] = []
        self._prompted_at = 0.0
        self._request: Call | None = None
        self._last_call: Call | None = None
        self._transcript_calls: list[_TranscriptCall] = []
        self._calls_without_usage: dict[str, Call] = {}
        self._withdrawals: list[Event] = []

    def hub_has_seen(self, start: float, end: float = float("inf")) -> bool:
        """Return whether the hub logged a request or a response of this agent in that time."""
        index = bisect_left(self._hub_times, start)
        return index < len(self._hub_times) and self._hub_times[index] <= end

    def hub_has_seen_turn(self) -> bool:
        """Return whether the hub logged a request or a response since the latest prompt."""
        return self.hub_has_seen(self._prompted_at)

    def events(self) -> list[Event]:
        """Return what has changed since the last time."""
        withdrawals = self._withdrawals
        self._withdrawals = []
        return withdrawals + self.tracker.events()

    # The hub's events

    def read_event(self, envelope: Envelope) -> None:
        """Take in an event of the hub."""
        payload = envelope.payload
        at = envelope.at
        match envelope.event:
            case "iteration.started":
                self._begin_request(envelope.event_id, at)
            case "reasoning.delta" | "assistant.delta" if self._request is not None:
                self._request.first_token = self._request.first_token or at
                self._request.at = at
                self.tracker.seen(at)
            case "usage.updated" if payload.delta is not None:
                self._end_request(envelope.event_id, payload.delta, at)
            case "capability.requested" if payload.payload is not None:
                self._describe_response(payload.payload.context)
            case "session.notice" if payload.metadata is not None:
                self._read_notice(payload.metadata, at)
            case "tool.started" | "tool.finished":
                self._read_tool(envelope.event, payload, at)
            case "agent.done" | "run.aborted" | "run.failed":
                self._end_turn(payload.reason, at)

    def _begin_request(self, call_id: str, at: float) -> None:
        self._note_hub_time(at)
        self.tracker.close_tools()
        self.tracker.drop_in_flight()
        self._request = Call(id=call_id, started=at, requested_model=self.model)
        self.tracker.requested(self._request)

    def _end_request(self, call_id: str, counts: Counts, at: float) -> None:
        self._note_hub_time(at)
        call = self._request or Call(id=call_id, requested_model=self.model)
        call.ended = at
        call.stop = "end"
        call.usage = counts.usage(reasoning=counts.reasoning_token_count or 0)
        call.cost_usd = counts.dollars()
        self._request = None
        self._last_call = call
        self.tracker.working(at)
        self.tracker.responded(call)

    def _note_hub_time(self, at: float) -> None:
        """Also take back the transcript's copies, if the hub's store was read later than they."""
        insort(self._hub_times, at)
        calls = self._transcript_calls
        if calls and at <= calls[-1].ended:
            copies = [call for call in calls if call.prompted_at <= at <= call.ended]
            self._withdrawals += [Call(id=call.id, withdrawn=True) for call in copies]
            self._transcript_calls = [call for call in calls if call not in copies]

    def _describe_response(self, context: HookContext) -> None:
        call = self._last_call
        if call is None or self._request is not None:
            return
        # The session's row has only its latest model.
        if isinstance(context.message, Answer) and context.message.model_info is not None:
            call.requested_model = context.message.model_info.id or call.requested_model
        self._set_stop(_STOPS.get(context.finish_reason))

    def _read_notice(self, note: Note, at: float) -> None:
        if note.kind == "max_tokens_recovery" and note.phase in (None, "started"):
            self._set_stop("length")
        elif note.kind == "provider_error_retry" and self._request is not None:
            self._request.retries = (self._request.retries or 0) + 1
        elif note.kind in _COMPACTIONS and note.phase in (None, "completed"):
            self._note_compaction(at, note.tokens_after)
        self.tracker.seen(at)

    def _read_tool(self, event: str, payload: Payload, at: float) -> None:
        tool_id = payload.tool_call_id
        if tool_id is None:
            return
        if event == "tool.finished":
            end_tool(self.tracker, tool_id, payload.output, at, failed=bool(payload.error))
            return
        if self._last_call is not None and self._last_call.stop == "end":
            self._set_stop("tool")
        start_tool(self.tracker, tool_id, payload.tool_name, payload.input, at)

    def _end_turn(self, reason: str | None, at: float) -> None:
        request = self._request
        self._request = None
        if request is not None and reason in ("aborted", "error"):
            request.ended = at
            request.stop = "cancelled" if reason == "aborted" else "error"
            self.tracker.responded(request)
        self.tracker.close_tools()
        if reason == "completed":
            self.tracker.turn_ended(at)
        elif reason == "aborted":
            self.tracker.interrupted(at)
        else:
            self.tracker.failed(at, reason if reason and reason.isidentifier() else None)

    # Transcripts

    def read_message(self, message: Message) -> None:
        """Take in a message of a transcript, unless the hub has told the same."""
        at = message.at
        note = message.metadata or Note()
        results = message.blocks("tool_result")
        # Cline's own reminders to the model are user messages that begin no run.
        is_prompt = message.role == "user" and not results and note.user_run_span != 0
        if note.kind in _COMPACTIONS:
            self._note_compaction(at)
        elif is_prompt and not self._is_cut_reminder(message):
            self._prompted_at = at
            self._calls_without_usage = {}
            if not self.hub_has_seen(at):
                self._request = None
                self.tracker.drop_in_flight()
                self.tracker.close_tools()
                self.tracker.prompted(at, requested_model=self.model)
        elif self.hub_has_seen(self._prompted_at, at):
            return
        elif message.role == "assistant":
            self._read_response(message)
        elif message.role == "user":
            if self._is_cut_reminder(message):
                self._set_stop("length")
            for block in results:
                failed = bool(block.is_error)
                end_tool(self.tracker, block.tool_use_id or "", block.content, at, failed=failed)
            self.tracker.prompted(at, requested_model=self.model)

    def _is_cut_reminder(self, message: Message) -> bool:
        # A person's words are wrapped in a tag, and a subagent's task follows no response.
        texts = [block.text for block in message.blocks("text") if "<user_input" not in block.text]
        is_reminder = message.metadata is not None and message.metadata.user_run_span == 0
        may_follow_cut = is_reminder or self._last_call is not None
        return may_follow_cut and any(_CUT_REMINDER in text for text in texts)

    def _read_response(self, message: Message) -> None:
        at = message.at
        tools = message.blocks("tool_use")
        self.tracker.close_tools()
        self.tracker.working(at)
        # Cline writes some messages itself, such as errors, and those have none of the three.
        if tools or message.metrics is not None or message.model_info is not None:
            self._count_response(message, "tool" if tools else "end")
        for block in tools:
            start_tool(self.tracker, block.id or message.id, block.name, block.input, at)
        if not tools:
            self.tracker.turn_ended(at)

    def _count_response(self, message: Message, stop: Stop) -> None:
        model = message.model_info.id if message.model_info else None
        call = Call(
            id=f"{self.tracker.agent.id}/{message.id}",
            requested_model=model or self.model,
            ended=message.at,
            stop=stop,
        )
        if message.metrics is not None:
            reasoning = message.metrics.reasoning_token_count
            call.usage = message.metrics.usage(reasoning)
            call.basis = "lower_bound" if reasoning is None else None
            call.cost_usd = message.metrics.dollars()
            self._fold_into(call)
        else:
            self._calls_without_usage[call.id] = call
        self._last_call = call
        self._transcript_calls.append(_TranscriptCall(call.id, self._prompted_at, message.at))
        self.tracker.responded(call)

    def _fold_into(self, call: Call) -> None:
        """Some versions give a turn's whole usage with its last response, which is then a sum."""
        earlier = [each for each in self._calls_without_usage.values() if each.id != call.id]
        self._calls_without_usage = {}
        for each in earlier:
            each.responses = 0
            self.tracker.record(each)
        if earlier:
            call.responses = len(earlier) + 1

    # What the hub and the transcripts both tell

    def _set_stop(self, stop: Stop | None) -> None:
        if self._last_call is not None:
            self._last_call.stop = stop or self._last_call.stop
            self.tracker.record(self._last_call)

    def _note_compaction(self, at: float, tokens: int | None = None) -> None:
        self.has_compacted = True
        if at > (self.tracker.agent.compacted_at or 0):
            self.tracker.compacted(at, tokens)
