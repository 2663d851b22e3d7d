"""A call with `breakdown_of` adds reasoning and cache writes to other calls."""

import pytest
from msgspec import structs

from treetop.api import Call, CallView, Figures, PriceAndLimits, Rates, Usage

RATES = Rates(input=2, output=10, cache_write=2.5)
TERMS = PriceAndLimits(model="m", cap=None, window=None, price=None, rates=RATES)


def figures_of(*calls):
    return Figures.of_calls([CallView(call, TERMS) for call in calls])


def test_it_gives_the_figures_of_calls_that_have_all_their_counts():
    counts = Usage(input=1000, cache_read=0, output=500)
    parts = Usage(cache_write=800, reasoning=300)
    whole = structs.replace(counts, cache_write=800, reasoning=300)
    wanted = figures_of(Call(id="a", ended=5, usage=whole))
    found = figures_of(
        Call(id="a", ended=5, usage=counts),
        Call(id="b", ended=5, usage=parts, responses=0, breakdown_of=1),
    )
    for name in ("calls", "input", "output", "cache_write", "reasoning", "incomplete"):
        assert getattr(found, name) == getattr(wanted, name)
    assert structs.astuple(found.cost) == pytest.approx(structs.astuple(wanted.cost))


def test_a_call_that_it_does_not_cover_makes_the_reasoning_a_lower_bound():
    calls = [Call(id=name, ended=5, usage=Usage(input=9, output=9)) for name in "ab"]
    breakdown = Call(id="c", ended=5, usage=Usage(reasoning=3), responses=0, breakdown_of=1)
    assert "reasoning" in figures_of(*calls, breakdown).incomplete


def test_without_all_its_calls_the_reasoning_is_an_estimate():
    call = Call(id="a", ended=5, usage=Usage(input=9, output=9))
    breakdown = Call(id="b", ended=5, usage=Usage(reasoning=3), responses=0, breakdown_of=2)
    assert figures_of(call, breakdown).mark("reasoning") == "~"
