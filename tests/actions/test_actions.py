"""Jump, interrupt and end reach the session's own process, and nothing else."""

import os
import pty
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
import pytest
from msgspec import structs

from tests.support.cli import eventually
from tests.support.events import T0, Model, call
from treetop.api import Agent, Presence, UserError
from treetop_plugins.actions import jump, stop
from treetop_plugins.actions.stop import plans
from treetop_plugins.actions.targets import find_target

SESSION = "3f2a9c1e-session"


class Screen:
    """Offers the actions on one session with one subagent. Its turn ends when it gets Escape."""

    def __init__(self, program, *, provider="claude-code", host=None, env=None, **presence):
        self._program = program
        self._fields = {"provider": provider, "host": host}
        self.presence = structs.replace(
            Presence(
                pid=program.process.pid,
                process_started=program.process.create_time(),
                alive=True,
                status="permission",
                since=T0 + 50,
                interrupt_keys=("Escape",),
            ),
            **presence,
        )
        self.subagent_state = "done"
        self.remote_commands = []
        self.context = SimpleNamespace(
            env={"PATH": os.environ["PATH"], **(env or {})},
            live_view=self.view,
            run_on_host=self._run_on_host,
        )
        actions = [*jump.treetop_actions(self.context), *stop.treetop_actions(self.context)]
        self._actions = {action.name: action for action in actions}

    def view(self):
        presence = self.presence
        if "Escape" in self._program.received():
            presence = structs.replace(presence, status="prompt")
        return Model(
            Agent(id=SESSION, label="Fix the login", presence=presence, **self._fields),
            call(SESSION),
            Agent(id="helper-10", parent=SESSION, state=self.subagent_state, at=T0 + 90),
        ).view()

    def ask(self, name, agent_id=SESSION):
        action = self._actions[name]
        return action.confirm and action.confirm(self._agent(agent_id))

    def say_yes(self, name, agent_id=SESSION):
        return self._actions[name].run(self._agent(agent_id))

    def do(self, name, agent_id=SESSION):
        self.ask(name, agent_id)
        return self.say_yes(name, agent_id)

    def refusal(self, name, agent_id=SESSION):
        with pytest.raises(UserError) as error:
            self.do(name, agent_id)
        return str(error.value)

    def _agent(self, agent_id):
        return next(agent for agent in self.view().walk() if agent.id == agent_id)

    def _run_on_host(self, host, arguments):
        self.remote_commands.append((host, *arguments))
        return "Done.\n"


def assert_never_signalled(program):
    """A signal that was sent earlier is handled before this input is."""
    os.write(program.input, b"x")
    assert eventually(program.received) == ["x"]


def test_end_names_the_process_and_sends_one_sigint(start):
    program = start()
    screen = Screen(program)
    assert f"End Fix the login (pid {program.process.pid})?" in screen.ask("end")
    assert screen.say_yes("end").startswith("Ended Fix the login")
    assert program.received() == ["SIGINT"]


def test_a_program_that_outlives_sigint_is_reported_and_not_killed(start, monkeypatch):
    monkeypatch.setattr(plans, "WAIT_S", 0.1)
    program = start("stubborn")
    assert "still runs" in Screen(program).refusal("end")
    assert eventually(program.received) == ["SIGINT"]
    assert program.process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("action", ["end", "interrupt"])
def test_a_reused_pid_is_never_signalled(start, action):
    stranger = start()
    screen = Screen(stranger, process_started=stranger.process.create_time() - 0.01)
    assert "has already ended" in screen.refusal(action)
    assert_never_signalled(stranger)


@pytest.mark.parametrize(
    ("presence", "reason"),
    [
        ({"process_started": None}, "cannot verify"),
        ({"pid": None}, "cannot tell for certain"),
        ({"alive": False}, "has already ended"),
        ({"detached": True}, f"`codex resume {SESSION}`"),
        ({"pid": os.getpid(), "process_started": psutil.Process().create_time()}, "treetop itself"),
    ],
)
def test_end_refuses_a_process_that_is_not_certainly_the_sessions(start, presence, reason):
    program = start()
    assert reason in Screen(program, provider="codex", **presence).refusal("end")
    assert_never_signalled(program)


def test_a_daemon_is_never_signalled(start):
    daemon = start("app-server")
    assert "daemon that other sessions share" in Screen(daemon, provider="codex").refusal("end")
    assert_never_signalled(daemon)


@pytest.mark.parametrize("action", ["end", "interrupt", "jump"])
def test_nothing_is_done_in_a_replay(start, action):
    program = start()
    screen = Screen(program)
    screen.context.live_view = lambda: None
    assert "replay" in screen.refusal(action)
    assert_never_signalled(program)


@pytest.mark.parametrize("action", ["end", "interrupt"])
def test_a_subagent_does_not_take_its_session_with_it(start, action):
    program = start()
    assert "whole session, Fix the login" in Screen(program).refusal(action, "helper-10")
    assert_never_signalled(program)


