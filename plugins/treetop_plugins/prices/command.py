"""`treetop prices`."""

import json
import time
from typing import Any

import click
import msgspec

from treetop.api import Context, Limits, Price, Tariff, UserError, printable

_RATES = ("input", "cache_read", "cache_write", "cache_write_1h", "output", "search")


class _ModelsOrCommand(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = bool(args) and args[0] in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, args if named else ["show", *args])


def prices_command(context: Context) -> click.Command:
    @click.group(cls=_ModelsOrCommand, subcommand_metavar="[MODEL]... | update")
    def prices() -> None:
        """Look up or update prices and caps."""

    @prices.command()
    @click.argument("names", nargs=-1, metavar="[MODEL]...")
    @click.option("--json", "as_json", is_flag=True, help="Print JSON.")
    def show(names: tuple[str, ...], as_json: bool) -> None:
        """Show today's prices and caps of the models with these names, or parts of names."""
        rows = [_describe(context, model) for model in _models(context, names)]
        click.echo(json.dumps({"schema": 1, "models": rows}, indent=2) if as_json else _table(rows))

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


def _models(context: Context, names: tuple[str, ...]) -> list[str]:
    listed = sorted(context.prices.models())
    models = [] if names else listed
    for name in names:
        found = (
            [name]
            if context.prices.price(name)
            else [model for model in listed if name.lower() in model]
        )
        if not found:
            hint = f'set one under [prices."{printable(name)}"] in the config file'
            raise UserError(f"No price is known for {printable(name)}; {hint}.")
        models += found
    return models


def _describe(context: Context, model: str) -> dict[str, Any]:
    price, limits, now = (
        context.prices.price(model),
        context.prices.limits(model) or Limits(),
        time.time(),
    )
    rates = msgspec.structs.asdict(price.rates(now)) if price else {}
    return {
        "model": printable(model),
        **{name: rates.get(name) for name in _RATES},
        **msgspec.structs.asdict(limits),
        "priced_as": price and printable(price.model),
        "source": price and price.source,
        "estimated": bool(price and price.estimated),
        "notes": _notes(price, now) if price else [],
    }


def _notes(price: Price, now: float) -> list[str]:
    notes = [f"priced as {printable(price.model)}"] * price.estimated
    current: list[Tariff] = [
        each for each in price.tariffs if each.since <= now and not each.service_tier
    ]
    for above in sorted({each.above_input for each in current if each.above_input}):
        rates = price.rates(now, above + 1)
        if rates != price.rates(now):
            notes.append(f"{rates.input:g} / {rates.output:g} above {above:,} input")
    return notes + ["varies with the hour"] * any(each.hours for each in current)


def _table(rows: list[dict[str, Any]]) -> str:
    lines = [
        [
            "MODEL",
            "INPUT",
            "CACHE READ",
            "WRITE 5M",
            "WRITE 1H",
            "OUTPUT",
            "SEARCH",
            "CAP",
            "WINDOW",
            "SOURCE",
        ]
    ]
    for row in rows:
        mark = "~" * row["estimated"]
        rates = ["–" if row[name] is None else f"{mark}{row[name]:g}" for name in _RATES]
        limits = ["–" if row[name] is None else f"{row[name]:,}" for name in ("cap", "window")]
        lines.append(
            [row["model"], *rates, *limits, "; ".join([row["source"] or "unpriced", *row["notes"]])]
        )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, middle, widths[1:]), last])
        for first, *middle, last in lines
    ]
    return "\n".join([*table, "", "US dollars per million tokens, and per thousand searches."])
