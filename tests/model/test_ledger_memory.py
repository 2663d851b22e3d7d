"""The ledger keeps no entry for a call that only one source has told of."""

import sys

from treetop.api import Call, Usage
from treetop.model.ledger import Ledger


def settled_ledger(calls):
    ledger = Ledger()
    ledger.apply("log", calls)
    ledger.settle()
    return ledger


def test_plain_calls_take_no_objects_of_their_own_even_after_pruning():
    calls = [Call(id=f"c{n}", agent="kept") for n in range(5000)]
    blocks_before = sys.getallocatedblocks()
    ledger = settled_ledger([*calls, Call(id="old", agent="pruned")])
    assert ledger.forget({"pruned"}) == {"log"}
    assert sys.getallocatedblocks() - blocks_before < len(calls) / 2


def test_a_folded_call_can_be_revised_and_taken_back():
    first = Call(id="c", agent="a", model="m")
    ledger = settled_ledger([first])

    ledger.apply("log", [Call(id="c", usage=Usage(output=5))])
    delta = ledger.settle().calls["a"]
    revised = Call(id="c", agent="a", model="m", usage=Usage(output=5))
    assert (delta.removed, delta.added) == ({"c": first}, {"c": revised})

    ledger.drop_source("log")
    delta = ledger.settle().calls["a"]
    assert (delta.removed, delta.added) == ({"c": revised}, {})
