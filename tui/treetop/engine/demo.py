"""A simulated fan-out: a Muse Spark orchestrator over twenty Gemini Flash-Lite workers."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from treetop.api import Agent, Call, Event, Tool, Usage

LEAD_MODEL, WORKER_MODEL = "muse-spark-1.2", "gemini-3.5-flash-lite"
_TOKENS_PER_S = {LEAD_MODEL: 165.0, WORKER_MODEL: 343.6}
_CAP = 65_536
_PAST_S, _FUTURE_S = 400.0, 600.0
_TOOLS = ("read", "read", "grep", "bash", "edit", "pytest")


class Habits(NamedTuple):
    output: int = 620
    thinking: float = 0.3
    cached: bool = True
    ends_after_s: float | None = None
    """From the moment the demo opens; negative if before."""
    runaway: tuple[float, int] | None = None
    """When one response starts to think without end, and where it stops."""


WORKERS = {
    "parse invoices": Habits(),
    "write schema": Habits(runaway=(-145.0, 62_911)),
    "dump tables": Habits(runaway=(-290.0, _CAP)),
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
    """The whole run, which is some minutes old at `now`. A worker nears its cap eight seconds later."""
    random, start = Random(seed), now - _PAST_S
    yield Agent(id="lead", label="migrate billing", provider="demo", state="running", at=start)
    at = start
    for index, output in enumerate((900, 2600)):
        usage = Usage(
            input=31_000 + 9000 * index,
            cache_read=29_000 * index,
            output=output,
            reasoning=output // 2,
        )
        call = _call(f"lead/{index}", "lead", LEAD_MODEL, at, usage, random)
        yield call
        at = (call.ended or at) + 0.4
    finished = at
    for index, (label, habits) in enumerate(WORKERS.items()):
        for event in _work(
            f"w{index + 1:02}", label, habits, at + 2.5 * index, now, Random(random.random())
        ):
            finished = max(finished, event.at or 0) if isinstance(event, Agent) else finished
            yield event
    yield Tool(id="delegate", agent="lead", name="delegate", started=at, ended=finished, waits=True)
    usage = Usage(input=64_000, cache_read=38_000, output=1800, reasoning=700)
    call = _call("lead/end", "lead", LEAD_MODEL, finished, usage, random)
    yield call
    yield Agent(id="lead", state="done", at=call.ended)


def _work(
    name: str, label: str, habits: Habits, at: float, now: float, random: Random
) -> Iterator[Event]:
    yield Agent(id=name, parent="lead", label=label, provider="demo", state="running", at=at)
    until = now + (
        random.uniform(0.4, 1) * _FUTURE_S if habits.ends_after_s is None else habits.ends_after_s
    )
    context, cached, runaway, turn = random.randint(9000, 16_000), 0, habits.runaway, 0
    while at < until:
        output = min(3900, round(habits.output * random.lognormvariate(0, 0.5)))
        reasoning = round(output * min(0.98, habits.thinking * random.uniform(0.8, 1.1)))
        if runaway is not None and at + 12 >= now + runaway[0]:
            at, output = max(at, now + runaway[0]), runaway[1]
            reasoning, runaway = round(output * 0.94), None
        usage = Usage(
            input=context, cache_read=cached * habits.cached, output=output, reasoning=reasoning
        )
        call = _call(f"{name}/{turn}", name, WORKER_MODEL, at, usage, random)
        at = call.ended or at
        yield call
        if call.stop == "length":
            yield Agent(id=name, state="failed", at=at)
            return
        tool = random.choice(_TOOLS)
        done = at + random.lognormvariate(1.7 if tool in ("bash", "pytest") else 0, 0.7)
        yield Tool(
            id=f"{name}/{turn}", agent=name, name=tool, started=at, ended=done, digest=f"{turn}"
        )
        cached, context = (
            round(context * random.uniform(0.8, 0.98)),
            context + random.randint(300, 1200),
        )
        at, turn = done + 0.05, turn + 1
    yield Agent(id=name, state="done", at=at)


def _call(name: str, agent: str, model: str, started: float, usage: Usage, random: Random) -> Call:
    first_token = started + random.uniform(0.35, 1.1)
    return Call(
        id=name,
        agent=agent,
        model=model,
        started=started,
        first_token=first_token,
        ended=first_token + (usage.output or 0) / _TOKENS_PER_S[model],
        stop="length" if usage.output == _CAP else "tool",
        usage=usage,
    )
