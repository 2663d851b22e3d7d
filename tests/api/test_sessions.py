"""How `FolderProbe` ties sessions to processes."""

import shutil
import subprocess

import pytest

from tests.support.folder_probes import Desk, Process, session
from treetop.api import Presence, Tool
from treetop.api.sessions import FolderProbe
from treetop.api.terminals import verified_process
from treetop.testing import run_probe


class AcmeProbe(FolderProbe):
    name = "acme"
    process_names = ("acme",)
    interrupt_keys = ("Escape",)
    title_statuses = {"Approve?": "permission", "Working": "busy"}  # noqa: RUF012

    def is_session(self, arguments):
        return "serve" not in arguments

    def is_interactive(self, arguments):
        return "-p" not in arguments


def test_one_process_and_one_session_are_tied():
    desk = Desk(
        AcmeProbe(), [Process(7)], [session("a"), session("old", 10, 20), session("b", folder="/b")]
    )
    assert desk.look() == {
        "a": Presence(pid=7, process_started=100.0, alive=True, interrupt_keys=("Escape",))
    }


def test_a_resumed_session_is_tied_once_it_is_active():
    desk = Desk(AcmeProbe(), [Process(7)], [session("a", 10, 20)])
    assert desk.pids() == {"acme-process-7": 7}
    desk.trees = [session("a", 10, 130)]
    assert desk.pids() == {"a": 7}


def test_a_session_from_the_future_is_not_tied():
    assert "a" not in Desk(AcmeProbe(), [Process(7)], [session("a", 9000, 9001)]).look()


def test_a_session_that_was_never_tied_is_unknown():
    assert (
        Desk(
            AcmeProbe(), [Process(7, folder=None), Process(8, command="acme serve")], [session("a")]
        ).look()
        == {}
    )


def test_a_session_is_dead_from_the_end_of_its_process_until_it_works_again():
    desk = Desk(AcmeProbe(), [Process(7)], [session("a")])
    desk.look()
    desk.running = []
    assert desk.look() == desk.look() == {"a": Presence(alive=False, since=520.0)}
    desk.running = [Process(7, started=535.0)]
    assert desk.pids() == {"a": None, "acme-process-7": 7}
    desk.trees = [session("a", last_active=545.0)]
    assert desk.pids() == {"a": 7}


def test_moving_on_to_a_new_session_ends_the_old_one():
    desk = Desk(AcmeProbe(), [Process(7)], [session("a")])
    desk.look()
    desk.trees.append(session("b", 511, 512))
    found = desk.look()
    assert found["a"] == Presence(alive=False, since=520.0)
    assert found["b"].pid == 7


def test_a_session_in_a_turn_is_not_ended_by_a_newer_one():
    desk = Desk(AcmeProbe(), [Process(7)], [session("a", tool=Tool(id="t", started=120))])
    desk.look()
    desk.trees.append(session("b", 511, 512))
    assert desk.look() == {"a": Presence(alive=True)}


@pytest.mark.parametrize(("calls", "pids"), [((115, 130, 150), {}), ((115, 150), {"a": 7})])
def test_a_session_is_tied_after_another_only_if_they_did_not_overlap(calls, pids):
    trees = [session("a", 110, 150, calls=calls), session("b", 120, 140)]
    assert Desk(AcmeProbe(), [Process(7)], trees).pids() == pids


def test_two_terminals_in_one_folder_have_no_pid_and_two_rows():
    desk = Desk(AcmeProbe(), [Process(7), Process(8, started=105.0)], [session("a")])
    assert desk.pids() == {"acme-process-8": None}


def test_the_session_of_a_closed_terminal_does_not_pass_to_the_other():
    desk = Desk(AcmeProbe(), [Process(7)], [session("a")])
    desk.look()
    desk.running.append(Process(8, started=511.0))
    desk.trees.append(session("b", 513, 514))
    assert desk.look() == {"a": Presence(alive=True)}
    desk.running.pop()
    assert desk.pids() == {"a": 7}


def test_a_session_that_worked_while_the_screen_stood_still_is_another_terminals(monkeypatch):
    monkeypatch.setattr("treetop.api.sessions.last_drawn", lambda pid: 125.0)
    desk = Desk(AcmeProbe(), [Process(7)], [session("a", 110, 130), session("b", 300, 310)])
    assert desk.pids() == {"a": 7}


def test_a_launcher_and_its_child_are_one_program():
    launcher = Process(7, command="node /bin/acme -m x")
    child = Process(8, 101.0, "node --max-old-space-size=9 /lib/acme.js -m x", parent=7)
    desk = Desk(AcmeProbe(), [launcher, child])
    assert desk.pids() == {"acme-process-7": 8}
    desk.trees = [session("acme-process-7", 100, 100), session("a")]
    assert desk.pids() == {"a": 8}


@pytest.mark.parametrize("command", ["acme", "", "git status"])
def test_a_fork_on_its_way_to_run_a_command_changes_nothing(command):
    desk = Desk(AcmeProbe(), [Process(7)], [session("a")])
    before = desk.look()
    desk.running.append(Process(8, 511.0, command, parent=7))
    assert desk.look() == before


def test_a_run_without_a_screen_has_no_empty_row_and_no_keys():
    desk = Desk(AcmeProbe(), [Process(7, command="acme -p hello")])
    assert desk.look() == {}
    desk.trees = [session("a")]
    assert desk.look() == {"a": Presence(pid=7, process_started=100.0, alive=True)}


def test_the_title_is_asked_only_while_a_tool_is_unanswered():
    desk = Desk(AcmeProbe(), [Process(7)], [session("a")], title="Approve? (shop)")
    assert desk.look()["a"].status is None
    assert desk.titles_asked == 0
    desk.trees = [session("a", tool=Tool(id="t", started=120))]
    asking = desk.look()["a"]
    assert (asking.status, asking.since, asking.is_guess) == ("permission", 120, False)
    assert desk.look()["a"] == asking
    desk.title = "Working"
    working = desk.look()["a"]
    assert (working.status, working.since) == ("busy", desk.now)


@pytest.mark.parametrize(
    ("head", "branch"),
    [("ref: refs/heads/fix/login\n", "fix/login"), ("0a1b2c\n", None), ("", None)],
)
def test_the_branch_of_a_worktree_is_read(tmp_path, head, branch):
    git = tmp_path / "shop/.git/worktrees/fix"
    git.mkdir(parents=True)
    (git / "HEAD").write_text(head)
    folder = tmp_path / "fix/src"
    folder.mkdir(parents=True)
    (folder.parent / ".git").write_text("gitdir: ../shop/.git/worktrees/fix\n")
    [event] = Desk(AcmeProbe(), [Process(7, folder=str(folder))]).events()
    assert event.branch == branch


def test_a_real_process_has_a_row_for_as_long_as_it_runs(tmp_path):
    program = tmp_path / "acme-of-this-test"
    program.symlink_to(shutil.which("sh"))
    probe = AcmeProbe()
    probe.process_names = (program.name,)
    command = [program, "-c", "echo started; read line"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        process.stdout.readline()  # Until then, it may still have the name of its parent.
        (row,) = run_probe(probe)
        assert (row.label, row.presence.status) == (tmp_path.name, "prompt")
        assert verified_process(row.presence).pid == process.pid
    assert not run_probe(probe)
