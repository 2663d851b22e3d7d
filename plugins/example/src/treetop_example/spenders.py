"""An action that saves an agent's calls to a file, and a screen of the costliest agents."""

import csv
from typing import TYPE_CHECKING

from treetop.api import Action, AgentView, Context, PluginScreen, ScreenContext, UserError, hookimpl

if TYPE_CHECKING:
    from textual.screen import Screen

requires_api = 2


@hookimpl
def treetop_actions(context: Context) -> list[Action]:
    """Register an action that asks first, since it writes a file."""
    path = context.cwd / "calls.csv"

    def save_calls(agent: AgentView) -> str:
        try:
            with path.open("x", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(["time", "output", "latency_s"])
                writer.writerows([call.time, call.output, call.latency_s] for call in agent.calls)
        except FileExistsError:
            raise UserError(f"{path} exists; move it away first.") from None
        return f"Saved {path}."

    return [
        Action(
            name="save_calls",
            description="save the agent's calls as CSV",
            keys="E",
            applies=lambda agent: bool(agent.calls),
            confirm=lambda agent: f"Save the calls of {agent.label} to {path}?",
            run=save_calls,
        )
    ]


@hookimpl
def treetop_screens() -> list[PluginScreen]:
    """Register the screen, whose module is imported only when it opens."""

    def create(live: ScreenContext) -> "Screen[None]":
        from treetop_example.spenders_screen import SpendersScreen

        return SpendersScreen(live)

    return [PluginScreen(name="spenders", description="costliest agents", keys="B", create=create)]
