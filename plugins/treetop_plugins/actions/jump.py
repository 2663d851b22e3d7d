"""Takes the user to a session's tmux pane, by a key or with `treetop jump`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from treetop.api import (
    Action,
    AgentView,
    Context,
    Reading,
    UserError,
    hookimpl,
    printable,
    with_reading,
)

if TYPE_CHECKING:
    from treetop_plugins.actions.targets import Target


@hookimpl
def treetop_actions(context: Context) -> Iterator[Action]:
    """Add the key."""

    def run(agent: AgentView) -> str:
        from treetop_plugins.actions.targets import target_in, view_on_screen

        return jump_to(context, target_in(view_on_screen(context), agent))

    yield Action(
        name="jump", description="jump to its tmux pane", keys="J", run=run, for_sessions=True
    )


@hookimpl
def treetop_commands() -> Iterator[click.Command]:
    """Add the `jump` command."""

    @click.command()
    @click.argument("name", metavar="ID")
    @with_reading
    def jump(reading: Reading, name: str) -> None:
        """Go to the tmux pane of a session.

        ID is the session's id, the start of that id, or its title. Outside that tmux server, it
        selects the pane and prints the command that attaches to it.
        """
        from treetop_plugins.actions.targets import find_target

        target = find_target(reading.read(), name, is_live=lambda agent: bool(agent.alive))
        click.echo(printable(jump_to(reading.context, target)))

    yield jump


def jump_to(context: Context, target: "Target") -> str:
    """Show the pane of the target's session and say what was done, or raise UserError."""
    # These import psutil, which would slow down the start of every command.
    from treetop_plugins.actions.processes import session_pane
    from treetop_plugins.actions.targets import why_no_process

    if reason := why_no_process(target):
        raise UserError(reason)
    if host := target.session.host:
        answer = context.run_on_host(host, ["jump", "--", target.id_on_host])
        return f"Log in with `ssh {host}`. There: {answer.strip()}"
    control = session_pane(target, context.env)
    if control.show():
        return f"Jumped to {target.session.label}."
    return f"Selected the pane of {target.session.label}. To see it: {control.attach_command()}"
