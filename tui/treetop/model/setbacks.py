"""Whether an agent's latest call went wrong, and how often it has been tried."""

from collections.abc import Sequence
from itertools import islice

from msgspec import Struct

from treetop.api import Call, CallView

RETRY_WITHIN_S = 90.0
"""Clients that try a call again do so within this time."""
_MOST_ATTEMPTS_COUNTED = 1000
# Clients do not send a request again after one of these statuses.
_FINAL_STATUSES = ("400", "401", "402", "403", "404", "413", "422")


class Setback(Struct, frozen=True, gc=False):
    """An agent's latest call, which has failed or is a further attempt at one that failed."""

    call: Call
    cause: str | None
    failed_attempts: int

    @property
    def may_be_retried(self) -> bool:
        """Whether the agent's client may well send the request again by itself."""
        return self.call.stop == "error" and self.cause not in _FINAL_STATUSES


def latest_setback(calls: Sequence[CallView]) -> Setback | None:
    """Return what went wrong with the last of the calls, or None if nothing did."""
    if not calls:
        return None
    last = calls[-1].event
    if last.stop != "error" and not last.in_flight:
        return Setback(last, last.failure, 0) if last.failure else None
    earlier = _errors_before_last(calls)
    failed_attempts = _count_failed_attempts(earlier, last)
    if last.stop == "error":
        return Setback(last, last.error or last.failure, failed_attempts)
    if not failed_attempts:
        return None
    cause = last.error or (earlier[0].error if earlier else None)
    return Setback(last, cause, failed_attempts)


def _count_failed_attempts(earlier: list[Call], last: Call) -> int:
    """Count each attempt once, although both the wire and a log may have seen it fail."""
    errors = earlier
    by_retries = last.retries or 0
    if last.stop == "error":
        errors = [last, *earlier]
        by_retries += 1
    on_wire = len([call for call in errors if call.origin == "wire"])
    # A source gives earlier attempts as calls of their own, or as `retries`, or as both.
    return max(on_wire, len(errors) - on_wire, by_retries)


def _errors_before_last(calls: Sequence[CallView]) -> list[Call]:
    """Return the series of failed attempts that leads up to the last call, latest first."""
    errors = []
    following = calls[-1]
    for call in islice(reversed(calls), 1, _MOST_ATTEMPTS_COUNTED):
        pause_s = (following.event.started or following.time or 0) - (call.time or 0)
        if call.event.stop != "error" or pause_s > RETRY_WITHIN_S:
            break
        errors.append(call.event)
        following = call
    return errors
