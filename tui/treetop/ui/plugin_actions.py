"""Runs the actions that plugins register."""

import threading
from typing import TYPE_CHECKING

from treetop.api import Action, AgentView, UserError, printable
from treetop.ui.plugin_entries import FailureReporter

if TYPE_CHECKING:
    from treetop.ui.app import TreetopApp


class ActionRunner:
    """Asks for an action's confirmation, and then runs it in a thread of its own.

    The screen's thread calls it. It owns the set of runs that are under way, from which each
    run's thread removes its own entry.
    """

    def __init__(self, app: "TreetopApp", failures: FailureReporter) -> None:
        self._app = app
        self._failures = failures
        self._under_way: set[tuple[str, str]] = set()

    def is_offered(self, action: Action, agent: AgentView | None) -> bool:
        """Whether the action applies to the agent. It does not if the plugin raises."""
        try:
            return agent is not None and _applies(action, agent)
        except (Exception, SystemExit) as error:
            self._failures.report(action.name, error)
            return False

    def start(self, action: Action, agent: AgentView | None) -> None:
        """Run the action on this agent, once the user has answered any question that it asks."""
        try:
            question = _question(action, agent)
        except (Exception, SystemExit) as error:
            self._failures.report(action.name, error)
            return
        assert agent is not None
        if question is None:
            self._launch(action, agent)
        else:
            self._ask(question, action, agent)

    def _ask(self, question: str, action: Action, agent: AgentView) -> None:
        from treetop.ui.screens.confirm import Confirm

        def on_answer(is_confirmed: bool | None) -> None:
            if is_confirmed:
                self._launch(action, agent)

        self._app.push_screen(Confirm(agent.label, question), on_answer)

    def _launch(self, action: Action, agent: AgentView) -> None:
        if (action.name, agent.id) in self._under_way:
            self._tell(f'"{action.description}" is still running for {agent.label}.')
            return
        self._under_way.add((action.name, agent.id))
        # Textual's workers are joined on exit, so an action that hangs would keep treetop alive.
        threading.Thread(
            target=self._run, args=(action, agent), name=f"action {action.name}", daemon=True
        ).start()

    def _run(self, action: Action, agent: AgentView) -> None:
        try:
            latest = self._latest_view_of(agent)
            _require_applies(action, latest)
            result = action.run(latest)
            if result:
                self._tell(str(result))
        except (Exception, SystemExit) as error:
            self._failures.report(action.name, error)
        finally:
            self._under_way.discard((action.name, agent.id))

    def _latest_view_of(self, agent: AgentView) -> AgentView:
        """The screen may be paused, or the question may have been open for a long time."""
        for latest in self._app.state.monitor.view.walk():
            if latest.id == agent.id:
                return latest
        raise UserError(f"{agent.label} is gone, so nothing was done.")

    def _tell(self, message: str) -> None:
        self._app.notify(printable(message), markup=False)


def _question(action: Action, agent: AgentView | None) -> str | None:
    """Return what to ask first, if anything. Raise UserError if the action cannot run."""
    if agent is None:
        raise UserError("No agent is selected.")
    _require_applies(action, agent)
    return None if action.confirm is None else str(action.confirm(agent))


def _applies(action: Action, agent: AgentView) -> bool:
    return action.applies is None or bool(action.applies(agent))


def _require_applies(action: Action, agent: AgentView) -> None:
    if not _applies(action, agent):
        raise UserError(f'"{action.description}" does not apply to {agent.label}.')
