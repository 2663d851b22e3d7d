"""A plugin's logs and prices go through the history without its help, and follow its changes."""

import shutil
import time

import pytest

from tests.support.plugins import install, printed_json
from tests.support.surveys import STILL_AFTER_S

PROVIDER = """
    class Lines(Reader):
        def read(self, path, line):
            usage = Usage(input=0, output=int(line) * {factor})
            yield Call(id="c", agent="a", model="own-model", ended=1.7e9, usage=usage)

    class Counts(LogProvider):
        name = "counts"
        patterns = ("*.counts",)

        def reader(self):
            return Lines()

    @hookimpl
    def treetop_providers():
        return [Counts()]
"""
PRICES = """
    import os

    class Prices(PriceList):
        def price(self, model):
            rates = Rates(input=0, output=float(os.environ["DOLLARS"]) * 1e6)
            return Price(model=model, source="a test", tariffs=(Tariff(rates=rates),))

    @hookimpl
    def treetop_prices():
        yield Prices()
"""


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """A folder to install plugins in. The current folder gets a log that only they can read."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with open("run.counts", "w") as log:
        log.write("7\n")
    time.sleep(STILL_AFTER_S)
    return tmp_path


def totals():
    return printed_json("report", "--since", "all")["totals"]


def test_a_provider_is_added_edited_and_removed(site):
    assert not totals()["output"]
    install(site, "counts", PROVIDER.format(factor=1))
    assert totals()["output"] == 7

    module = site / "plugin_counts.py"
    module.write_text(module.read_text().replace("* 1)", "* 10)"))
    assert totals()["output"] == 70

    shutil.rmtree(site / "plugin_counts-1.2.dist-info")
    assert not totals()["output"]


def test_a_price_list_changes_its_prices_but_not_its_code(site, monkeypatch):
    install(site, "counts", PROVIDER.format(factor=1))
    install(site, "own-prices", PRICES)
    for dollars in (1, 2):
        monkeypatch.setenv("DOLLARS", str(dollars))
        assert totals()["cost_usd"] == pytest.approx(7 * dollars)
