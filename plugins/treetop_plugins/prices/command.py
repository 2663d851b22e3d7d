"""The `treetop prices` command, which looks up and updates prices and caps."""

import json
import time
from typing import Any

import click
import msgspec

from treetop.api import UNKNOWN, Context, Limits, Price, PriceList, Rates, UserError, printable

_RATE_HEADINGS = {
    "input": "INPUT",
    "cache_read": "CACHE READ",
    "cache_write": "WRITE 5M",
    "cache_write_1h": "WRITE 1H",
    "output": "OUTPUT",
    "search": "SEARCH",
}
# Few models have these rates, so they are notes and not columns.
_RARE_RATES = {
    "cache_write_12h": "12-hour writes",
    "audio_input": "audio in",
    "audio_output": "audio out",
    "image_output": "images out",
}
_LIMIT_HEADINGS = {"cap": "CAP", "window": "WINDOW"}

Row = dict[str, Any]


class _ShowByDefault(click.Group):
    """A group that runs `show` unless its first argument is a subcommand or asks for help."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in (*self.commands, *ctx.help_option_names):
            args = ["show", *args]
        return super().parse_args(ctx, args)


def prices_command(context: Context) -> click.Command:
    """Return the command, with its subcommands `show` and `update`."""

    @click.group(cls=_ShowByDefault, subcommand_metavar="[MODEL]... | update")
    def prices() -> None:
        """Look up or update prices and caps."""

    @prices.command()
    @click.argument("names", nargs=-1, metavar="[MODEL]...")
    @click.option("--json", "as_json", is_flag=True, help="Print JSON.")
    def show(names: tuple[str, ...], as_json: bool) -> None:
        """Show today's prices and caps of the models with these names, or parts of names."""
        rows = [_row(context.prices, model) for model in _find_models(context.prices, names)]
        if as_json:
            click.echo(json.dumps({"schema": 1, "models": rows}, indent=2))
        else:
            click.echo(_table(rows, with_variants=bool(names)))

    @prices.command()
    @click.option(
        "--router",
        metavar="NAME|URL",
        help="Read a router's list: openrouter, orcarouter or a base URL.",
    )
    @click.option("--prices-url", metavar="URL", help="A mirror of the genai-prices data.")
    @click.option("--caps-url", metavar="URL", help="A mirror of LiteLLM's model table.")
    def update(router: str | None, prices_url: str | None, caps_url: str | None) -> None:
        """Fetch newer prices and caps. If that fails, the old ones stay."""
        from treetop_plugins.prices.update import update_catalogue, update_router

        if router is None or prices_url or caps_url:
            click.echo(update_catalogue(context.state_dir, prices_url, caps_url))
        if router is not None:
            click.echo(update_router(context.state_dir, router))

    return prices


def _find_models(prices: PriceList, names: tuple[str, ...]) -> list[str]:
    """Return the models that the names or parts of names stand for, or all if there are none."""
    listed = sorted(prices.models())
    if not names:
        return listed
    models = []
    for name in names:
        if prices.price(name):
            models.append(name)
            continue
        matches = [model for model in listed if name.lower() in model]
        if not matches:
            hint = f'set one under [prices."{printable(name)}"] in the config file'
            raise UserError(f"No price is known for {printable(name)}; {hint}.")
        models += matches
    return models


def _row(prices: PriceList, model: str) -> Row:
    """Return what is known about a model today, under the keys that the JSON output has."""
    now = time.time()
    price = prices.price(model)
    limits = prices.limits(model) or Limits()
    return {
        "model": printable(model),
        **_rate_fields(price.rates(now) if price else None),
        **msgspec.structs.asdict(limits),
        "priced_as": printable(price.model) if price else None,
        "source": price.source if price else None,
        "estimated": price is not None and price.estimated,
        "notes": _notes(price, now) if price else [],
        "service_tiers": _service_tiers(price, now) if price else {},
        "regions": _regions(price, now) if price else {},
    }


