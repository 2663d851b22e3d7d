"""`treetop stop`: cancels the calls of a captured or tapped agent."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from treetop.api import AgentView, Context, UserError, hookimpl, printable

_CONFIG_VARIABLE = "TREETOP_CONFIG"
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


@hookimpl
def treetop_commands(context: Context) -> Iterator[click.Command]:
    """Add the `stop` command."""

    @click.command()
    @click.argument("name", metavar="ID")
    @click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(path_type=Path))
    @click.option("--interrupt", is_flag=True, help="Cancel its calls in flight, and no more.")
    @click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
    @click.option(
        "--since",
        metavar="TIME",
        help="Trees active in the last 30m, 6h, 2d, or all [6h, or all with a PATH].",
    )
    @click.option(
        "--config",
        type=click.Path(exists=True, dir_okay=False),
        metavar="FILE",
        expose_value=False,
        callback=_use_config,
        help="Read this config file.",
    )
    @click.option("--host", hidden=True, expose_value=False, callback=_refuse_host)
    def stop(
        name: str, paths: tuple[Path, ...], interrupt: bool, yes: bool, since: str | None
    ) -> None:
        """Cancel a captured or tapped agent's calls, and refuse its next ones.

        ID is the agent's id, or a label that no other agent at work has. Its descendants are
        stopped too, and its siblings go on. For an agent on another machine, run this there.
        """
        # This import is slow, and every other command would pay for it.
        from treetop_plugins.capture.stop.stopping import check_stoppable, find_agent, stop_agent

        default_since = "all" if paths else "6h"
        view = context.read(paths, _seconds(since or default_since))
        agent = find_agent(context, view, name)
        check_stoppable(context, agent)
        if not yes:
            _confirm(agent, interrupt)
        cancelled = stop_agent(context, agent, interrupt=interrupt)
        click.echo(_outcome(agent, cancelled, interrupt))

    yield stop


def _use_config(_ctx: click.Context, _option: click.Parameter, path: str | None) -> None:
    """A plugin's context is made before its options are read, so the program must start again."""
    if path is not None and os.environ.get(_CONFIG_VARIABLE) != path:
        os.execve(sys.executable, sys.orig_argv, {**os.environ, _CONFIG_VARIABLE: path})


def _refuse_host(_ctx: click.Context, _option: click.Parameter, host: str | None) -> None:
    if host is not None:
        raise click.BadParameter(
            "a recorder takes orders only from its own machine, so run `treetop stop` there"
        )


def _seconds(duration: str) -> float | None:
    if duration == "all":
        return None
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([smhdw])", duration)
    if match is None:
        raise click.BadParameter("write it like 30m, 6h or 2d, or all", param_hint="--since")
    return float(match[1]) * _UNIT_SECONDS[match[2]]


def _confirm(agent: AgentView, interrupt: bool) -> None:
    if sys.stdin is None or not sys.stdin.isatty():
        raise UserError("there is no terminal to ask on, so nothing was stopped. Add --yes.")
    verb = "Interrupt" if interrupt else "Stop"
    click.confirm(f"{verb} {_described(agent)}?", abort=True, err=True)


def _outcome(agent: AgentView, cancelled: int, interrupt: bool) -> str:
    calls = "1 call in flight was" if cancelled == 1 else f"{cancelled} calls in flight were"
    if interrupt:
        return f"Interrupted {_described(agent)}: {calls} cancelled."
    return f"Stopped {_described(agent)}: {calls} cancelled, and new ones will be refused."


def _described(agent: AgentView) -> str:
    label = printable(agent.label)
    descendants = agent.size - 1
    if descendants == 0:
        return label
    if descendants == 1:
        return f"{label} and the agent under it"
    return f"{label} and the {descendants} agents under it"
