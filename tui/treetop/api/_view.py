"""What the core knows at one moment. Views never change, so any thread may keep and read one."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct, structs

from treetop.api._alerts import Alert
from treetop.api._events import Agent, Call, Problem, Quota, Tool, Usage
from treetop.api._figures import Figures
from treetop.api._prices import Cost, Price, Rates
from treetop.api._spent import Spent

BURN_WINDOW_S = 60.0
# Chunks of a stream come this far apart without meaning that the model thinks in silence.
_QUIET_S = 2.0
# A response that was cut off ends within this share of its cap.
_TRUNCATION_TOLERANCE = 0.001
# A call is taken to span a sleep of the machine if it lasted over ten minutes, and also longer
# than five minutes of queueing plus its output at the slowest pace that is believable.
_LONG_CALL_S = 600.0
_LONGEST_QUEUE_S = 300.0
_SLOWEST_HOSTED_TOKENS_PER_S = 10.0
_SLOWEST_LOCAL_TOKENS_PER_S = 1.0
_LARGEST_LIKELY_OUTPUT = 32_000
_TIERS_THAT_QUEUE = ("flex", "batch")

CapSource: TypeAlias = Literal["user", "request", "learned", "program", "table", "assumed"]
"""Where an output cap comes from.

`user` is the user's setting, and `request` is the call's own limit. `learned` comes from an earlier
response that was cut off, `program` is the agent program's default, and `table` is the model's
limit. `assumed` means that none of those is known.
"""
Doing: TypeAlias = Literal[
    "model", "tool", "running", "waiting", "idle", "done", "failed", "silent"
]
"""The type of `Activity.doing`."""


class Cap(Struct, frozen=True, gc=False):
    """The most that one response may put out, and where that figure comes from."""

    tokens: int
    """The most output tokens, including reasoning."""
    source: CapSource
    """Where the figure comes from."""


class PriceAndLimits(Struct, frozen=True, gc=False):
    """What holds for a call, given its model, its request and its date."""

    model: str | None
    """The model that answered, or else the one asked for."""
    cap: Cap | None
    """The most that the response may put out."""
    window: int | None
    """The size of the model's context window in tokens, if that is known."""
    price: Price | None
    """The model's price, if that is known."""
    rates: Rates | None
    """The rates of that price which apply to this call."""
    logged_cost: bool = False
    """Whether the cost is the log's own figure, so that `rates` only break it down."""
    window_estimated: bool = False
    """Whether the window is borrowed from a related model."""


def time_of(call: Call) -> float | None:
    """Return when a call was last heard of."""
    if call.ended is not None:
        return call.ended
    return call.at or call.started


def latency_of(call: Call, *, is_hosted: bool) -> float | None:
    """Return the time from a request to the end of its response, unless the machine slept in it.

    `is_hosted` says that a vendor serves the model. One that runs locally can be far slower.
    """
    if call.started is None or call.ended is None or call.ended < call.started:
        return None
    latency_s = call.ended - call.started
    if latency_s <= _LONG_CALL_S or not call.is_single or call.service_tier in _TIERS_THAT_QUEUE:
        return latency_s
    output = call.usage.output if call.usage is not None else None
    if output is None:
        output = _LARGEST_LIKELY_OUTPUT
    slowest = _SLOWEST_HOSTED_TOKENS_PER_S if is_hosted else _SLOWEST_LOCAL_TOKENS_PER_S
    return latency_s if latency_s <= _LONGEST_QUEUE_S + output / slowest else None


class CallView(Struct, frozen=True, gc=False):
    """A call, counted once, with its price and limits.

    A call that has not changed is the same object from one view to the next.
    """

    event: Call
    """All that the sources said about the call."""
    terms: PriceAndLimits
    """The model, price and limits that hold for it."""

    @property
    def output(self) -> int | None:
        """The output of this one response; None for a sum over several."""
        event = self.event
        return event.usage.output if event.usage is not None and event.is_single else None

    @property
    def cap_share(self) -> float | None:
        """The share of its cap that the output took, where 1 is all of it."""
        output = self.output
        if output is None or self.terms.cap is None:
            return None
        return output / self.terms.cap.tokens

    @property
    def truncated(self) -> bool:
        """Whether the response was cut off at its cap.

        The stop reason decides. Where the log has none, the output must be within 0.1% of the cap.
        """
        if self.event.stop is not None or self.event.in_flight:
            return self.event.stop == "length"
        share = self.cap_share
        return share is not None and abs(share - 1) <= _TRUNCATION_TOLERANCE

    @property
    def latency_s(self) -> float | None:
        """The time from the request to the end of the response.

        It is None if that is far too long for the output, because the machine slept in between.
        """
        return latency_of(self.event, is_hosted=self.terms.price is not None)

    @property
    def time(self) -> float | None:
        """When it was last heard of."""
        return time_of(self.event)

    @property
    def cost(self) -> Cost | None:
        """What it cost, or None if that is unknown.

        A cost from the log is split by cause in the proportions of the list price.
        """
        listed = self._listed_cost()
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

    def _listed_cost(self) -> Cost | None:
        usage = self.event.usage
        if self.terms.rates is None or usage is None:
            return None
        if self.event.breakdown_of is not None:
            return _cost_of_breakdown(usage, self.terms.rates)
        if usage.input is None and usage.output is None:
            return None
        return self.terms.rates.cost(usage)


