"""The `treetop` command: it finds the subcommand to run, and turns errors into exit statuses."""

import gc
import importlib
import logging
import os
import re
import sys
from typing import TYPE_CHECKING, Any

import click

from treetop.api import UserError, printable
from treetop.cli import commands, debug_option

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from treetop.ingest.plugins import Plugins

_DEFAULT_COMMAND = "top"
# These end before garbage can pile up, and collecting it would add a twentieth to their time.
_BRIEF_COMMANDS = ("report", "snapshot", "status")
_GROUP_FLAGS = ("-h", "--help", "--version")
# Most paths do not look like this, which saves loading the plugins to ask them.
_COMMAND_NAME = re.compile(r"[a-z][a-z0-9-]*")
_PLUGINS_KEY = "treetop.plugins"
_PLUGIN_COMMANDS_KEY = "treetop.plugin_commands"
_STDOUT = 1
_STDERR = 2


class TreetopGroup(click.Group):
    """Imports only the command that is run, and runs the monitor when no command is named."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().main(*arguments, **options)
        except UserError as error:
            click.echo(f"treetop: {printable(str(error))}", err=True)
            sys.exit(1)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*commands.NAMES, *_plugin_commands(ctx)})

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        command: click.Command | None = None
        if name in commands.NAMES:
            command = importlib.import_module(f"{commands.__name__}.{name}").command
        elif _COMMAND_NAME.fullmatch(name):
            command = _plugin_commands(ctx).get(name)
        if command is not None:
            debug_option.add_debug_option(command)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        debug_option.prepare_debug_log(ctx, args)
        try:
            return super().parse_args(ctx, self._normalise(ctx, args))
        except Exception:
            # Click leaves a context open if parsing fails, and the debug log with it.
            ctx.close()
            raise

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        """Offer the monitor's options for a dash, and otherwise commands or else files."""
        from click.shell_completion import CompletionItem

        monitor = self.get_command(ctx, _DEFAULT_COMMAND)
        if monitor is not None and incomplete.startswith("-"):
            return monitor.shell_complete(ctx, incomplete)
        return super().shell_complete(ctx, incomplete) or [CompletionItem(incomplete, type="file")]

    def _normalise(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Put the arguments in the form `[--debug FILE] COMMAND ...` that a group can parse."""
        debug_args, args = debug_option.split_leading_debug_option(args)
        if self._needs_default_command(ctx, args):
            if args and not ctx.resilient_parsing:
                _refuse_unavailable_command(ctx, args[0])
            args = [_DEFAULT_COMMAND, *args]
        elif args and self._is_group_with_debug_option(ctx, args[0]):
            # Such a group may look for its subcommand in the very next word, as this one does.
            later_debug_args, rest = debug_option.split_leading_debug_option(args[1:])
            debug_args += later_debug_args
            args = [args[0], *rest]
        return [*debug_args, *args]

    def _needs_default_command(self, ctx: click.Context, args: list[str]) -> bool:
        if not args:
            # Parsing is resilient while the shell completes a word, which may yet be a command.
            return not ctx.resilient_parsing
        return args[0] not in _GROUP_FLAGS and self.get_command(ctx, args[0]) is None

    def _is_group_with_debug_option(self, ctx: click.Context, name: str) -> bool:
        command = self.get_command(ctx, name)
        return isinstance(command, click.Group) and debug_option.takes_debug_option(command)


def _plugins(ctx: click.Context) -> "Plugins":
    """The plugins under the usual config file. They are loaded once, and kept in the context."""
    from treetop.engine.runtime import Runtime, load_config

    if _PLUGINS_KEY not in ctx.meta:
        ctx.meta[_PLUGINS_KEY] = Runtime(load_config()).plugins
    plugins: Plugins = ctx.meta[_PLUGINS_KEY]
    return plugins


def _refuse_unavailable_command(ctx: click.Context, word: str) -> None:
    """Raise UserError if a word that is no path may be a command of a disabled or broken plugin.

    Such a plugin cannot be asked for its commands, so its name and its module's stand in for them.
    """
    if not _COMMAND_NAME.fullmatch(word) or os.path.exists(word):
        return
    from treetop.engine.runtime import config_path

    for name, plugin in _plugins(ctx).all.items():
        if word not in (name, plugin.point.module.rpartition(".")[2]):
            continue
        refusal = f"{word} is neither a command nor a path, and the plugin {name}"
        if plugin.disabled:
            raise UserError(f"{refusal} is disabled; take it out of `disable` in {config_path()}.")
        if plugin.failure:
            raise UserError(f"{refusal} is broken: {plugin.failure.rstrip('.')}.")


def _plugin_commands(ctx: click.Context) -> dict[str, click.Command]:
    """The plugins' commands by name. They are loaded once, and kept in click's context."""
    from treetop.cli.plugin_reading import add_reading_options

    if _PLUGIN_COMMANDS_KEY not in ctx.meta:
        registered = _plugins(ctx).registered_by_plugin("treetop_commands")
        ctx.meta[_PLUGIN_COMMANDS_KEY] = {
            command.name: add_reading_options(command, plugin_name)
            for plugin_name, command in registered
        }
    by_name: dict[str, click.Command] = ctx.meta[_PLUGIN_COMMANDS_KEY]
    return by_name


@click.group(
    cls=TreetopGroup,
    params=[debug_option.DebugOption()],
    subcommand_metavar="[PATH]... | COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="treetop-tui", prog_name="treetop")
def treetop() -> None:
    """top for agent trees.

    With no command it opens the live monitor, on the logs in PATH or in the usual places.
    `treetop top --help` lists the monitor's options, and `treetop demo` shows it on a simulated
    fan-out.
    """


def main() -> None:
    """Run the command that the arguments name, in a process that ends afterwards."""
    # This keeps what plugins and libraries log off standard error too.
    logging.getLogger().addHandler(logging.NullHandler())
    if sys.argv[1:] and sys.argv[1] in _BRIEF_COMMANDS:
        gc.disable()
    try:
        _run_and_flush()
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would flush again on exit, and complain.
        null_device = os.open(os.devnull, os.O_WRONLY)
        os.dup2(null_device, _STDOUT)
        os.dup2(null_device, _STDERR)
        sys.exit(1)
    finally:
        # Otherwise the interpreter would search all that was read for garbage, just to exit.
        gc.freeze()


def _run_and_flush() -> None:
    try:
        treetop(prog_name="treetop")
    finally:
        # It is None if treetop was started with standard output closed.
        if sys.stdout is not None:
            sys.stdout.flush()
