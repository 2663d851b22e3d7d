"""Gives every command the `--debug FILE` option, those of plugins included."""

import os
from pathlib import Path

import click

from treetop.cli import commands

_FLAG = "--debug"
_LOG_KEY = "treetop.debug_log"


class DebugOption(click.Option):
    """`--debug FILE`. It opens the log itself, so a command's function need not know of it."""

    def __init__(self) -> None:
        super().__init__(
            [_FLAG],
            metavar="FILE",
            type=click.Path(readable=False),
            is_eager=True,
            expose_value=False,
            callback=_open_log,
            help="Write a log, with tracebacks, to this file.",
        )


def add_debug_option(command: click.Command) -> None:
    """Add the option to a command and its subcommands, unless they have their own use for it."""
    has_the_flag = any(_FLAG in parameter.opts for parameter in command.params)
    passes_options_on = command.context_settings.get("ignore_unknown_options", False)
    if not has_the_flag and not passes_options_on:
        command.params.append(DebugOption())
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            add_debug_option(subcommand)


def takes_debug_option(command: click.Command) -> bool:
    """False for a plugin's command that has its own use for `--debug`."""
    return any(isinstance(parameter, DebugOption) for parameter in command.params)


def split_leading_debug_option(args: list[str]) -> tuple[list[str], list[str]]:
    """Split the arguments into the option, if they start with it, and the rest."""
    if args[:1] == [_FLAG] and len(args) > 1:
        return args[:2], args[2:]
    if args and args[0].startswith(f"{_FLAG}="):
        return args[:1], args[1:]
    return [], args


def prepare_debug_log(ctx: click.Context, args: list[str]) -> None:
    """Start collecting records if `--debug` may be among the arguments.

    Only parsing tells whether it is ours, since in `treetop run make --debug` it is not.
    """
    if any(argument.partition("=")[0] == _FLAG for argument in args):
        from treetop.cli.debug_log import DebugLog

        ctx.meta[_LOG_KEY] = ctx.with_resource(DebugLog())


def _open_log(ctx: click.Context, parameter: click.Parameter, value: str | None) -> None:
    # Parsing is resilient while the shell completes a word.
    if value is None or ctx.resilient_parsing:
        return
    if not value or value.startswith("-") or value in commands.NAMES:
        raise click.BadParameter("it needs a file, as in --debug treetop.log")
    ctx.meta[_LOG_KEY].open(Path(os.path.expanduser(value)))
