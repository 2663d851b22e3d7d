"""The flags that override the config file, and the `Runtime` that is built from both."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from msgspec import structs

from treetop.cli.options import POSITIVE, CommandFunction, option_group
from treetop.engine.config import Config, with_notify_targets
from treetop.engine.runtime import Runtime, load_config

_setting_options = option_group(
    click.option(
        "--cap",
        type=click.IntRange(1, 10**12),
        metavar="N",
        help="The output cap of every model, in tokens.",
    ),
    click.option("--budget", type=POSITIVE, metavar="USD", help="Alert when a tree costs more."),
    click.option("--ascii", "ascii_only", is_flag=True, default=None, help="Use only ASCII."),
    click.option(
        "--details",
        is_flag=True,
        default=None,
        help="Let tools' commands and files into output and notifiers.",
    ),
    click.option("--no-history", is_flag=True, help="Read only the logs, and store nothing."),
    click.option(
        "--config",
        "config_file",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Another config file.",
    ),
    click.option("--disable", metavar="PLUGIN", multiple=True, help="Leave a plugin out."),
)


def with_runtime(function: CommandFunction) -> CommandFunction:
    """Add the settings' flags to a command, and pass it a `Runtime` as its first argument.

    `--refresh`, `--notify` and `--since` are settings too, on the commands that have them.
    """

    @_setting_options
    @functools.wraps(function)
    def command(
        *,
        config_file: Path | None,
        cap: int | None,
        budget: float | None,
        ascii_only: bool | None,
        details: bool | None,
        no_history: bool,
        disable: Sequence[str],
        refresh: float | None = None,
        notify: Sequence[str] = (),
        **options: Any,
    ) -> Any:
        config = load_config(config_file)
        config = _override(
            config,
            cap=cap,
            ascii=ascii_only,
            details=details,
            history=config.history and not no_history,
            refresh=refresh,
            since=options.get("since"),
            disable=(*config.disable, *disable),
            alerts=structs.replace(config.alerts, budget_usd=budget or config.alerts.budget_usd),
            plugins=with_notify_targets(config.plugins, notify),
        )
        return function(Runtime(config, config_file=config_file), **options)

    return command


def _override(config: Config, **flags: Any) -> Config:
    """Replace the settings whose flags were given. A flag that was not given is None."""
    changes = {name: value for name, value in flags.items() if value is not None}
    return structs.replace(config, **changes)