def _cost_of_breakdown(usage: Usage, rates: Rates) -> Cost:
    """Move the cost of tokens that other calls priced as fresh input or as an answer."""
    as_priced = Usage(input=usage.cache_write, output=usage.reasoning)
    as_spent = structs.replace(as_priced, cache_write=usage.cache_write, reasoning=usage.reasoning)
    before = structs.astuple(rates.cost(as_priced))
    after = structs.astuple(rates.cost(as_spent))
    return Cost(*(new - old for new, old in zip(after, before, strict=True)))


class Progress(Struct, frozen=True, gc=False):
    """How far a response in flight has got."""

    tokens: float
    """The output tokens so far."""
    basis: Literal["reported", "estimated", "projected"]
    """Whether they were `reported` by a source, `estimated` from text, or `projected` from time."""


class InFlightCall(Struct, frozen=True, gc=False):
    """A call that has been sent and has not ended yet."""

    call: CallView
    """The call, as far as it is known."""
    tokens_per_s: float | None
    """The model's speed, which is learned from its finished calls or else published."""
    stalls_at: float
    """The time from which its silence counts as a stall, and no longer as thinking."""

    def progress(self, now: float) -> Progress | None:
        """Return the output so far, or None if it can be neither counted nor projected.

        While the model is silent, it is taken to be writing at its usual speed.
        """
        event = self.call.event
        counted = self.call.output or 0
        silent_s = self._silent_s(now)
        if silent_s and self.tokens_per_s and event.is_single:
            return Progress(counted + silent_s * self.tokens_per_s, "projected")
        if not counted:
            return None
        return Progress(counted, "reported" if event.basis in (None, "reported") else "estimated")

    def _silent_s(self, now: float) -> float:
        """How long the model has worked without its output being counted."""
        event = self.call.event
        started = event.started or now
        if not self.call.output:
            return max(0.0, now - started)
        silent_s = now - (event.at or started)
        if silent_s < _QUIET_S:
            silent_s = 0.0
        if event.basis == "lower_bound" and event.first_token is not None:
            # The count leaves out the thinking that came before the first token.
            silent_s += max(0.0, event.first_token - started - _QUIET_S)
        return silent_s


class Activity(Struct, frozen=True, gc=False):
    """What an agent is doing.

    Attributes:
        doing: One word for it. `waiting` is for its children and `idle` for the user.
        since: When that began.
        tool: The name of the tool that is open.
        waiting_for: `children`, `prompt`, `permission` or `question`, if the agent waits.
        is_guess: Whether `waiting_for` is inferred, and not stated by a log.
        may_be_prompt: Whether a `silent` agent could as well be in a long tool or at a prompt.
        failed_attempts: How many attempts at its latest call have failed. While the agent is
            busy, it is trying again.
        error: Why the agent, or its last attempt, failed.
        summary: The command or file of the open tool, as for `Tool.summary`.
        died: Whether it has `failed` because its process ended in the middle of a turn.
    """

    doing: Doing
    since: float | None = None
    tool: str | None = None
    waiting_for: str | None = None
    is_guess: bool = False
    may_be_prompt: bool = False
    failed_attempts: int = 0
    error: str | None = None
    summary: str | None = None
    died: bool = False

    @property
    def needs_user(self) -> bool:
        """Whether the agent cannot go on until the user gives a permission or an answer."""
        return self.waiting_for in ("permission", "question")

    @property
    def busy(self) -> bool:
        """Whether the agent itself is at work."""
        return self.doing in ("model", "tool", "running")


class Burn(Struct, frozen=True, gc=False):
    """A rate of spending."""

    tokens_per_min: float = 0.0
    """The input and output tokens in a minute."""
    usd_per_hour: float = 0.0
    """The dollars in an hour."""


class Workplace(Struct, frozen=True, gc=False):
    """Where an agent works. What its own log does not tell is inherited from its parent."""

    cwd: str | None = None
    """The folder that it works in."""
    project: str | None = None
    """The name of the repository where that is known, and otherwise the last part of `cwd`."""
    branch: str | None = None
    """The git branch that it works on."""


class ContextUse(Struct, frozen=True, gc=False):
    """How full an agent's context is. Either figure is None if it is unknown."""

    tokens: int | None = None
    """The last call's input and output, or the size after a later compaction."""
    window: int | None = None
    """The most tokens that the context can hold."""
    is_estimate: bool = False
    """Whether the window is borrowed from a related model, or the tokens are not reported."""

    @property
    def share(self) -> float | None:
        """The share of the window that is filled, where 1 is all of it."""
        if self.tokens is None or self.window is None:
            return None
        return self.tokens / self.window


