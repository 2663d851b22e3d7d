"""Interrupts or ends a session, or stops a captured agent, by a key or with `treetop stop`.

The modules that do the work are imported late, because every command would pay for them.
"""

import sys
from collections.abc import Iterator
from functools import partial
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
    from treetop_plugins.actions.stop.plans import Plan


class _StopKey:
    """Owns the plan that the user was last asked about, so that no other is carried out.

    The screen's thread calls `ask`, and after a yes the action's own thread calls `run`.
    """

    def __init__(self, context: Context, *, interrupt: bool) -> None:
        self._context = context
        self._interrupt = interrupt
        self._asked: Plan | None = None

    def ask(self, agent: AgentView) -> str:
        from treetop_plugins.actions.stop.plans import make_plan
        from treetop_plugins.actions.targets import target_in, view_on_screen

        look = partial(view_on_screen, self._context)
        target = target_in(look(), agent)
        self._asked = make_plan(self._context, target, look, interrupt=self._interrupt)
        return self._asked.question()

    def run(self, agent: AgentView) -> str:
        from treetop_plugins.actions.stop.plans import replan

        asked = self._asked
        if asked is None or asked.target.agent.event.id != agent.event.id:
            raise UserError(f"Another question has been asked, so {agent.label} was left alone.")
        return replan(asked).run()


@hookimpl
def treetop_actions(context: Context) -> Iterator[Action]:
    """Add the two keys."""
    interrupt = _StopKey(context, interrupt=True)
    yield Action(
        name="interrupt",
        description="interrupt its turn",
        keys="i",
        confirm=interrupt.ask,
        run=interrupt.run,
        for_sessions=True,
    )
    end = _StopKey(context, interrupt=False)
    yield Action(
        name="end",
        description="end or stop it",
        keys="K",
        confirm=end.ask,
        run=end.run,
        for_sessions=True,
    )


@hookimpl
def treetop_commands() -> Iterator[click.Command]:
    """Add the `stop` command."""

    @click.command()
    @click.argument("name", metavar="ID")
    @click.option("--interrupt", is_flag=True, help="Stop only its turn, or its calls in flight.")
    @click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
    @with_reading
    def stop(reading: Reading, name: str, interrupt: bool, yes: bool) -> None:
        """End a session, or stop a captured or tapped agent.

        A session's program gets SIGINT or, with --interrupt, the Esc key in its tmux pane. A
        captured agent and its descendants have their calls cancelled, and new ones refused.

        ID is the agent's id, or a label that no other agent at work has. For a session, the start
        of its id will do.
        """
        plan = _plan_by_name(reading, name, interrupt)
        if not yes:
            plan = _confirm(plan)
        click.echo(printable(plan.run()))

    yield stop


def _plan_by_name(reading: Reading, name: str, interrupt: bool) -> "Plan":
    from treetop_plugins.actions.stop.plans import can_still_work, make_plan
    from treetop_plugins.actions.targets import find_target

    target = find_target(reading.read(), name, partial(can_still_work, reading.context))
    return make_plan(reading.context, target, reading.read, interrupt=interrupt)


def _confirm(plan: "Plan") -> "Plan":
    """Ask the user, and return the same plan for the agent as it is after the answer."""
    from treetop_plugins.actions.stop.plans import replan

    if plan.target.agent.host is None:
        plan.check()
    if sys.stdin is None or not sys.stdin.isatty():
        raise UserError("there is no terminal to ask on, so nothing was stopped. Add --yes.")
    click.confirm(printable(plan.question()), abort=True, err=True)
    return replan(plan)
