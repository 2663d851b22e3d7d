"""The ways to stop an agent, and the choice among them."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from treetop.api import AgentView, Context, UserError, View
from treetop_plugins.actions import processes
from treetop_plugins.actions.stop import recorders
from treetop_plugins.actions.targets import Target, resume_command, target_in, why_no_process

WAIT_S = 4.0
"""How long a program gets to react, before the user is told that it has not."""
_POLL_S = 0.1


@dataclass(frozen=True)
class Plan(ABC):
    """One way to stop an agent. Each method may raise UserError to say why it cannot work.

    Attributes:
        context: The plugin's context.
        target: The agent to stop.
        interrupt: Whether only its present turn, or its calls in flight, are to be stopped.
        look: A function that returns an up-to-date view, in which the outcome is seen.
    """

    context: Context
    target: Target
    interrupt: bool
    look: Callable[[], View]

    @abstractmethod
    def question(self) -> str:
        """Return a question that tells the user what will happen. It does not block."""

    @abstractmethod
    def check(self) -> None:
        """Make sure that the plan can work on this machine, and change nothing. It may block."""

    @abstractmethod
    def carry_out(self) -> str:
        """Stop the agent on this machine, and return what came of it."""

    def run(self) -> str:
        """Carry the plan out here, or have the agent's host verify it and carry it out there."""
        host = self.target.agent.host
        if host is None:
            self.check()
            return self.carry_out()
        flags = ["--yes", "--interrupt"] if self.interrupt else ["--yes"]
        answer = self.context.run_on_host(host, ["stop", *flags, "--", self.target.id_on_host])
        return f"On {host}: {answer.strip()}"

    @property
    def _on_host(self) -> str:
        host = self.target.agent.host
        return "" if host is None else f" on {host}"

    @property
    def _session(self) -> str:
        return f"{self.target.session.label} (pid {self.target.presence.pid}{self._on_host})"


class CancelCalls(Plan):
    """Has the recorder hang up on the calls of a captured agent and its descendants."""

    def question(self) -> str:
        agents = self._agents + self._on_host
        if self.interrupt:
            return f"Interrupt {agents}? Calls in flight are cancelled, and later ones pass."
        return f"Stop {agents}? Calls in flight are cancelled, and new ones are refused."

    def check(self) -> None:
        recorders.check_recorded(self.context, self.target.agent)

    def carry_out(self) -> str:
        count = recorders.cancel_calls(self.context, self.target.agent, interrupt=self.interrupt)
        calls = "1 call in flight was" if count == 1 else f"{count} calls in flight were"
        if self.interrupt:
            return f"Interrupted {self._agents}: {calls} cancelled."
        return f"Stopped {self._agents}: {calls} cancelled, and new ones will be refused."

    @property
    def _agents(self) -> str:
        label = self.target.agent.label
        descendants = self.target.agent.size - 1
        if descendants == 0:
            return label
        if descendants == 1:
            return f"{label} and the agent under it"
        return f"{label} and the {descendants} agents under it"


class InterruptTurn(Plan):
    """Presses the program's own interrupt keys in its tmux pane. It never sends a signal."""

    def question(self) -> str:
        self._require_turn()
        return (
            f"Interrupt the turn of {self._session}? treetop presses {self._keys} in its tmux "
            "pane, and the session stays open."
        )

    def check(self) -> None:
        self._require_turn()
        try:
            processes.session_pane(self.target, self.context.env)
        except UserError as error:
            raise UserError(f"{error} Only {self._keys}, pressed there, interrupts it.") from None
        processes.check_takes_keys(self.target)

    def carry_out(self) -> str:
        pane = processes.session_pane(self.target, self.context.env)
        pane.press(self.target.presence.interrupt_keys)
        if _wait_until(lambda: not _has_work(_latest_session(self))):
            return f"Interrupted the turn of {self._session}.{self._note_on_command}"
        session = _latest_session(self)
        if session.activity.busy or not _has_working_subagents(session):
            remainder = "its turn still seems to go on"
        else:
            remainder = "its subagents still work. The key does not reach those in the background"
        raise UserError(
            f"{self._keys} was pressed for {self._session}, but after {WAIT_S:g} s {remainder}."
        )

    def _require_turn(self) -> None:
        session = self.target.session
        if _is_in_turn(session):
            return
        reason = f"{session.label} has no turn under way to interrupt."
        if _has_working_subagents(session):
            reason += " Its subagents work in the background."
        raise UserError(reason)

    @property
    def _note_on_command(self) -> str:
        session = self.target.session
        if session.provider == "codex" and session.activity.doing == "tool":
            return " Codex keeps a running command in the background, and `/stop` there closes it."
        return ""

    @property
    def _keys(self) -> str:
        return " then ".join(self.target.presence.interrupt_keys)


