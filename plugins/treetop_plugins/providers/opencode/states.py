"""Works out what a session is doing, from its row and its latest response."""

from treetop.api import AgentTracker
from treetop_plugins.providers.opencode.response import DEFAULT_CAP, Response, failure_of
from treetop_plugins.providers.opencode.tables import SessionRow


def report_state(tracker: AgentTracker, row: SessionRow, latest: Response | None) -> None:
    """Version 2 records when a turn begins and ends. Without that, the latest response tells."""
    busy_since = (row.time_busy or 0) / 1000
    idle_since = (row.time_idle or 0) / 1000
    if busy_since > idle_since:
        _report_turn(tracker, busy_since, latest)
    elif latest is not None and latest.started > idle_since:
        _report_response(tracker, latest)
    else:
        failure = latest.failure if latest and latest.started >= busy_since else None
        _report_outcome(tracker, row.idle_outcome, idle_since or None, failure)


def _report_turn(tracker: AgentTracker, began: float, latest: Response | None) -> None:
    if latest is None or latest.started < began:
        tracker.close_tools()  # A run that was killed leaves its tools open.
        tracker.prompted(began, default_cap=DEFAULT_CAP)
    elif not latest.is_complete:
        _report_work(tracker, latest)
    elif latest.message.finish in ("tool-calls", "length") or latest.is_compaction:
        # The next request has no row until its response begins.
        tracker.prompted(latest.last_active, default_cap=DEFAULT_CAP)
    else:
        tracker.working(latest.last_active)


def _report_outcome(
    tracker: AgentTracker, outcome: str | None, at: float | None, failure: str | None
) -> None:
    if outcome == "interrupted":
        tracker.interrupted(at)
    elif outcome == "failed":
        tracker.failed(at, failure)
    else:
        tracker.turn_ended(at)


def _report_response(tracker: AgentTracker, latest: Response) -> None:
    message = latest.message
    at = latest.last_active
    if message.error is not None and message.error.is_interruption:
        tracker.interrupted(at)
    elif message.error is not None:
        tracker.failed(at, message.error.summary)
    elif latest.is_complete and latest.was_refused:
        tracker.interrupted(at)
    elif not latest.is_complete or message.finish == "tool-calls":
        _report_work(tracker, latest)
    elif failure := failure_of(message.finish):
        tracker.failed(at, failure)
    elif message.finish == "length" and not tracker.interactive:
        # A subagent that is cut off ends there, although its parent's task says `completed`.
        tracker.failed(at, "max_output_tokens")
    else:
        tracker.turn_ended(at)


def _report_work(tracker: AgentTracker, latest: Response) -> None:
    tracker.working(latest.last_active)
    if call := latest.call_in_flight():
        tracker.requested(call)
