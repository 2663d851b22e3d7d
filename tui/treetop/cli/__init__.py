"""The `treetop` command."""

import gc
import importlib
import logging
import re
import sys
from typing import TYPE_CHECKING, Any

import click

from treetop.api import UserError, printable

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

COMMANDS = (
    "compare",
    "completion",
    "demo",
    "doctor",
    "events",
    "plugins",
    "replay",
    "report",
    "snapshot",
    "timeline",
    "top",
    "watch",
)
_COULD_BE_A_COMMAND = re.compile(r"[a-z][a-z0-9-]*")


class Treetop(click.Group):
    """Imports only the command that is run. Anything that is no command goes to the monitor."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().main(*arguments, **options)
        except UserError as error:
            click.echo(f"treetop: {printable(str(error))}", err=True)
            sys.exit(1)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*COMMANDS, *_plugin_commands(ctx)})

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name in COMMANDS:
            command: click.Command = importlib.import_module(f"{__name__}.{name}").command
            return command
        return _plugin_commands(ctx).get(name) if _COULD_BE_A_COMMAND.fullmatch(name) else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for_group = args[:1] in (["-h"], ["--help"], ["--version"]) or (
            ctx.resilient_parsing and not args
        )
        if not for_group and not (args and self.get_command(ctx, args[0])):
            args = ["top", *args]
        return super().parse_args(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        monitor = self.get_command(ctx, "top")
        if monitor is not None and incomplete.startswith("-"):
            return monitor.shell_complete(ctx, incomplete)
        return super().shell_complete(ctx, incomplete) or [CompletionItem(incomplete, type="file")]


def _plugin_commands(ctx: click.Context) -> dict[str, click.Command]:
    from treetop.engine.runtime import Runtime, load_config

    if "plugin commands" not in ctx.meta:
        commands = Runtime(load_config()).plugins.registered("treetop_commands")
        ctx.meta["plugin commands"] = {command.name: command for command in commands}
    found: dict[str, click.Command] = ctx.meta["plugin commands"]
    return found


@click.group(
    cls=Treetop,
    subcommand_metavar="[PATH]... | COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="treetop-tui", prog_name="treetop")
def treetop() -> None:
    """top for agent trees.

    With no command it opens the live monitor, on the logs in PATH or in the usual places. `treetop top --help`
    lists the monitor's options, and `treetop demo` shows it on a simulated fan-out.
    """


def main() -> None:
    # This keeps what plugins and libraries log off standard error too.
    logging.getLogger().addHandler(logging.NullHandler())
    try:
        treetop(prog_name="treetop")
    finally:
        gc.freeze()  # or the interpreter would search all that was read for garbage, just to exit
