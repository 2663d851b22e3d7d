"""Options that several commands take."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import click

from treetop.api._gate import Gate
from treetop.engine.runtime import Runtime

CommandFunction = Callable[..., Any]
Decorator = Callable[[CommandFunction], CommandFunction]
AnyCommand = TypeVar("AnyCommand", bound=click.Command)

POSITIVE = click.FloatRange(min=0, min_open=True, max=1e12)


def option_group(*decorators: Decorator) -> Decorator:
    """Combine several options into one decorator. The help lists them in the order given."""

    def decorate(function: CommandFunction) -> CommandFunction:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def hidden_options(*flags: str) -> Callable[[AnyCommand], AnyCommand]:
    """Keep some shared options out of a command's help. Put it above `click.command`.

    The command still accepts them, so that an alias can pass the same flags to every command.
    """

    def hide(command: AnyCommand) -> AnyCommand:
        for parameter in command.params:
            if isinstance(parameter, click.Option) and parameter.opts[0] in flags:
                parameter.hidden = True
        return command

    return hide


paths_argument = click.argument(
    "paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False)
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
fail_on_option = click.option(
    "--fail-on",
    metavar="KIND,...",
    multiple=True,
    help="Exit with status 3 on these kinds of alert, on any, or on empty (no logs); "
    "and with 1 if a host or path cannot be read.",
)
success_option = click.option(
    "--success-at",
    type=float,
    default=1.0,
    metavar="REWARD",
    help="The least reward that is a success [1].",
)
notify_option = click.option(
    "--notify",
    metavar="NAME[=TARGET]",
    multiple=True,
    help="Switch a notifier on: terminal, webhook=URL or command=CMD.",
)
_display_options = option_group(
    click.option(
        "--refresh",
        type=click.FloatRange(0.02, 3600),
        metavar="SECONDS",
        help="Time between frames [0.1, or 1 over ssh].",
    ),
    click.option("--theme", metavar="NAME", help="The theme, for this run."),
)
screen_options = option_group(_display_options, notify_option)
playback_options = option_group(
    _display_options,
    click.option(
        "--notify",
        metavar="NAME[=TARGET]",
        multiple=True,
        help="Has no effect here, since only live alerts are sent.",
    ),
)


def split_commas(values: Iterable[str]) -> list[str]:
    """The items of an option that can be repeated, and can list several items with commas."""
    return [item.strip() for value in values for item in value.split(",")]


def parse_gate(runtime: Runtime, fail_on: Sequence[str]) -> Gate:
    """The gate that `--fail-on` describes."""
    try:
        return Gate.parse(split_commas(fail_on), runtime.rules, runtime.config.alerts.mute)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--fail-on") from None
