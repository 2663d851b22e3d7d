"""Follows the attempts at an agent's next call, until one is answered or Claude Code gives up.

A failed attempt shows as a `system` line of subtype `api_error`, as a further `api-request` line
with the same digest, or as both.
"""

import re

from msgspec import structs

from treetop.api import AgentTracker, Call
from treetop_plugins.providers.claude_code import records
from treetop_plugins.providers.claude_code.records import Details, Line

_STATUS_IN_TEXT = re.compile(r"API Error\W+(\d{3})\b")
_LOST_CONNECTION = re.compile(r"connect|timed out|socket", re.IGNORECASE)
# Their status and type say only that the request was invalid.
_CAUSES_IN_TEXT = {"prompt is too long": "prompt_too_long", "usage policy": "refusal"}
_ERROR_TYPE = re.compile(r"\w{1,40}")


class Attempts:
    """Owns the request that an agent has in flight, of which there is one at most.

    Only the thread that reads the logs calls it.

    Attributes:
        request_id: The id of the latest request, which may have been answered.
    """

    def __init__(self, tracker: AgentTracker) -> None:
        self.request_id = ""
        self._tracker = tracker
        self._digest: str | None = None
        self._next_attempt_at: float | None = None
        """When the back-off ends, if the request in flight is known to have failed."""

    def read_request(self, line: Line, at: float | None) -> None:
        """Take in an `api-request` line."""
        params = line.params or records.Params()
        effort = params.output_config.effort if params.output_config else None
        request = Call(
            id=str(line.id),
            started=at,
            requested_model=params.model,
            cap=params.max_tokens or None,
            effort=None if effort is None else str(effort),
        )
        unanswered = self._tracker.requests.get(self.request_id)
        if unanswered is not None:
            self._replace(unanswered, request, line.request_digest)
        self._tracker.requested(request)
        self.request_id = request.id
        self._digest = line.request_digest
        self._next_attempt_at = None

    def _replace(self, unanswered: Call, request: Call, digest: str | None) -> None:
        """Carry the failed attempts over to the request that follows an unanswered one."""
        self._tracker.drop_in_flight(unanswered.id)
        request.retries = unanswered.retries
        request.error = unanswered.error
        is_repeat = digest is not None and digest == self._digest
        if is_repeat and self._next_attempt_at is None:
            request.retries = (request.retries or 0) + 1

    def read_error(self, line: Details, at: float, last_call: Call | None) -> None:
        """Take in an `api_error` line, which says that an attempt failed and another follows."""
        next_attempt_at = at + max(line.retry_in_ms or 0, 0) / 1000
        if last_call is not None and at < (last_call.ended or 0):
            self._add_late_error(line, next_attempt_at, last_call)
            return
        in_flight = self._tracker.in_flight()
        if in_flight:
            request = structs.replace(in_flight[-1])
        else:
            request = Call(id=f"{self._tracker.agent.id}@{at}")
        request.error = _cause_of_retry(line)
        if at < (request.started or 0):
            # The next `api-request` line came first, and has counted this attempt.
            request.retries = max(request.retries or 0, line.retry_attempt or 0)
        else:
            request.retries = (request.retries or 0) + 1
            request.started = at
            self._next_attempt_at = next_attempt_at
        self._tracker.requested(request)
        self.request_id = request.id

    def _add_late_error(self, line: Details, next_attempt_at: float, call: Call) -> None:
        """Count an attempt whose line was written after the response that it came before."""
        call.retries = max(call.retries or 0, line.retry_attempt or 1)
        if (call.started or 0) < next_attempt_at <= (call.ended or 0):
            call.started = next_attempt_at
        self._tracker.record(call)

    def take_start(self, request: Call, answered_at: float | None) -> float | None:
        """Return when the attempt that was answered began, so that back-off is no latency."""
        next_attempt_at = self._next_attempt_at
        self._next_attempt_at = None
        if request.cap is None:
            request.requested_model = None  # A stand-in only guesses at its model.
        if next_attempt_at is not None and next_attempt_at <= (answered_at or 0):
            return next_attempt_at
        return request.started

    def abandon(self, at: float | None) -> None:
        """The request will get no answer. The attempts that have failed so far still count."""
        self._next_attempt_at = None
        request = self._tracker.requests.get(self.request_id)
        if request is None:
            return
        self._tracker.drop_in_flight(request.id)
        if request.retries:
            # The call itself stands for one of them.
            retries = request.retries - 1
            self._tracker.record(
                structs.replace(
                    request, ended=at or request.started, stop="cancelled", retries=retries
                )
            )

    def give_up(self, line: Details, text: str, at: float | None) -> None:
        """Take in the synthetic line with which Claude Code ends a turn on an error."""
        cause = _cause_of_giving_up(line, text)
        self._next_attempt_at = None
        self._tracker.request_failed(at, cause)
        self._tracker.failed(at, cause)


def _cause_of_retry(line: Details) -> str:
    error = records.decode_api_error(line.error) or records.ApiError()
    if error.status:
        return str(error.status)
    return _as_error_type(error.type) or "connection_error"


def _cause_of_giving_up(line: Details, text: str) -> str:
    for phrase, cause in _CAUSES_IN_TEXT.items():
        if phrase in text.lower():
            return cause
    if line.api_error_status:
        return str(line.api_error_status)
    if status := _STATUS_IN_TEXT.search(text):
        return status[1]
    if error_type := _as_error_type(records.decode_text(line.error)):
        return error_type
    return "connection_error" if _LOST_CONNECTION.search(text) else "API error"


def _as_error_type(word: str | None) -> str | None:
    """Let only a single word pass, because an error's text can quote a prompt."""
    if word is not None and word != "unknown" and _ERROR_TYPE.fullmatch(word):
        return word
    return None
