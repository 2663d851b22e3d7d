"""What the core knows at one moment. Views never change, so any thread may keep and read one."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct, structs

from treetop.api._alerts import Alert
from treetop.api._events import Agent, Call, Problem, Tool
from treetop.api._figures import Figures
from treetop.api._prices import Cost, Price, Rates

BURN_WINDOW_S = 60.0
# Chunks of a stream come this far apart without meaning that the model thinks in silence.
_QUIET_S = 2.0

CapSource: TypeAlias = Literal["user", "request", "learned", "program", "table", "assumed"]
Doing: TypeAlias = Literal[
    "model", "tool", "running", "waiting", "idle", "done", "failed", "silent"
]


class Cap(Struct, frozen=True, gc=False):
    """The most that one response may put out, and where that figure comes from."""

    tokens: int
    source: CapSource


class PriceAndLimits(Struct, frozen=True, gc=False):
    """What holds for a call, given its model, its request and its date."""

    model: str | None
    """The model that answered, or else the one asked for."""
    cap: Cap | None
    window: int | None
    price: Price | None
    rates: Rates | None
    logged_cost: bool = False
    """The cost is the log's own figure; `rates` only break it down."""


class CallView(Struct, frozen=True, gc=False):
    """A call, counted once, with its terms."""

    event: Call
    terms: PriceAndLimits

    @property
    def output(self) -> int | None:
        """The output of this one response; None for a sum over several."""
        event = self.event
        return event.usage.output if event.usage is not None and event.is_single else None

    @property
    def cap_share(self) -> float | None:
        output, cap = self.output, self.terms.cap
        return None if output is None or cap is None else output / cap.tokens

    @property
    def truncated(self) -> bool:
        """The stop reason says so or, where the log has none, the output is within 0.1% of the cap."""
        if self.event.stop is not None or self.event.in_flight:
            return self.event.stop == "length"
        share = self.cap_share
        return share is not None and abs(share - 1) <= 0.001

    @property
    def latency_s(self) -> float | None:
        started, ended = self.event.started, self.event.ended
        return None if started is None or ended is None or ended < started else ended - started

    @property
    def time(self) -> float | None:
        """When it was last heard of."""
        event = self.event
        return event.ended if event.ended is not None else event.at or event.started

    @property
    def cost(self) -> Cost | None:
        usage, rates = self.event.usage, self.terms.rates
        listed = None
        if (
            rates is not None
            and usage is not None
            and not (usage.input is None and usage.output is None)
        ):
            listed = rates.cost(usage)
        if not self.terms.logged_cost:
            return listed
        logged = self.event.cost_usd or 0.0
        if listed is None or not listed.total:
            return Cost(unsplit=logged)
        scale = logged / listed.total
        return Cost(*(part * scale for part in structs.astuple(listed)))

    @property
    def figures(self) -> Figures:
        """What this one call adds to the figures, so `figures.mark("cost_usd")` is its mark.

        It is worked out on each use. For many calls, `Figures.of_calls` is much faster.
        """
        return Figures.of_calls((self,))


class Progress(Struct, frozen=True, gc=False):
    """How far a response in flight has got."""

    tokens: float
    basis: Literal["reported", "estimated", "projected"]


class InFlightCall(Struct, frozen=True, gc=False):
    """A call in flight."""

    call: CallView
    tokens_per_s: float | None
    """The model's speed, learned or published."""
    stalls_at: float
    """From then on, its silence is a stall and no longer thinking."""

    def progress(self, now: float) -> Progress | None:
        """The output so far: counted, or else projected from silent time. None if neither can be."""
        event, counted = self.call.event, self.call.output
        started = event.started or now
        silent_s = max(0.0, now - ((event.at or started) if counted else started))
        if counted and silent_s < _QUIET_S:
            silent_s = 0.0
        if counted and event.basis == "lower_bound" and event.first_token is not None:
            silent_s += max(0.0, event.first_token - started - _QUIET_S)  # it thought out of sight
        if silent_s and self.tokens_per_s and event.is_single:
            return Progress((counted or 0) + silent_s * self.tokens_per_s, "projected")
        if not counted:
            return None
        return Progress(counted, "reported" if event.basis in (None, "reported") else "estimated")


