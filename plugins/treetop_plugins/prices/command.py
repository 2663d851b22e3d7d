"""The `treetop prices` command, which looks up and updates prices and caps."""

import json

import click

from treetop.api import Context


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
        from treetop_plugins.prices.lookup import find_models, model_row
        from treetop_plugins.prices.text import rows_as_text

        rows = [model_row(context.prices, model) for model in find_models(context.prices, names)]
        if as_json:
            click.echo(json.dumps({"schema": 1, "models": rows}, indent=2))
        else:
            click.echo(rows_as_text(rows, with_variants=bool(names)))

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
