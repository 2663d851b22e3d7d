"""From tokens to dollars."""

import pytest

from tests.support.events import T0, call
from treetop.api import Cost, Price, PriceList, Rates, Tariff, Usage
from treetop.model.catalogue import Catalogue
from treetop.model.terms import terms_on_model

USUAL = Rates(input=1, output=10)
DEARER = Rates(input=2, output=20)


def price(*tariffs):
    return Price(model="m", source="a test", tariffs=(Tariff(rates=USUAL), *tariffs))


class TwoModels(PriceList):
    def price(self, model):
        if model == "tiered":
            return price(Tariff(rates=DEARER, service_tier="priority"))
        return price()


@pytest.mark.parametrize(("input_tokens", "rates"), [(200_000, USUAL), (200_001, DEARER)])
def test_a_size_tier_begins_one_token_above_its_boundary(input_tokens, rates):
    assert price(Tariff(rates=DEARER, above_input=200_000)).rates(T0, input_tokens) == rates


def test_reasoning_costs_its_own_rate_or_else_that_of_output():
    usage = Usage(output=3_000_000, reasoning=1_000_000)
    assert Rates(input=1, output=10, reasoning=4).cost(usage) == Cost(reasoning=4, answer=20)
    assert USUAL.cost(usage) == Cost(reasoning=10, answer=20)


def test_a_request_fee_is_no_search_fee():
    cost = Rates(input=0, output=0, search=250, request=125).cost(Usage(input=1, searches=2))
    assert (cost.search, cost.request, cost.total) == (0.5, 0.125, 0.625)


@pytest.mark.parametrize(("model", "rates"), [("tiered", DEARER), ("plain", USUAL)])
def test_on_another_model_a_call_keeps_its_service_tier_if_that_model_has_it(model, rates):
    terms = terms_on_model(Catalogue([TwoModels()]), model, call(service_tier="priority"), T0)
    assert (terms.model, terms.rates) == (model, rates)
