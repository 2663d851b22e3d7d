"""Hypothesis strategies for sources that revise, repeat, share and withdraw their events."""

from hypothesis import strategies as st
from msgspec import UNSET, structs

from tests.support.events import LITE, SPARK, T0
from treetop.api import Agent, Call, Tool, Usage

SOURCES = {"log a": None, "log b": None, "tap": "wire", "spans": "trace"}
"""The origin of each source's events."""

# Few distinct values, so that ids, sizes and times often collide.
AGENT_IDS = st.sampled_from(["a", "b", "c", "d"])
TIMES = st.sampled_from([T0 + offset for offset in (0, 0.1, 0.7, 3.3, 20.9, 41.3, 60)])


def optional(values):
    return st.none() | values


USAGES = st.builds(
    Usage.fitted,
    input=st.sampled_from([25_000, 25_000, None, 333]),
    output=st.sampled_from([1500, 1500, None, 7, 8000, 70_000]),
    cache_read=optional(st.just(111)),
    reasoning=optional(st.just(5)),
)
FINISHED_CALLS = st.builds(
    Call,
    id=st.sampled_from([f"c{number}" for number in range(12)]),
    agent=AGENT_IDS,
    model=st.sampled_from([LITE, LITE, SPARK, "unheard-of"]),
    started=TIMES,
    ended=TIMES,
    stop=st.sampled_from(["end", "length", None]),
    usage=USAGES,
)
ODD_CALLS = st.builds(
    structs.replace,
    FINISHED_CALLS,
    started=optional(TIMES),
    first_token=optional(TIMES),
    ended=optional(TIMES),
    stop=st.sampled_from([None, "end", "length", "error", "lost"]),
    usage=optional(USAGES),
    basis=st.sampled_from([None, "estimated", "lower_bound"]),
    responses=st.sampled_from([UNSET, UNSET, None, 0, 3]),
    cost_usd=optional(st.just(0.1)),
    retries=optional(st.just(2)),
    claim=optional(st.just(True)),
)
TOOLS = st.builds(
    Tool,
    id=st.sampled_from([f"t{number}" for number in range(6)]),
    agent=AGENT_IDS,
    started=optional(TIMES),
    ended=optional(TIMES),
    waits=optional(st.just(True)),
)
AGENTS = st.builds(
    Agent,
    id=AGENT_IDS,
    parent=optional(AGENT_IDS),
    state=st.sampled_from([None, "running", "waiting", "done"]),
    started=optional(TIMES),
    partial=st.sampled_from([None, None, True]),
    provisional=optional(st.booleans()),
)
UPSERTS = st.one_of(FINISHED_CALLS, ODD_CALLS, TOOLS, AGENTS)
WITHDRAWALS = UPSERTS.map(lambda event: type(event)(id=event.id, withdrawn=True))


@st.composite
def _step(draw):
    source = draw(st.sampled_from(list(SOURCES)))
    kind = draw(st.sampled_from(["upsert"] * 16 + ["withdraw"] * 3 + ["drop"]))
    if kind == "drop":
        return source, None
    event = draw(UPSERTS if kind == "upsert" else WITHDRAWALS)
    return source, structs.replace(event, origin=SOURCES[source])


STEPS = st.lists(_step(), min_size=20, max_size=60)
"""Pairs of a source and its next event. An event of None drops all that the source has said."""
