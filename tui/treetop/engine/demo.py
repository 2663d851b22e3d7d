"""A simulated fan-out: a Muse Spark orchestrator over twenty Gemini Flash-Lite workers."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from treetop.api import Agent, Call, Event, Tool, Usage

LEAD_MODEL = "muse-spark-1.2"
WORKER_MODEL = "gemini-3.5-flash-lite"
_TOKENS_PER_S = {LEAD_MODEL: 165.0, WORKER_MODEL: 343.6}
_CAP = 65_536
_MAX_USUAL_OUTPUT = 3900
# The run starts this long before the demo opens, and goes on for up to this long after.
_PAST_S = 400.0
_FUTURE_S = 600.0
_SPAWN_EVERY_S = 2.5
_USUAL_TURN_S = 12
_TOOLS = ("read", "read", "grep", "bash", "edit", "pytest")
_SLOW_TOOLS = ("bash", "pytest")
# The lead's two calls before it delegates, and its one call after.
_PLANNING_USAGE = (
    Usage(input=31_000, cache_read=0, output=900, reasoning=450),
    Usage(input=40_000, cache_read=29_000, output=2600, reasoning=1300),
)
_SUMMARY_USAGE = Usage(input=64_000, cache_read=38_000, output=1800, reasoning=700)


class Runaway(NamedTuple):
    """One response that goes on thinking until it is near the cap, or at it."""

    starts_after_s: float
    output: int


class Habits(NamedTuple):
    """How a worker behaves. Times count from when the demo opens, and are negative before it."""

    output: int = 620
    """The median output of a call, in tokens."""
    thinking: float = 0.3
    """The share of the output that is reasoning."""
    cached: bool = True
    ends_after_s: float | None = None
    runaway: Runaway | None = None


WORKERS = {
    "parse invoices": Habits(),
    "write schema": Habits(runaway=Runaway(starts_after_s=-145.0, output=62_911)),
    "dump tables": Habits(runaway=Runaway(starts_after_s=-290.0, output=_CAP)),
    "check links": Habits(output=380, thinking=0),
    "map tax rules": Habits(output=1250, thinking=0.92),
    "port refunds": Habits(),
    "port coupons": Habits(output=480),
    "audit currency": Habits(cached=False),
    "backfill ledger": Habits(output=900),
    "trace webhooks": Habits(ends_after_s=-40),
    "rename columns": Habits(output=420, thinking=0.1),
    "verify totals": Habits(thinking=0.55),
    "index receipts": Habits(),
    "draft rollback": Habits(ends_after_s=-95),
    "lint migrations": Habits(output=450, thinking=0.1),
    "diff statements": Habits(output=800),
    "mock gateway": Habits(ends_after_s=25),
    "update fixtures": Habits(),
    "review queries": Habits(output=950, thinking=0.6),
    "document api": Habits(output=1000, thinking=0.15),
}


def simulate(now: float, seed: int) -> Iterator[Event]:
    """The events of the whole run, which is some minutes old at `now`.

    One worker nears its cap eight seconds after `now`.
    """
    random = Random(seed)
    at = now - _PAST_S
    yield Agent(id="lead", label="migrate billing", provider="demo", state="running", at=at)
    for index, usage in enumerate(_PLANNING_USAGE):
        call = _call(f"lead/{index}", "lead", LEAD_MODEL, at, usage, random)
        yield call
        at = (call.ended or at) + 0.4

    all_ended_at = at
    for index, (label, habits) in enumerate(WORKERS.items()):
        worker = _Worker(f"w{index + 1:02}", habits, now, Random(random.random()))
        yield from worker.run(label, at + _SPAWN_EVERY_S * index)
        all_ended_at = max(all_ended_at, worker.at)
    yield Tool(
        id="delegate", agent="lead", name="delegate", started=at, ended=all_ended_at, waits=True
    )

    call = _call("lead/end", "lead", LEAD_MODEL, all_ended_at, _SUMMARY_USAGE, random)
    yield call
    yield Agent(id="lead", state="done", at=call.ended)


class _Worker:
    """Simulates one worker. It owns that worker's clock, `at`, and the size of its context."""

    def __init__(self, agent_id: str, habits: Habits, now: float, random: Random) -> None:
        self.at = now
        self._id = agent_id
        self._habits = habits
        self._opened_at = now
        self._random = random
        if habits.ends_after_s is None:
            self._ends_at = now + random.uniform(0.4, 1) * _FUTURE_S
        else:
            self._ends_at = now + habits.ends_after_s
        self._context_tokens = random.randint(9000, 16_000)
        self._cached_tokens = 0
        self._runaway_to_come = habits.runaway

    def run(self, label: str, started: float) -> Iterator[Event]:
        """Alternate calls and tools until the time is up, or a response is cut off."""
        self.at = started
        yield Agent(
            id=self._id, parent="lead", label=label, provider="demo", state="running", at=self.at
        )
        turn = 0
        while self.at < self._ends_at:
            call = self._call_model(turn)
            yield call
            if call.stop == "length":
                yield Agent(id=self._id, state="failed", at=self.at)
                return
            yield self._use_tool(turn)
            self._grow_context()
            turn += 1
        yield Agent(id=self._id, state="done", at=self.at)

    def _call_model(self, turn: int) -> Call:
        output = round(self._habits.output * self._random.lognormvariate(0, 0.5))
        output = min(_MAX_USUAL_OUTPUT, output)
        thinking = min(0.98, self._habits.thinking * self._random.uniform(0.8, 1.1))

        runaway = self._runaway_to_come
        if runaway is not None:
            runaway_at = self._opened_at + runaway.starts_after_s
            # If another usual turn would overshoot the runaway's start, wait for that instead.
            if self.at + _USUAL_TURN_S >= runaway_at:
                self.at = max(self.at, runaway_at)
                self._runaway_to_come = None
                output = runaway.output
                thinking = 0.94

        usage = Usage(
            input=self._context_tokens,
            cache_read=self._cached_tokens if self._habits.cached else 0,
            output=output,
            reasoning=round(output * thinking),
        )
        call = _call(f"{self._id}/{turn}", self._id, WORKER_MODEL, self.at, usage, self._random)
        self.at = call.ended or self.at
        return call

    def _use_tool(self, turn: int) -> Tool:
        name = self._random.choice(_TOOLS)
        started = self.at
        ended = started + self._random.lognormvariate(1.7 if name in _SLOW_TOOLS else 0, 0.7)
        self.at = ended + 0.05
        return Tool(
            id=f"{self._id}/{turn}",
            agent=self._id,
            name=name,
            started=started,
            ended=ended,
            digest=str(turn),
        )

    def _grow_context(self) -> None:
        self._cached_tokens = round(self._context_tokens * self._random.uniform(0.8, 0.98))
        self._context_tokens += self._random.randint(300, 1200)


def _call(
    call_id: str, agent: str, model: str, started: float, usage: Usage, random: Random
) -> Call:
    """A finished call that took as long as its model needs for this much output."""
    first_token = started + random.uniform(0.35, 1.1)
    return Call(
        id=call_id,
        agent=agent,
        model=model,
        started=started,
        first_token=first_token,
        ended=first_token + (usage.output or 0) / _TOKENS_PER_S[model],
        stop="length" if usage.output == _CAP else "tool",
        usage=usage,
    )
