"""The options that all reading commands share."""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from msgspec import structs

from treetop.api import Poller, UserError, View
from treetop.engine.config import duration_s
from treetop.engine.monitor import Monitor
from treetop.engine.runtime import Runtime, load_config

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
ALERT_STATUS = 3
POSITIVE = click.FloatRange(min=0, min_open=True, max=1e12)


def _duration(ctx: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    try:
        duration_s(value or "all")
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return value


def together(*decorators: Decorator) -> Decorator:
    return lambda function: functools.reduce(
        lambda inner, decorate: decorate(inner), reversed(decorators), function
    )


paths_argument = click.argument(
    "paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False)
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
fail_on_option = click.option(
    "--fail-on",
    metavar="KIND,...",
    multiple=True,
    help="Exit with status 3 on these kinds of alert, or on any.",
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
screen_options = together(
    click.option(
        "--refresh",
        type=click.FloatRange(0.02, 3600),
        metavar="SECONDS",
        help="Time between frames [0.1, or 1 over ssh].",
    ),
    click.option("--theme", metavar="NAME", help="The theme, for this run."),
    notify_option,
)
_SETTINGS = together(
    click.option(
        "--cap",
        type=click.IntRange(1, 10**12),
        metavar="N",
        help="The output cap of every model, in tokens.",
    ),
    click.option("--budget", type=POSITIVE, metavar="USD", help="Alert when a tree costs more."),
    click.option("--ascii", "ascii_only", is_flag=True, default=None, help="Use only ASCII."),
    click.option(
        "--config", type=click.Path(path_type=Path), metavar="FILE", help="Another config file."
    ),
    click.option("--disable", metavar="PLUGIN", multiple=True, help="Leave a plugin out."),
)
_SOURCES = together(
    click.option(
        "--since",
        callback=_duration,
        metavar="TIME",
        help="Trees active in the last 30m, 6h, 2d, or all [6h, or all with a PATH].",
    ),
    click.option(
        "--host",
        "hosts",
        metavar="HOST",
        multiple=True,
        help="Read this host over ssh, with any PATH left to it. Repeatable.",
    ),
    click.option("--local", is_flag=True, help="With --host: read this machine too."),
    click.option(
        "--ssh-config",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="A config file for ssh.",
    ),
    click.option(
        "--remote-command",
        default="treetop",
        metavar="CMD",
        help="How to start treetop on the hosts.",
    ),
)


def with_runtime(function: Callable[..., Any]) -> Callable[..., Any]:
    """Gives the command a `Runtime` first, with the flags laid over the config file."""

    @_SETTINGS
    @functools.wraps(function)
    def command(
        config: Path | None, budget: float | None, disable: Sequence[str], **options: Any
    ) -> Any:
        settings = load_config(config)
        flags = {
            "cap": options.pop("cap"),
            "ascii": options.pop("ascii_only"),
            "refresh": options.pop("refresh", None),
        }
        flags |= {
            "since": options.get("since"),
            "disable": (*settings.disable, *disable),
            "alerts": structs.replace(
                settings.alerts, budget_usd=budget or settings.alerts.budget_usd
            ),
            "plugins": _with_targets(settings.plugins, options.pop("notify", ())),
        }
        given = {name: value for name, value in flags.items() if value is not None}
        runtime = Runtime(structs.replace(settings, **given))
        runtime.config_file = config
        return function(runtime, **options)

    return command


def _with_targets(
    tables: dict[str, dict[str, Any]], notify: Sequence[str]
) -> dict[str, dict[str, Any]]:
    """`--notify NAME=X` sets that plugin's `target`. Without `=X`, a target in the config file holds."""
    tables = dict(tables)
    for name, _, target in (each.partition("=") for each in notify):
        tables[name] = {
            "target": "on",
            **tables.get(name, {}),
            **({"target": target} if target else {}),
        }
    return tables


@dataclass
class SourceOptions:
    runtime: Runtime
    since: str | None
    hosts: Sequence[str]
    local: bool
    ssh_config: Path | None
    remote_command: str

    def monitor(self, paths: Sequence[str]) -> Monitor:
        since = self.since or ("all" if paths else self.runtime.config.since)
        local = self.local or not self.hosts
        named = [Path(os.path.expanduser(path)) for path in paths]
        return self.runtime.monitor(
            named,
            duration_s(since),
            pollers=self._links(["--since", since, "--", *paths]),
            local=local,
        )

    def once(self, paths: Sequence[str]) -> View:
        return self.monitor(paths).read_once()

    def _links(self, arguments: Sequence[str]) -> list[tuple[Poller, str | None]]:
        if not self.hosts:
            return []
        from treetop.ingest.ssh import SshHost, ssh_command

        if self.ssh_config is not None and not self.ssh_config.exists():
            raise UserError(f"{self.ssh_config} does not exist.")
        try:
            commands = {
                host: ssh_command(host, self.remote_command, arguments, self.ssh_config)
                for host in self.hosts
            }
        except UserError as error:
            raise click.BadParameter(str(error), param_hint="--host") from None
        return [(SshHost(host, command), host) for host, command in commands.items()]


def with_reading(function: Callable[..., Any]) -> Callable[..., Any]:
    """Gives the command a `SourceOptions` first."""

    @_SOURCES
    @with_runtime
    @functools.wraps(function)
    def command(runtime: Runtime, **options: Any) -> Any:
        fields = {
            name: options.pop(name)
            for name in ("since", "hosts", "local", "ssh_config", "remote_command")
        }
        return function(SourceOptions(runtime, **fields), **options)

    return command


def failing_kinds(runtime: Runtime, fail_on: Sequence[str]) -> set[str]:
    """A misspelt kind would let a CI job pass for ever, so it is an error."""
    known = {rule.kind for rule in runtime.rules}
    kinds = {kind.strip() for each in fail_on for kind in each.split(",") if kind.strip()}
    if unknown := sorted(kinds - known - {"any"}):
        raise click.BadParameter(
            f"no alert is called {unknown[0]!r}; choose from any, {', '.join(sorted(known))}",
            param_hint="--fail-on",
        )
    if muted := sorted(kinds & set(runtime.config.alerts.mute)):
        raise click.BadParameter(f"{muted[0]} is muted in the config file", param_hint="--fail-on")
    return known if "any" in kinds else kinds
