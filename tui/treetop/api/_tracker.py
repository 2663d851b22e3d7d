"""Follows one agent through its turns, so that a provider only has to say what its log shows."""

from collections import deque
from collections.abc import Iterable

from msgspec import Raw, Struct, structs

from treetop.api._decoding import digest
from treetop.api._event_differ import loses_fields, withdrawal
from treetop.api._events import Agent, Call, Event, State, Tool
from treetop.api._tool_summary import tool_summary

# This is more than the longest cycle of tools that the `loop` alert looks for.
_RECENT_TOOLS = 8
# This tells objects apart as `id` does, which is slow under the history's audit hook.
_identity = object.__hash__


class _Prompt(Struct, frozen=True, gc=False):
    """Input that the model has not answered yet, with a guess at the call that will answer it."""

    at: float
    requested_model: str | None
    default_cap: int | None


class AgentTracker:
    """Owns one agent's state, its calls in flight and its open tools.

    Tell it what happened, in the order of the log, and call `events()` for what has changed.
    Every `at` is in epoch seconds, or None if the log has no time. A tracker has no lock: it
    belongs to the thread of one reader or poller.

    Attributes:
        agent: The agent's event. Set its `label`, `parent`, `tags` and the like directly, and
            leave `state` and `at` to the tracker.
        interactive: Whether the agent waits for a person after each turn. If not, it is done
            then. By default, an agent that is created without a parent is interactive.
        outcome: The state that another log gives the agent, as when a parent records that its
            child failed. While set, it stands in for the state, and no call is in flight.
        outcome_error: The cause that goes with an `outcome` of `failed`, as for `Agent.error`.
        outcome_at: When that log says that the agent ended, if it does.
        requests: The logged requests that have no response yet, by id. Only read it.
        open_tools: The tools that have started and not ended, by id. Only read it.
    """

    def __init__(self, agent_id: str, parent: str | None = None) -> None:
        self.agent = Agent(id=agent_id, parent=parent)
        self.interactive = parent is None
        self.outcome: State | None = None
        self.outcome_error: str | None = None
        self.outcome_at: float | None = None
        self.requests: dict[str, Call] = {}
        self.open_tools: dict[str, Tool] = {}
        self._prompt: _Prompt | None = None
        self._answered_prompt_at = -1.0
        self._answered_prompts = 0
        self._recent_digests: deque[str | None] = deque(maxlen=_RECENT_TOOLS)
        self._arguments: dict[str, bytes | str | Raw] = {}
        # Keyed by identity, so that an object that is recorded many times is given once.
        self._recorded: dict[int, Call | Tool] = {}
        self._given_agent: Agent | None = None
        self._given_in_flight: dict[str, Call] = {}

    # The agent's state

    def seen(self, at: float | None) -> None:
        """Note a sign of life. The first also tells when the agent started, unless that is set."""
        agent = self.agent
        if at is not None and (agent.at is None or at > agent.at):
            agent.at = at
            if agent.started is None:
                agent.started = at

    def working(self, at: float | None) -> None:
        """Note that the agent is at work in a turn."""
        agent = self.agent
        if agent.state != "running":
            self._set_state("running", at)
        elif at != agent.at:  # Most lines of a log come here, so it must be quick.
            self.seen(at)

    def paused(self, at: float | None, waiting_for: str | None = None) -> None:
        """The agent waits within its task, until `working` is called.

        `waiting_for` is `permission`, `question` or `children`.
        """
        self._set_state("waiting", at)
        self.agent.waiting_for = waiting_for

    def turn_ended(self, at: float | None) -> None:
        """Note that the turn is over. An interactive agent then waits, and any other is done."""
        self._stop("waiting" if self.interactive else "done", at)

    def interrupted(self, at: float | None) -> None:
        """Note that the turn was cut short. An interactive agent then waits. Any other fails."""
        if self.interactive:
            self._stop("waiting", at)
        else:
            self.failed(at, "cancelled")

    def failed(self, at: float | None, error: str | None = None) -> None:
        """Note that the agent gave up. `error` is a status or an error's type, never its text."""
        self._stop("failed", at)
        self.agent.error = error

    def exited(self, at: float | None) -> None:
        """Note that the program has ended. The agent is done, unless it had failed."""
        if self.agent.state == "failed":
            self.failed(at, self.agent.error)
        else:
            self._stop("done", at)

    def compacted(self, at: float | None, tokens: int | None = None) -> None:
        """The agent's context was compacted or cleared. `tokens` is its new size, if known."""
        self.agent.compacted_at = at
        self.agent.compacted_tokens = tokens

    def _set_state(self, state: State, at: float | None) -> None:
        agent = self.agent
        agent.state = state
        agent.waiting_for = None
        agent.error = None
        self.seen(at)

    def _stop(self, state: State, at: float | None) -> None:
        self._set_state(state, at)
        self.drop_in_flight()

    # Calls

    def prompted(
        self,
        at: float | None,
        *,
        requested_model: str | None = None,
        default_cap: int | None = None,
    ) -> None:
        """The model has input to answer: a person's message, a task or a tool's result.

        This is for logs that do not record requests. Until the response, a stand-in call is in
        flight, but not while a tool is open or a logged request is in flight. The keywords
        describe only the stand-in, so they can be guesses, such as the last call's values.
        """
        self._prompt = None if at is None else _Prompt(at, requested_model, default_cap)
        self.working(at)

    def requested(self, call: Call) -> None:
        """A request was sent, and is in flight from `call.started`.

        Several can be in flight at once. Report the same id again to replace what is known of
        it, as after a retry or when its output has grown.
        """
        call.agent = self.agent.id
        self.requests[call.id] = call
        self.working(call.started)

    def responded(self, call: Call, request_id: str | None = None) -> None:
        """A call has ended, well or badly. The state stays as it is.

        The call takes the place of the request `request_id`, or of the request with its own id,
        or else of the stand-in. If it lacks `started`, it takes that from there. From a request
        it also takes the `requested_model`, `cap` and `retries` that it lacks.
        """
        request = self.requests.pop(request_id or call.id, None)
        if request is not None:
            _inherit(call, request)
            self._take_over(call, request.id, request.started)
        if self._prompt is not None:
            self._answer_prompt(call, self._prompt)
        self.record(call)
        self.seen(call.ended)

    def request_failed(self, at: float | None, error: str) -> None:
        """The latest call in flight got no response, or else a call that the log did not show.

        `error` is a status or an error's type, never its text. The state stays as it is, because
        the program may try again: call `failed` if it gives up.
        """
        in_flight = self.in_flight()
        if in_flight:
            call = structs.replace(in_flight[-1])
        else:
            call = Call(id=f"{self.agent.id}@{at}", origin=self.agent.origin)
        call.ended = at
        call.stop = "error"
        call.error = error
        if not in_flight:
            self._prompt = None
        self.responded(call)

    def drop_in_flight(self, request_id: str | None = None) -> None:
        """Take back one request, or else every call in flight. Nothing is counted for them."""
        if request_id is not None:
            self.requests.pop(request_id, None)
        else:
            self.requests.clear()
            self._prompt = None

    def in_flight(self) -> list[Call]:
        """Return the logged requests that are in flight, or else the stand-in if there is one."""
        if self.requests:
            return list(self.requests.values())
        prompt = self._prompt
        if prompt is None or self.open_tools:
            return []
        stand_in = Call(
            id=self._stand_in_id(prompt),
            origin=self.agent.origin,
            agent=self.agent.id,
            started=prompt.at,
            requested_model=prompt.requested_model,
            default_cap=prompt.default_cap,
        )
        return [stand_in]

    def _stand_in_id(self, prompt: _Prompt) -> str:
        name = f"{self.agent.id}@{prompt.at}"
        if prompt.at > self._answered_prompt_at:
            return name
        # With a coarse clock, that name may already belong to a call that has ended.
        return f"{name}/{self._answered_prompts}"

    def _answer_prompt(self, call: Call, prompt: _Prompt) -> None:
        # The id is worked out only if it can have been given, which saves time on old logs.
        stand_in_id = self._stand_in_id(prompt) if self._given_in_flight else None
        self._take_over(call, stand_in_id, prompt.at)
        self._prompt = None
        self._answered_prompts += 1
        self._answered_prompt_at = max(self._answered_prompt_at, prompt.at)

    def _take_over(self, call: Call, earlier_id: str | None, started: float | None) -> None:
        """Make `call` the continuation of a call that was in flight."""
        if call.started is None and started is not None and started <= (call.ended or started):
            call.started = started
        if earlier_id in self._given_in_flight and earlier_id != call.id:
            call.aliases = (earlier_id, *(call.aliases or ()))

    # Tools

    def tool_started(self, tool: Tool, arguments: bytes | str | Raw | None = None) -> None:
        """The model called a tool. It is open until `tool_ended`, unless it has `ended` already.

        Pass its `arguments` as a JSON object, and its command or file becomes its `summary`. To
        save time, that is done only if it is still open at the next `events()`, or is a repeat.
        """
        if arguments is not None:
            self._keep_arguments(tool, arguments)
        if tool.id not in self.open_tools:
            self._recent_digests.append(tool.digest)
        if tool.ended is None:
            self.open_tools[tool.id] = tool
        else:
            self.open_tools.pop(tool.id, None)
        self.record(tool)
        self.seen(tool.ended or tool.started)

    def _keep_arguments(self, tool: Tool, arguments: bytes | str | Raw) -> None:
        if tool.digest is not None and tool.digest in self._recent_digests:
            tool.summary = tool.summary or tool_summary(arguments)
        elif tool.ended is None:
            self._arguments[tool.id] = arguments

    def _summarise_open_tools(self) -> None:
        for tool_id, arguments in self._arguments.items():
            if (tool := self.open_tools.get(tool_id)) is not None:
                tool.summary = tool.summary or tool_summary(arguments)
        self._arguments = {}

    def tool_ended(
        self,
        tool_id: str,
        at: float | None,
        failed: bool | None = None,
        result: bytes | str | Raw | None = None,
    ) -> Tool | None:
        """A tool has its result. Return the tool, or None if no such tool is open.

        Pass the `result`, without any times or ids that the program adds to it, so that a loop
        can be told from progress. Only a hash is kept, and only if the arguments were a repeat.
        """
        tool = self.open_tools.pop(tool_id, None)
        if tool is not None:
            tool.ended = at
            tool.failed = failed
            if result is not None and self._recent_digests.count(tool.digest) > 1:
                tool.result_digest = digest(bytes(result) if isinstance(result, Raw) else result)
            self.record(tool)
            self.seen(at)
        return tool

    def close_tools(self, at: float | None = None) -> None:
        """No open tool will get a result. They end at `at`; without it, their ends stay unknown."""
        if at is not None:
            for tool_id in list(self.open_tools):
                self.tool_ended(tool_id, at)
        self.open_tools.clear()

    # Events

    def record(self, event: Call | Tool) -> None:
        """Pass on a call or a tool as this agent's, and change nothing else.

        Use it to revise a call after `responded`, and for calls made on the side. The event is
        given as it stands at the next `events()`, however often it was recorded.
        """
        event.agent = self.agent.id
        self._recorded[_identity(event)] = event

    def restart(self) -> None:
        """Forget the state, the calls in flight and the open tools, to read a log from its start.

        The tracker remembers what it has given, and withdraws what the new reading leaves out of
        flight. Calls and tools that have been recorded stay counted.
        """
        self.agent.state = None
        self.agent.at = None
        self._recent_digests.clear()
        self.drop_in_flight()
        self.close_tools()
        self._answered_prompt_at = -1.0
        self._answered_prompts = 0

    def events(self) -> list[Event]:
        """Return what has changed since the last time, withdrawals first."""
        withdrawals, updates = self._changes(tells_state=True)
        return withdrawals + updates

    @staticmethod
    def events_of(trackers: Iterable["AgentTracker"]) -> list[Event]:
        """Return the `events()` of several trackers, some of which may follow the same agent.

        That happens when a resumed session goes on in a new file. The calls and tools of all
        count, and the tracker that saw the agent last tells its state and its calls in flight.
        """
        oldest_first = sorted(trackers, key=lambda tracker: tracker.agent.at or 0)
        latest = {tracker.agent.id: tracker for tracker in oldest_first}
        all_withdrawals: list[Event] = []
        all_updates: list[Event] = []
        for tracker in oldest_first:
            withdrawals, updates = tracker._changes(tells_state=latest[tracker.agent.id] is tracker)
            all_withdrawals += withdrawals
            all_updates += updates
        return all_withdrawals + all_updates

    def _changes(self, *, tells_state: bool) -> tuple[list[Event], list[Event]]:
        """Return the withdrawals and the updates that are due, and note them as given."""
        if self._arguments:
            self._summarise_open_tools()
        agent = None
        in_flight = {}
        if tells_state:
            agent = self._agent_with_outcome()
            if self.outcome is None:
                in_flight = {call.id: structs.replace(call) for call in self.in_flight()}

        withdrawals = self._withdrawals(agent, in_flight)
        updates: list[Event] = []
        if agent is not None and agent != self._given_agent:
            updates.append(agent)
        updates += self._recorded.values()
        updates += [
            call for call in in_flight.values() if call != self._given_in_flight.get(call.id)
        ]

        self._given_agent = agent
        self._given_in_flight = in_flight
        self._recorded = {}
        return withdrawals, updates

    def _agent_with_outcome(self) -> Agent:
        if self.outcome is None:
            return structs.replace(self.agent)
        error = self.outcome_error or self.agent.error
        agent = structs.replace(self.agent, state=self.outcome, waiting_for=None, error=error)
        if self.outcome_at is not None:
            agent.at = max(self.outcome_at, agent.at or 0)
        return agent

    def _withdrawals(self, agent: Agent | None, in_flight: dict[str, Call]) -> list[Event]:
        """Take back what is gone, and what would leave a stale field in its successor."""
        events: list[Event] = []
        given = self._given_agent
        if given is not None and (agent is None or loses_fields(given, agent)):
            events.append(withdrawal(given))
        for call in self._given_in_flight.values():
            successor = in_flight.get(call.id) or self._recorded_call(call.id)
            if successor is None:
                events.append(withdrawal(call))
            elif loses_fields(call, successor):
                events.append(withdrawal(call))
                if successor.id != call.id:
                    # A call is shown under its first id. Giving that again keeps it the same
                    # call for an alert that fired while it was in flight.
                    events.append(structs.replace(successor, id=call.id, aliases=None))
        return events

    def _recorded_call(self, call_id: str) -> Call | None:
        for event in self._recorded.values():
            if isinstance(event, Call) and call_id in (event.id, *(event.aliases or ())):
                return event
        return None


def _inherit(call: Call, request: Call) -> None:
    """Fill in what only the request says."""
    call.requested_model = call.requested_model or request.requested_model
    call.cap = call.cap or request.cap
    call.retries = call.retries or request.retries
