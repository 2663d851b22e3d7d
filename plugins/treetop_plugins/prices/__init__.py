"""Prices from genai-prices, caps from LiteLLM, and the `prices` command."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from treetop.api import Context, PriceList, hookimpl
from treetop_plugins.prices.price_list import CataloguePrices

if TYPE_CHECKING:
    import click


@hookimpl
def treetop_prices(context: Context) -> Iterator[PriceList]:
    """Register the bundled prices, with any update that the user has fetched."""
    yield CataloguePrices(context.state_dir, context.report)


@hookimpl
def treetop_commands(context: Context) -> Iterator["click.Command"]:
    """Register `treetop prices`."""
    from treetop_plugins.prices.command import prices_command

    yield prices_command(context)