class Activity(Struct, frozen=True, gc=False):
    """What an agent is doing. `waiting` is for its children and `idle` for the user."""

    doing: Doing
    since: float | None = None
    tool: str | None = None

    @property
    def busy(self) -> bool:
        return self.doing in ("model", "tool", "running")


class Burn(Struct, frozen=True, gc=False):
    tokens_per_min: float = 0.0
    usd_per_hour: float = 0.0


class AgentView(Struct, frozen=True, kw_only=True, eq=False, gc=False):
    """An agent and its subtree. A view that has not changed stays the same object."""

    id: str
    """As its log wrote it, with a prefix only if another log took that id first."""
    parent: str | None
    label: str
    provider: str | None
    host: str | None
    event: Agent
    """All that the sources said of it."""
    activity: Activity
    calls: tuple[CallView, ...]
    """In the order of their `time`."""
    flights: tuple[InFlightCall, ...]
    tools: tuple[Tool, ...]
    children: tuple["AgentView", ...]
    own: Figures
    total: Figures
    """Its own figures and those of all its descendants. The rest also covers the subtree."""
    size: int
    busy: int
    started: float
    last_active: float

    @property
    def state(self) -> str:
        """`running`, `waiting`, `done`, `failed`, or `silent` for a running agent that has gone quiet."""
        doing = self.activity.doing
        return "running" if self.activity.busy else "waiting" if doing == "idle" else doing

    def walk(self) -> Iterator["AgentView"]:
        """The agent and all its descendants, parents first."""
        stack = [self]
        while stack:
            agent = stack.pop()
            yield agent
            stack.extend(reversed(agent.children))

    def spending(self, start: float, end: float) -> tuple[float, float]:
        """Its own tokens and dollars between two times, with each call spread over its duration."""
        tokens = usd = 0.0
        for call in reversed(self.calls):
            ended, usage = call.time, call.event.usage
            if ended is None or ended <= start:
                break
            started = call.event.started
            if started is None or started >= ended:
                share = float(ended <= end)
            else:
                share = (min(ended, end) - max(started, start)) / (ended - started)
            if share > 0:
                tokens += share * ((usage.input or 0) + (usage.output or 0)) if usage else 0
                usd += share * cost.total if (cost := call.cost) else 0
        return tokens, usd

    def burn(self, now: float, *, own: bool = False) -> Burn:
        """The subtree's rate of spending over the last minute, or only the agent's own."""
        tokens = usd = 0.0
        stack = [self]
        while stack:
            agent = stack.pop()
            if agent.last_active > now - BURN_WINDOW_S:
                spent = agent.spending(now - BURN_WINDOW_S, now)
                tokens, usd = tokens + spent[0], usd + spent[1]
                stack.extend(() if own else agent.children)
        return Burn(tokens * 60 / BURN_WINDOW_S, usd * 3600 / BURN_WINDOW_S)


class View(Struct, frozen=True, kw_only=True, eq=False):
    """Everything in the window of time that the user chose."""

    now: float
    trees: tuple[AgentView, ...] = ()
    """Oldest first."""
    alerts: tuple[Alert, ...] = ()
    problems: tuple[Problem, ...] = ()
    links: tuple[tuple[str, str], ...] = ()
    """The name and status of each poller that has one."""
    loading: float | None = None
    """How much of the history has been read, from 0 to 1; None once it all has."""

    def walk(self) -> Iterator[AgentView]:
        for tree in self.trees:
            yield from tree.walk()

    def totals(self) -> Figures:
        return Figures.sum(tree.total for tree in self.trees)