def _rate_fields(rates: Rates | None) -> Row:
    """Return each rate by its name, with None for those that are unknown."""
    if rates is None:
        return dict.fromkeys([*_RATE_HEADINGS, *_RARE_RATES])
    fields = {name: getattr(rates, name) for name in [*_RATE_HEADINGS, *_RARE_RATES]}
    if not rates.search and not rates.is_free:
        fields["search"] = None
    return fields


def _service_tiers(price: Price, now: float) -> dict[str, Row]:
    """Return today's rates in each tier that has its own."""
    tiers = {}
    for tier in price.service_tiers():
        tariff = price.tariff(now, service_tier=tier)
        if tariff.service_tier == tier:
            estimated = price.estimated or tariff.estimated
            tiers[printable(tier)] = _rate_fields(tariff.rates) | {"estimated": estimated}
    return tiers


def _regions(price: Price, now: float) -> dict[str, Row]:
    """Return today's standard rates in each region that has its own."""
    regions = {}
    for region, factor in price.regions:
        fields = _rate_fields(price.rates(now).scaled(factor))
        regions[printable(region)] = fields | {"estimated": price.estimated, "factor": factor}
    return regions


def _notes(price: Price, now: float) -> list[str]:
    """Return what the single row of rates does not show about a price."""
    notes = []
    if price.estimated:
        notes.append(f"priced as {printable(price.model)}")
    current = [each for each in price.tariffs if each.since <= now and not each.service_tier]
    thresholds = {tariff.above_input for tariff in current if tariff.above_input}
    for threshold in sorted(thresholds):
        rates = price.rates(now, threshold + 1)
        if rates != price.rates(now):
            notes.append(f"{rates.input:g} / {rates.output:g} above {threshold:,} input")
    if any(tariff.hours for tariff in current):
        notes.append("varies with the hour")
    if any(tariff.weekdays for tariff in current):
        notes.append("varies with the weekday")
    return notes + _rare_rate_notes(price.rates(now))


def _rare_rate_notes(rates: Rates) -> list[str]:
    notes = []
    for name, label in _RARE_RATES.items():
        rate = getattr(rates, name)
        if rate is not None:
            notes.append(f"{label} {rate:g}")
    return notes


def _table(rows: list[Row], *, with_variants: bool) -> str:
    headings = ["MODEL", *_RATE_HEADINGS.values(), *_LIMIT_HEADINGS.values(), "SOURCE"]
    grid = [headings]
    for row in rows:
        grid.append(_cells(row))
        if with_variants:
            grid += _variant_cells(row)
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines = []
    for model, *figures, source in grid:
        aligned = map(str.rjust, figures, widths[1:])
        lines.append("  ".join([model.ljust(widths[0]), *aligned, source]).rstrip())
    return "\n".join([*lines, "", "US dollars per million tokens, and per thousand searches."])


def _cells(row: Row) -> list[str]:
    limits = {name: UNKNOWN if row[name] is None else f"{row[name]:,}" for name in _LIMIT_HEADINGS}
    if row["window_estimated"]:
        limits["window"] = f"~{limits['window']}"
    source = "; ".join([row["source"] or "unpriced", *row["notes"]])
    return [row["model"], *_rate_cells(row), *limits.values(), source]


def _variant_cells(row: Row) -> list[list[str]]:
    """Return the lines under a model, one for each of its tiers and regions."""
    no_limits = [""] * len(_LIMIT_HEADINGS)
    lines = []
    for tier, rates in row["service_tiers"].items():
        lines.append([f"  tier {tier}", *_rate_cells(rates), *no_limits, ""])
    for region, rates in row["regions"].items():
        note = f"{rates['factor']:g} times the rates of any tier"
        lines.append([f"  region {region}", *_rate_cells(rates), *no_limits, note])
    return lines


def _rate_cells(row: Row) -> list[str]:
    mark = "~" if row["estimated"] else ""
    return [UNKNOWN if row[name] is None else f"{mark}{row[name]:g}" for name in _RATE_HEADINGS]
