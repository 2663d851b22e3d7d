"""Follows the state of one agent from the calls that it makes."""

from collections import deque
from typing import NamedTuple

from msgspec import structs

from treetop.api import Agent, AgentTracker, Event, State, Stop
from treetop_plugins.capture.recording.exchange import Outcome
from treetop_plugins.capture.recording.protocols.base import RequestSummary

REMEMBERED_CALLS = 8
_ANSWERED_STOPS = ("end", "tool")
# An agent that fails with this error shows as stopped, and raises no alert.
STOPPED_ON_PURPOSE = "cancelled"
OVER_BUDGET = "budget"


class Ending(NamedTuple):
    """The state in which to leave the callers whose own calls do not say that they failed."""

    state: State = "waiting"
    error: str | None = None
    at: float | None = None
    """When their program exited, if that is known."""


class Caller:
    """Owns what is known of one agent between its calls, of which several can be in flight.

    Its tracker keeps the agent's state and its open tools. The calls are not passed to the
    tracker, which would publish every field each time that a stream grows. A caller is used only
    under the recorder's lock.
    """

    def __init__(self, agent: Agent, now: float, *, is_conversation: bool = False) -> None:
        self.agent = structs.replace(agent, origin="wire")
        self.is_conversation = is_conversation
        """Whether nothing names this caller, so that it is known only by its messages."""
        self.seen_at = now
        self.calls_in_flight = 0
        self.last_request = RequestSummary()
        self.last_stop: Stop | None = None
        self.last_answer_ids: frozenset[str] = frozenset()
        """The vendor's ids for its latest whole response, and for that response's tool calls."""
        self._call_ids: deque[str] = deque(maxlen=REMEMBERED_CALLS)
        self._failures_in_a_row = 0
        self._was_answered = False
        self._cause_of_failure: str | None = None
        """Why the agent has failed, if it makes no further call."""
        self._tracker = AgentTracker(agent.id, agent.parent)
        self._tracker.agent = self.agent

    def set_parent(self, parent: str) -> None:
        """Take note of a parent, which need not be named in the agent's first request."""
        self.agent.parent = parent
        self._tracker.interactive = False

    def retries_of(self, request: RequestSummary) -> int:
        """Return how often in a row this same request has just failed."""
        last = self.last_request
        is_repeat = request.opening_hash == last.opening_hash and request.turns == last.turns
        return self._failures_in_a_row if is_repeat else 0

    def made_only(self, call_ids: frozenset[str]) -> bool:
        """Say whether its latest calls are all among these, so that they are one agent's.

        Its very last call may be too new for whoever lists them.
        """
        earlier = list(self._call_ids)[:-1]
        return call_ids.issuperset(earlier) and not call_ids.isdisjoint(self._call_ids)

    def begin_call(self, call_id: str, request: RequestSummary, now: float) -> list[Event]:
        """Take note of a request. It shows that the tools of earlier responses have ended."""
        self._failures_in_a_row = self.retries_of(request)
        self.last_request = request
        self._call_ids.append(call_id)
        self.calls_in_flight += 1
        self.seen_at = now
        self._tracker.close_tools(now)
        self._tracker.working(now)
        return self._events()

    def end_call(self, outcome: Outcome, answer_ids: frozenset[str], now: float) -> list[Event]:
        """Take note of the end of a response, and of the tools that it called."""
        stop = outcome.stop
        self.last_stop = stop
        self.calls_in_flight -= 1
        self.seen_at = now
        if stop in _ANSWERED_STOPS:
            self.last_answer_ids = answer_ids
        if stop == "error":
            self._failures_in_a_row += 1
        else:
            self._failures_in_a_row = 0
        self._note_success_or_failure(outcome)

        for tool in outcome.tools:
            self._tracker.tool_started(tool)
        if self.calls_in_flight or stop == "tool":
            self._tracker.working(now)
        elif stop == "end" and self._cause_of_failure:
            self._tracker.failed(now, self._cause_of_failure)
        elif stop == "end":
            self._tracker.turn_ended(now)
        else:
            # After a failed or cut-off response, the program may well try again.
            self._tracker.paused(now)
        return self._events()

    def _note_success_or_failure(self, outcome: Outcome) -> None:
        if outcome.stop == "error":
            self._cause_of_failure = outcome.cause or "error"
        elif outcome.stop != "cancelled":
            self._was_answered = True
            self._cause_of_failure = outcome.cause
        elif not self._was_answered:
            # If earlier attempts failed, their error says more than that the last was given up.
            self._cause_of_failure = self._cause_of_failure or "cancelled"

    def halt(self, cause: str, now: float) -> list[Event]:
        """Take note that the brake has ended this agent's work."""
        self._cause_of_failure = cause
        self._tracker.close_tools(now)
        if not self.calls_in_flight and self.agent.error != OVER_BUDGET:
            self._tracker.failed(now, cause)
        return self._events()

    def refuse_call(self, request: RequestSummary, cause: str, now: float) -> list[Event]:
        """Take note of a request that the brake has refused. It is no call."""
        self.last_request = request
        self.last_stop = "cancelled"
        self.seen_at = now
        return self.halt(cause, now)

    def leave(self, ending: Ending) -> list[Event]:
        """Return the agent's last events. An agent that has ended already stays as it is."""
        if self.agent.state in ("done", "failed"):
            return self._events()
        if self._cause_of_failure:
            self._tracker.failed(ending.at, self._cause_of_failure)
        else:
            self._tracker.outcome = ending.state
            self._tracker.outcome_error = ending.error
            self._tracker.seen(ending.at)
        return self._events()

    def could_send(self, request: RequestSummary) -> bool:
        """Say whether this request could be the next one in the caller's conversation."""
        if request.opening_hash != self.last_request.opening_hash:
            return False
        # Only a request that got no whole answer is made again.
        if self.last_stop in _ANSWERED_STOPS:
            return request.turns > self.last_request.turns
        return request.turns >= self.last_request.turns

    def is_referred_to_by(self, request: RequestSummary) -> bool:
        """Say whether the request names the caller's latest response, or one of its tool calls."""
        return not self.last_answer_ids.isdisjoint(request.refers_to)

    def _events(self) -> list[Event]:
        # The first call seen need not be the agent's first, and its own log may know better.
        self.agent.started = None
        return self._tracker.events()