class EndProcess(Plan):
    """Sends SIGINT to the session's process, once, and waits for it to end."""

    def question(self) -> str:
        return f"End {self._session}? treetop sends SIGINT, which closes the program."

    def check(self) -> None:
        processes.check_takes_signal(self.target)

    def carry_out(self) -> str:
        self._end_process()
        return f"Ended {self._session}."

    def _end_process(self) -> None:
        processes.send_sigint(self.target)
        if not _wait_until(lambda: processes.has_ended(self.target)):
            raise UserError(
                f"{self._session} got SIGINT, but still runs after {WAIT_S:g} s. "
                "Nothing stronger was sent."
            )


class EndCodexTerminal(EndProcess):
    """Interrupts the turn before it ends the terminal, since Codex's daemon would go on with it."""

    def question(self) -> str:
        return (
            f"End {self._session}? treetop interrupts any turn if it can, and then sends SIGINT, "
            "which closes the terminal. A turn that is not interrupted goes on in Codex's daemon."
        )

    def carry_out(self) -> str:
        left_running = self._interrupt_work()
        self._end_process()
        if left_running:
            return f"Ended the terminal of {self._session}. {left_running}"
        return (
            f"Ended {self._session}. Codex's shared daemon is left running, with any command "
            f"that the session had started. `{resume_command(self.target.session)}` and `/stop` "
            "close those."
        )

    def _interrupt_work(self) -> str:
        """Interrupt any turn, and return sentences about the work that goes on, if any does."""
        session = self.target.session
        if not _has_work(session):
            return ""
        try:
            InterruptTurn(self.context, self.target, interrupt=True, look=self.look).run()
        except UserError as error:
            return (
                f"Its work goes on in Codex's daemon: {error} To stop it, run "
                f"`{resume_command(session)}` and press Esc."
            )
        return ""


def make_plan(
    context: Context, target: Target, look: Callable[[], View], *, interrupt: bool
) -> Plan:
    """Choose how to stop an agent, or raise UserError. It does not block."""
    way = _choose_way(target, interrupt)
    return way(context, target, interrupt, look)


def replan(confirmed: Plan) -> Plan:
    """Bring a plan up to date. Raise UserError if it is not what the user has agreed to."""
    target = target_in(confirmed.look(), confirmed.target.agent)
    plan = make_plan(confirmed.context, target, confirmed.look, interrupt=confirmed.interrupt)
    if type(plan) is not type(confirmed) or target.presence.pid != confirmed.target.presence.pid:
        raise UserError(f"{target.agent.label} changed while you were asked, so nothing was done.")
    return plan


def can_still_work(context: Context, agent: AgentView) -> bool:
    """Return whether there may be anything to stop. It may block."""
    if agent.event.presence is not None and agent.alive is not None:
        return agent.alive
    is_unfinished = agent.state not in ("done", "failed")
    if agent.host is not None:
        return is_unfinished
    if agent.event.origin != "wire" and is_unfinished:
        return True
    return recorders.is_recorded(context, agent)


def _choose_way(target: Target, interrupt: bool) -> type[Plan]:
    """A session's own process comes before its recorder, since a program retries a lost call."""
    has_process = not target.is_subagent and why_no_process(target) is None
    is_interactive = bool(target.presence.interrupt_keys)
    if has_process and not interrupt:
        is_codex_terminal = target.session.provider == "codex" and is_interactive
        return EndCodexTerminal if is_codex_terminal else EndProcess
    if has_process and is_interactive:
        return InterruptTurn
    if recorders.is_captured(target.agent):
        return CancelCalls
    raise UserError(_why_unstoppable(target))


def _why_unstoppable(target: Target) -> str:
    session = target.session
    if reason := why_no_process(target):
        return reason
    if target.is_subagent:
        return (
            f"{target.agent.label} is a subagent, which cannot be stopped alone unless it is "
            f"captured. You can interrupt or end its whole session, {session.label} ({session.id})."
        )
    return f"{session.label} takes no key that interrupts its turn, so it can only be ended."


def _is_in_turn(session: AgentView) -> bool:
    activity = session.activity
    if activity.busy or activity.needs_user:
        return True
    presence = session.event.presence
    # Subagents can work in the background while the session itself is at its prompt.
    is_at_prompt = presence is not None and presence.status == "prompt"
    return activity.doing in ("waiting", "silent") and not is_at_prompt


def _has_working_subagents(session: AgentView) -> bool:
    return any(child.busy or child.needing_user for child in session.children)


def _has_work(session: AgentView) -> bool:
    return _is_in_turn(session) or _has_working_subagents(session)


def _latest_session(plan: Plan) -> AgentView:
    return target_in(plan.look(), plan.target.session).session


def _wait_until(has_happened: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + WAIT_S
    while time.monotonic() < deadline:
        time.sleep(_POLL_S)
        if has_happened():
            return True
    return False
