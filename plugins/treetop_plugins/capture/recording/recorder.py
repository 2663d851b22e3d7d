"""Keeps track of the calls in flight, and publishes their events."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, Self

from treetop.api import Agent, Call, Event
from treetop_plugins.capture.brake.budget import Brake
from treetop_plugins.capture.brake.control import Order, Reply
from treetop_plugins.capture.faults import log_fault, warn_user
from treetop_plugins.capture.recording.caller import OVER_BUDGET, STOPPED_ON_PURPOSE, Caller, Ending
from treetop_plugins.capture.recording.callers import QUIET_S, CallerName, Callers
from treetop_plugins.capture.recording.estimate import TokenScales
from treetop_plugins.capture.recording.exchange import Exchange
from treetop_plugins.capture.recording.output_counter import OutputCounter
from treetop_plugins.capture.recording.protocols.base import CallParser
from treetop_plugins.capture.recording.quota_headers import quotas_in
from treetop_plugins.capture.recording.reasoning import ReasoningHabits
from treetop_plugins.capture.recording.refusal import Refusal, budget_refusal, stop_refusal
from treetop_plugins.capture.recording.sightings import Sightings
from treetop_plugins.capture.recording.unread import UnreadEndpoints
from treetop_plugins.capture.response_ids import ResponseIds

logger = logging.getLogger(__name__)

_PUBLISH_EVERY_S = 0.25
_MAX_BACKGROUND_CALLS = 10_000


class Request(NamedTuple):
    """A request for a model call, whose body the parser has read."""

    parser: CallParser
    headers: Mapping[str, str]
    started: float
    name: CallerName | None
    cancel: Callable[[], None] | None


class Recorder:
    """Owns the calls in flight, their callers, and what has been learned from earlier calls.

    Sources of traffic reach it through `observer.observe`, from any thread. Inside a `with` block,
    its own thread publishes the progress of each call. `lock` guards all of its state, and is held
    while `publish` runs, so `publish` must not wait. `label` names the row that groups the
    conversations which no header names. `on_unread` is told the name of each endpoint whose
    requests may cost money and pass unread. `brake` is told what each call costs, and
    `response_ids` may know the ids that earlier runs have used.
    """

    def __init__(
        self,
        publish: Callable[[Iterable[Event]], None],
        label: str,
        clock: Callable[[], float] = time.time,
        on_unread: Callable[[str], None] | None = None,
        brake: Brake | None = None,
        response_ids: ResponseIds | None = None,
    ) -> None:
        self.clock = clock
        self.lock = threading.Lock()
        self.ending = Ending()
        """How callers are left when the recorder closes."""
        self.sightings: Sightings | None = None
        """Where calls are compared with those of other recorders, if anywhere."""
        self.unread = UnreadEndpoints(on_unread)
        self._publish = publish
        self._brake = brake
        self._callers = Callers(label)
        self._scales = TokenScales()
        self._habits = ReasoningHabits()
        self._response_ids = response_ids or ResponseIds()
        self._in_flight: dict[Exchange, Caller] = {}
        self._hang_ups: dict[Exchange, Callable[[], None]] = {}
        """How to cancel each call whose connection is open."""
        self._cancelled: set[Exchange] = set()
        self._grown: set[Exchange] = set()
        """The calls in flight that have had more of their response since they were last priced."""
        self._background: dict[str, Exchange] = {}
        """The calls that the vendor goes on with after their connections ended, by response id."""
        self._reported_faults: set[str] = set()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        with self.lock:
            for exchange in list(self._in_flight):
                # A background call goes on without its client, so it is not cancelled.
                self._finish(exchange, cancelled=not exchange.parser.is_pending)
            self._publish(self._callers.release_all(self.ending))

    def may_refuse(self) -> bool:
        """Say whether a new call could be refused. Call this with `lock` held."""
        return self._callers.lineage.has_stopped_agents or self._is_budget_spent()

    def admit_call(self, request: Request) -> Exchange | Refusal:
        """Begin a call that has not left yet, or refuse it. Call this with `lock` held."""
        caller = self._identify(request)
        parser = request.parser
        brake = self._brake
        cause = STOPPED_ON_PURPOSE
        if self._callers.lineage.is_stopped(caller.agent.id):
            refusal = stop_refusal(parser)
        elif brake is not None and brake.budget_usd is not None and self._is_budget_spent():
            # Only the first agent names the budget, so that twenty do not raise the same alert.
            if not brake.has_refused:
                cause = OVER_BUDGET
            brake.has_refused = True
            refusal = budget_refusal(parser, brake.budget_usd)
        else:
            return self._begin(request, caller)
        self._publish(caller.refuse_call(parser.request, cause, self.clock()))
        return refusal

    def begin_call(self, request: Request) -> Exchange:
        """Begin a call that is on its way, whatever the brake says. Call this with `lock` held."""
        return self._begin(request, self._identify(request))

    def _identify(self, request: Request) -> Caller:
        summary = request.parser.request
        caller, rows = self._callers.identify(
            request.headers, request.name, summary, request.started
        )
        self._publish(rows)
        return caller

    def _begin(self, request: Request, caller: Caller) -> Exchange:
        parser = request.parser
        exchange = Exchange(
            parser,
            call_id=f"wire-{secrets.token_hex(8)}",
            agent_id=caller.agent.id,
            started=request.started,
            retries=caller.retries_of(parser.request),
            counter=OutputCounter(parser, self._scales, self._habits),
            response_ids=self._response_ids,
            sightings=self.sightings,
        )
        self._in_flight[exchange] = caller
        if request.cancel is not None:
            self._hang_ups[exchange] = request.cancel
        caller_events = caller.begin_call(exchange.id, parser.request, request.started)
        self._publish(caller_events + exchange.progress())
        return exchange

    def begin_response(self, exchange: Exchange, status: int, headers: Mapping[str, str]) -> None:
        """Take in the status and headers of a call's response. Call this with `lock` held."""
        exchange.begin_response(status, headers)
        caller = self._in_flight.get(exchange)
        if caller is not None and (quotas := quotas_in(headers, self.clock())):
            self._publish([Agent(id=caller.agent.id, origin="wire", quotas=quotas)])

    def feed(self, exchange: Exchange, chunk: bytes) -> None:
        """Take in a chunk of a call's response. Call this with `lock` held."""
        if exchange in self._in_flight:
            self._grown.add(exchange)
        exchange.feed(chunk, self.clock())

    def end_call(
        self, exchange: Exchange, *, cancelled: bool = False, error: str | None = None
    ) -> None:
        """Take note that a call's connection has ended. Call this with `lock` held."""
        self._hang_ups.pop(exchange, None)
        if exchange in self._cancelled:
            # The program sees a broken connection, but the call has not failed.
            self._cancelled.remove(exchange)
            cancelled = True
            error = None
        exchange.end_response()
        response_id = exchange.parser.response_id
        if response_id is None or not exchange.parser.is_pending:
            self._finish(exchange, cancelled=cancelled, error=error)
            return
        self._background[response_id] = exchange
        if len(self._background) > _MAX_BACKGROUND_CALLS:
            oldest_id = next(iter(self._background))
            self._finish(self._background.pop(oldest_id))

    def read_poll(self, response_id: str, documents: Iterable[bytes]) -> None:
        """Take in the answer to a request for an earlier response. Call this with `lock` held.

        Only an unfinished background call takes it in, so fetching a response again adds nothing.
        """
        exchange = self._background.get(response_id)
        if exchange is None:
            return
        exchange.polled(documents, self.clock())
        if exchange.parser.is_pending:
            return
        del self._background[response_id]
        if exchange in self._in_flight:
            self._finish(exchange)
        else:
            # It was given up for lack of polls, and its counts revise that call.
            outcome = exchange.finish(self.clock(), cancelled=False, error=None)
            self._count(outcome.events)
            self._publish(outcome.events)

    def _finish(
        self, exchange: Exchange, *, cancelled: bool = False, error: str | None = None
    ) -> None:
        """Publish the end of a call, unless it has ended already."""
        caller = self._in_flight.pop(exchange, None)
        if caller is None:
            return
        now = self.clock()
        outcome = exchange.finish(now, cancelled=cancelled, error=error)
        self._grown.discard(exchange)
        self._count(outcome.events)
        caller_events = caller.end_call(outcome, exchange.parser.answer_ids(), now)
        if self._callers.lineage.is_stopped(caller.agent.id):
            caller_events += caller.halt(STOPPED_ON_PURPOSE, now)
        self._publish(outcome.events + caller_events)

    def obey(self, order: Order) -> Reply:
        """Carry out an order from `treetop stop`. Any thread may call this, without `lock`."""
        with self.lock:
            agent_ids = self._callers.known_among(order.agent_ids, order.call_ids)
            if order.action == "find" or not agent_ids:
                return Reply(is_known=bool(agent_ids))
            if order.action == "stop":
                self._publish(self._callers.stop(agent_ids, self.clock()))
        lineage = self._callers.lineage
        cancelled = self._cancel_calls(lambda agent_id: lineage.is_within(agent_id, agent_ids))
        return Reply(is_known=True, cancelled_calls=cancelled)

    def _cancel_calls(self, is_chosen: Callable[[str], bool]) -> int:
        """Hang up the calls of the chosen agents, and count them. This takes `lock` itself."""
        with self.lock:
            chosen = [call for call in self._hang_ups if is_chosen(call.agent_id)]
            self._cancelled.update(chosen)
            hang_ups = [self._hang_ups.pop(call) for call in chosen]
        for hang_up in hang_ups:
            hang_up()
        return len(hang_ups)

    def _count(self, events: Iterable[Event]) -> None:
        if self._brake is None:
            return
        for event in events:
            if isinstance(event, Call) and not event.withdrawn:
                self._brake.count(event)

    def _is_budget_spent(self) -> bool:
        """Price what has streamed up to this moment, so that the answer never lags."""
        if self._brake is None or self._brake.budget_usd is None:
            return False
        while self._grown:
            self._brake.count(self._grown.pop().so_far())
        return self._brake.is_spent

    def _give_up_unpolled_calls(self) -> None:
        """A background call that nobody asks after must not stay in flight, and look stalled."""
        now = self.clock()
        for exchange in self._background.values():
            if now - exchange.last_heard_at > QUIET_S:
                self._finish(exchange)

    def publish_progress(self) -> None:
        """Publish each call in flight that has changed, and release the callers that are quiet."""
        for exchange in list(self._in_flight):
            # The lock is taken for one call at a time, so that no chunk waits for all of them.
            with self.lock:
                if exchange in self._in_flight and (events := exchange.progress()):
                    self._publish(events)
        with self.lock:
            self._give_up_unpolled_calls()
            if released := self._callers.release_quiet(self.clock()):
                self._publish(released)
        # A request that was on its way when its agent was stopped could not be refused.
        self._cancel_calls(self._callers.lineage.is_stopped)

    def report_fault(self, error: Exception) -> None:
        """Log a fault, and tell the user about the first of each kind."""
        log_fault(logger, "A call could not be followed.", error, logging.ERROR)
        kind = type(error).__name__
        if kind not in self._reported_faults:
            self._reported_faults.add(kind)
            warn_user(f"a call could not be followed ({kind}); traffic goes on.")

    def _run(self) -> None:
        while not self._closing.wait(_PUBLISH_EVERY_S):
            try:
                self.publish_progress()
            except Exception as error:
                self.report_fault(error)
