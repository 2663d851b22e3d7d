"""How fast a call in flight is likely to write, and how long it may stay silent."""

from collections.abc import Sequence

from treetop.api import CallView, InFlightCall
from treetop.model.speeds import Speeds

# A projection this far past the cap is not believed.
_WELL_PAST_CAP = 1.5
# However fast the model, queues and retries take this long.
_LEAST_STALL_S = 60.0


def clamp_future_time(at: float | None, last_write_at: float, now: float) -> float:
    """Return `at`, or the time at which the log was written if `at` is missing or in the future.

    A time in the future would make the agent look busy for ever.
    """
    if at and at <= max(last_write_at, now):
        return at
    return last_write_at


def describe_flights(
    calls: Sequence[CallView],
    speeds: Speeds,
    *,
    last_write_at: float,
    woke_at: float,
    now: float,
    stall_s: float,
) -> list[InFlightCall]:
    """Return calls in flight with their speed and the time at which they stall, oldest first."""
    # The wire sees the same calls as a log does, and sees them better.
    from_wire = [call for call in calls if call.event.origin == "wire"]
    flights = []
    for call in sorted(from_wire or calls, key=lambda call: call.event.started or 0):
        last_heard = clamp_future_time(call.time, last_write_at, now)
        if last_heard < woke_at:
            # The machine has slept since then, so the time says nothing about the output.
            flights.append(InFlightCall(call, None, woke_at + stall_s))
        else:
            stalls_at = last_heard + _allowed_silence_s(call, speeds, stall_s)
            flights.append(InFlightCall(call, speeds.of(call.terms.model), stalls_at))
    return flights


def _allowed_silence_s(call: CallView, speeds: Speeds, stall_s: float) -> float:
    """How long a call may be silent: the time that it would take to run well past its cap."""
    speed = speeds.of(call.terms.model)
    if not speed or call.terms.cap is None:
        return stall_s
    # One fast call must not make a stall of every call at the usual pace.
    slowest = min(speed, speeds.published(call.terms.model) or speed)
    tokens_left = _WELL_PAST_CAP * call.terms.cap.tokens - (call.output or 0)
    return max(_LEAST_STALL_S, tokens_left / slowest)