def test_a_yes_holds_only_for_the_process_that_was_named(start):
    screen = Screen(start())
    screen.ask("end")
    resumed = start()
    screen.presence = Screen(resumed).presence
    with pytest.raises(UserError, match="changed while you were asked"):
        screen.say_yes("end")
    assert_never_signalled(resumed)


def test_a_hosts_session_is_left_to_the_host(start):
    same_pid_here = start()
    screen = Screen(same_pid_here, host="build1")
    assert "on build1" in screen.ask("end")
    assert screen.do("end") == screen.do("interrupt") == "On build1: Done."
    assert "ssh build1" in screen.do("jump")
    assert screen.remote_commands == [
        ("build1", "stop", "--yes", "--", SESSION),
        ("build1", "stop", "--yes", "--interrupt", "--", SESSION),
        ("build1", "jump", "--", SESSION),
    ]
    assert_never_signalled(same_pid_here)


def test_interrupt_outside_tmux_does_not_fall_back_to_a_signal(start):
    program = start()
    assert "No tmux pane" in Screen(program).refusal("interrupt")
    assert_never_signalled(program)


def test_interrupt_leaves_copy_mode_and_presses_each_key(in_tmux, tmux):
    tmux("copy-mode", "-t", in_tmux.pane)
    screen = Screen(in_tmux, interrupt_keys=("Escape", "Escape"))
    assert screen.do("interrupt").startswith("Interrupted the turn")
    eventually(lambda: in_tmux.received() == ["Escape", "Escape"])
    assert "no turn under way" in screen.refusal("interrupt")


def test_subagents_that_outlast_an_interrupt_are_reported(in_tmux, monkeypatch):
    monkeypatch.setattr(plans, "WAIT_S", 0.1)
    screen = Screen(in_tmux)
    screen.subagent_state = "running"
    assert "its subagents still work" in screen.refusal("interrupt")


def test_no_key_is_pressed_in_a_synchronized_pane(in_tmux, tmux):
    tmux("set-option", "-w", "-t", in_tmux.pane, "synchronize-panes", "on")
    assert "synchronized" in Screen(in_tmux).refusal("interrupt")


def test_no_key_is_pressed_for_a_job_that_is_not_in_the_foreground(shell_job, tmux):
    screen = Screen(shell_job)
    tmux("send-keys", "-t", shell_job.pane, "C-z")
    eventually(lambda: shell_job.process.status() == psutil.STATUS_STOPPED)
    assert "not the foreground job" in screen.refusal("interrupt")
    assert "suspended" in screen.refusal("end")


def test_ending_codex_interrupts_its_turn_first(in_tmux):
    assert "daemon is left running" in Screen(in_tmux, provider="codex").do("end")
    assert in_tmux.received() == ["Escape", "SIGINT"]


def test_ending_codex_outside_tmux_says_that_the_turn_goes_on(start):
    program = start()
    outcome = Screen(program, provider="codex").do("end")
    assert "Its work goes on" in outcome
    assert f"codex resume {SESSION}" in outcome
    assert program.received() == ["SIGINT"]


@contextmanager
def attached(tmux, pane):
    """Attach a client to a pane, and yield a function that gives the pane which it shows."""
    keyboard, terminal = pty.openpty()
    is_this_client = f"{os.ttyname(terminal)} "

    def shown_pane():
        lines = tmux("list-clients", "-F", "#{client_tty} #{pane_id}").splitlines()
        return next((line.split()[1] for line in lines if line.startswith(is_this_client)), None)

    command = [*tmux.command, "attach", "-t", pane]
    with subprocess.Popen(command, stdin=terminal, stdout=terminal) as client:
        try:
            eventually(shown_pane)
            yield shown_pane
        finally:
            client.kill()
            os.close(keyboard)
            os.close(terminal)


def test_jump_from_a_subagent_moves_only_the_client_that_shows_treetop(in_tmux, tmux):
    tmux("split-window", "-t", in_tmux.pane, "cat")
    tmux("new-window", "cat")
    own_pane = tmux.open("cat")
    other_pane = tmux.open("cat")
    screen = Screen(in_tmux, env={"TMUX": f"{tmux.socket},1,1", "TMUX_PANE": own_pane})
    with attached(tmux, own_pane) as ours, attached(tmux, other_pane) as theirs:
        assert screen.do("jump", "helper-10") == "Jumped to Fix the login."
        assert (ours(), theirs()) == (in_tmux.pane, other_pane)


def test_jump_from_outside_selects_the_pane_and_says_how_to_attach(in_tmux, tmux):
    tmux("new-window", "cat")
    assert Screen(in_tmux).do("jump").endswith(f"tmux -S {tmux.socket} attach -t {in_tmux.pane}")
    assert tmux("list-sessions", "-F", "#{pane_id}") == in_tmux.pane


def test_only_a_session_goes_by_the_start_of_its_id(start):
    view = Screen(start()).view()
    for name in (SESSION, "3f2a", "fix the LOGIN"):
        assert find_target(view, name, lambda agent: True).agent.id == SESSION
    for name in ("3f", "helper-1", "Fix"):
        with pytest.raises(UserError, match="no agent has"):
            find_target(view, name, lambda agent: True)
