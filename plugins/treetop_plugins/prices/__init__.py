"""Prices from genai-prices, caps from LiteLLM, the `prices` command and a screen."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from treetop.api import Context, PluginScreen, PriceList, ScreenContext, hookimpl
from treetop_plugins.prices.price_list import CataloguePrices

if TYPE_CHECKING:
    import click


@hookimpl
def treetop_prices(context: Context) -> Iterator[PriceList]:
    """Register the bundled prices, with any update that the user has fetched."""
    yield CataloguePrices(context.state_dir, context.report)


@hookimpl
def treetop_screens() -> Iterator[PluginScreen]:
    """Register the screen of the prices and caps in use."""

    def create(live: ScreenContext) -> object:
        from treetop_plugins.prices.screen import PricesScreen

        return PricesScreen(live)

    yield PluginScreen(name="prices", description="prices and caps in use", keys="$", create=create)


@hookimpl
def treetop_commands(context: Context) -> Iterator["click.Command"]:
    """Register `treetop prices`."""
    from treetop_plugins.prices.command import prices_command

    yield prices_command(context)