class AgentView(Struct, frozen=True, kw_only=True, eq=False, gc=False):
    """An agent and its subtree. A view that has not changed stays the same object."""

    id: str
    """The id that its log gave it. It has a prefix only if another log took that id first."""
    parent: str | None
    """The id of the agent that started it, or None for the root of a tree."""
    label: str
    """The name that the screen shows."""
    provider: str | None
    """The name of the provider that reported it."""
    host: str | None
    """The host that it was read from with `--host`, or that its log names."""
    event: Agent
    """All that the sources said about the agent."""
    activity: Activity
    """What it is doing now."""
    calls: tuple[CallView, ...]
    """Its own model calls, in the order of their `time`."""
    flights: tuple[InFlightCall, ...]
    """Its own calls that have not ended yet."""
    tools: tuple[Tool, ...]
    """Its own tool calls."""
    children: tuple["AgentView", ...]
    """The agents that it started."""
    own: Figures
    """The figures of its own calls and tools."""
    total: Figures
    """Its own figures and those of all its descendants."""
    size: int
    """How many agents the subtree has, this one included."""
    busy: int
    """How many agents of the subtree are at work."""
    started: float
    """When the first agent of the subtree started, in epoch seconds."""
    last_active: float
    """When any agent of the subtree was last heard of, in epoch seconds."""
    workplace: Workplace = Workplace()
    """The folder, project and branch that it works in."""
    context: ContextUse = ContextUse()
    """How full its context is."""
    pid: int | None = None
    """The process of its session. A subagent has that of its root."""
    alive: bool | None = None
    """Whether its session can still work, or None if that cannot be told."""
    needing_user: int = 0
    """How many prompts in the subtree wait for a permission or an answer."""

    @property
    def state(self) -> str:
        """`running`, `waiting`, `done`, `failed`, or `silent` if it went quiet while at work."""
        if self.activity.busy:
            return "running"
        if self.activity.doing == "idle":
            return "waiting"
        return self.activity.doing

    def walk(self) -> Iterator["AgentView"]:
        """Yield the agent and all its descendants, parents first."""
        stack = [self]
        while stack:
            agent = stack.pop()
            yield agent
            stack.extend(reversed(agent.children))

    def spending(self, start: float, end: float) -> tuple[float, float]:
        """Return its own tokens and dollars between two times.

        Each call is spread evenly over its duration.
        """
        tokens = 0.0
        usd = 0.0
        for call in reversed(self.calls):
            ended = call.time
            if ended is None or ended <= start:
                break
            share = _share_within(call.event.started, ended, start, end)
            if share <= 0:
                continue
            if (usage := call.event.usage) is not None:
                tokens += share * ((usage.input or 0) + (usage.output or 0))
            if (cost := call.cost) is not None:
                usd += share * cost.total
        return tokens, usd

    def burn(self, now: float, *, own: bool = False) -> Burn:
        """Return the subtree's rate of spending over the last minute, or only the agent's own."""
        start = now - BURN_WINDOW_S
        tokens = 0.0
        usd = 0.0
        stack = [self]
        while stack:
            agent = stack.pop()
            if agent.last_active <= start:
                continue
            agent_tokens, agent_usd = agent.spending(start, now)
            tokens += agent_tokens
            usd += agent_usd
            if not own:
                stack.extend(agent.children)
        return Burn(tokens * 60 / BURN_WINDOW_S, usd * 3600 / BURN_WINDOW_S)


def _share_within(started: float | None, ended: float, start: float, end: float) -> float:
    """For a call that ends after `start`, the share of it that lies in `start` to `end`."""
    if started is None or started >= ended:
        return 1.0 if ended <= end else 0.0
    return (min(ended, end) - max(started, start)) / (ended - started)


class View(Struct, frozen=True, kw_only=True, eq=False):
    """Everything in the window of time that the user chose."""

    now: float
    """The time of the view, in epoch seconds."""
    trees: tuple[AgentView, ...] = ()
    """The root agent of each tree, oldest first."""
    alerts: tuple[Alert, ...] = ()
    """The alerts that are listed now."""
    problems: tuple[Problem, ...] = ()
    """What has gone wrong, such as a broken line or a plugin that failed."""
    links: tuple[tuple[str, str], ...] = ()
    """The name and status of each poller that has one."""
    loading: float | None = None
    """How much of the history has been read, from 0 to 1; None once it all has."""
    quotas: tuple[tuple[str | None, Quota], ...] = ()
    """The latest report on each plan's limit, with the host that it came from, if any."""
    spent_today: Spent | None = None
    """What all trees have cost since local midnight, in the window or not. None until known."""
    spent_this_month: Spent | None = None
    """The same for the calendar month."""
    deleted_trees: frozenset[str] = frozenset()
    """The ids of the trees that have lost a log since they were read."""

    def walk(self) -> Iterator[AgentView]:
        """Yield every agent of every tree, parents first."""
        for tree in self.trees:
            yield from tree.walk()

    def totals(self) -> Figures:
        """Return the figures of all trees together."""
        return Figures.sum(tree.total for tree in self.trees)
