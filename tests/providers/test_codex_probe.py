"""How Codex's threads are tied to terminals, and when they are alive, detached or over."""

import fcntl
import json
from collections import namedtuple
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.support.events import T0
from tests.support.rollouts import RolloutFile
from treetop.api import Activity, Agent, AgentView, Figures, Presence, Tool
from treetop_plugins.providers.codex import locks
from treetop_plugins.providers.codex.probe import CodexProbe

OpenFile = namedtuple("OpenFile", "path mode")
FIRST = "01a2b240-3679-7702-80db-ed7762f8eb46"
SECOND = "01a2b240-42b6-7391-b261-2875d61731b5"
ASKING = "[ ! ] Action Required | Fix it | api"


@dataclass(eq=False)
class Process:
    pid: int
    command: str
    started: float = 0
    folder: str = "/src/api"
    title: str | None = None
    files: list = field(default_factory=list)
    listings: int = 0

    def name(self):
        return self.cmdline()[0]

    def cmdline(self):
        return self.command.split()

    def create_time(self):
        return T0 + self.started

    def cwd(self):
        return self.folder

    def ppid(self):
        return 1

    def open_files(self):
        self.listings += 1
        return [OpenFile(str(path), "a") for path in self.files]


class Desk:
    """A Codex home with a daemon, and the probe that looks at it."""

    def __init__(self, home):
        self.home = home
        self.now = T0 + 1000
        self.daemon = Process(2, "codex app-server --listen unix://")
        self.running = [self.daemon]
        self.threads = {}
        self.kept = set()
        self.titles_asked = 0
        self.probe = CodexProbe(home)

    @property
    def trees(self):
        return list(self.threads.values())

    def processes(self, *names):
        return list(self.running)

    def pane_title(self, process):
        self.titles_asked += 1
        return process.title

    def watch(self, folder):
        pass

    def keep(self, log):
        self.kept.add(log)

    def start(self, pid, command="codex", **details):
        self.running.append(Process(pid, command, **details))
        return self.running[-1]

    def load(self, thread, at=1, holder=None, originator="codex-tui", **details):
        rollout = RolloutFile(self.home, thread, originator=originator)
        (holder or self.daemon).files.append(rollout.path)
        self.show(thread, at=at, **details)
        return rollout

    def show(self, thread, at=1, state="waiting", tools=(), name="Fix it"):
        self.threads[thread] = AgentView(
            id=thread,
            parent=None,
            label=f"api: {name}",
            provider="codex",
            host=None,
            event=Agent(id=thread, state=state, cwd="/src/api"),
            activity=Activity("idle"),
            calls=(),
            flights=(),
            tools=tools,
            children=(),
            own=Figures(),
            total=Figures(),
            size=1,
            busy=0,
            started=T0 + at,
            last_active=T0 + at,
        )

    def look(self):
        self.now += 1
        return {event.id: event.presence for event in self.probe.look(self)}


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def tied(pid, started=0):
    return Presence(pid=pid, process_started=T0 + started, alive=True, interrupt_keys=("Escape",))


def open_tool():
    return (Tool(id="call", started=T0 + 5, may_ask=True),)


def test_a_new_terminal_has_a_row_until_its_session_appears(desk):
    desk.start(9, "node /usr/bin/codex")
    desk.start(10)
    rows = desk.look()
    assert [(row.pid, row.status) for row in rows.values()] == [(10, "prompt")]

    rollout = desk.load(FIRST)
    assert desk.look() == {FIRST: tied(10)}
    assert desk.kept == {rollout.path}


@pytest.mark.parametrize("command", ["codex login", "codex agents", "codex --remote=ws://x"])
def test_other_commands_have_no_row(command, desk):
    desk.start(10, command)
    assert desk.look() == {}


def test_a_terminal_of_another_home_has_no_row(desk):
    desk.start(10, files=["/other/.codex/tmp/arg0-linux/codex-arg0x/.lock"])
    assert desk.look() == {}


@pytest.mark.parametrize(
    ("command", "folder", "started"),
    [
        ("codex -C ../api", "/src/web", 0),
        ("codex --cd=/src/api", "/", 0),
        ("codex resume --last", "/src/api", 50),
        (f"codex resume {FIRST}", "/src/web", 50),
    ],
)
def test_a_terminal_can_be_sent_to_a_thread(command, folder, started, desk):
    desk.load(FIRST)
    desk.start(10, command, folder=folder, started=started)
    assert desk.look() == {FIRST: tied(10, started)}


@pytest.mark.parametrize("command", ["codex", f"codex resume {SECOND}"])
def test_a_later_terminal_does_not_take_over_a_thread(command, desk):
    desk.load(FIRST)
    desk.start(10, command, started=50)
    assert desk.look()[FIRST].alive is False


def test_a_turn_outlives_its_terminal_and_then_is_over(desk):
    terminal = desk.start(10)
    desk.load(FIRST, state="running")
    desk.look()
    desk.running.remove(terminal)
    assert desk.look() == {FIRST: Presence(alive=True, detached=True)}

    desk.show(FIRST, state="waiting")
    assert desk.look() == {FIRST: Presence(alive=False, since=desk.now)}


def test_a_thread_of_another_client_is_only_alive(desk):
    desk.load(FIRST, originator="codex_desktop")
    assert desk.look() == {FIRST: Presence(alive=True)}


def test_a_thread_in_a_worktree_is_not_taken_for_abandoned(desk):
    desk.start(10, "codex --worktree", folder="/src/main")
    desk.load(FIRST)
    assert desk.look() == {FIRST: Presence(alive=True)}


def test_two_terminals_in_a_folder_give_no_pid_until_one_leaves(desk):
    desk.start(10)
    desk.load(FIRST)
    second = desk.start(11, started=100)
    desk.load(SECOND, at=101)
    assert desk.look() == {FIRST: Presence(alive=True), SECOND: Presence(alive=True)}

    desk.running.remove(second)
    assert desk.look() == {FIRST: tied(10), SECOND: Presence(alive=False, since=desk.now)}


@pytest.mark.parametrize(("other_name", "pid"), [("Other", 11), ("Fix it", None)])
def test_a_unique_name_in_a_title_tells_two_terminals_apart(other_name, pid, desk):
    desk.start(10, title="api")
    desk.start(11, title=ASKING)
    desk.load(FIRST, state="running", tools=open_tool())
    desk.load(SECOND, name=other_name)
    assert desk.look()[FIRST].pid == pid


def test_the_title_says_whether_an_open_tool_asks_or_runs(desk):
    terminal = desk.start(10, title=ASKING)
    desk.load(FIRST, state="running")
    desk.look()
    assert desk.titles_asked == 0

    desk.show(FIRST, state="running", tools=open_tool())
    asking = desk.look()[FIRST]
    assert (asking.status, asking.since, asking.is_guess) == ("permission", T0 + 5, False)

    terminal.title = "⠹ Action Required | api"
    working = desk.look()[FIRST]
    assert (working.status, working.since) == ("busy", desk.now)


def test_a_process_that_holds_its_rollout_is_the_session(desk):
    process = desk.start(10, "codex exec hello")
    desk.load(FIRST, holder=process, state="running").start(1)
    assert desk.look() == {FIRST: Presence(pid=10, process_started=T0, alive=True)}

    desk.running.remove(process)
    assert desk.look() == {FIRST: Presence(alive=False, since=desk.now)}


def test_an_exit_is_no_death_while_the_last_lines_are_unread(desk):
    process = desk.start(10, "codex exec hello")
    rollout = desk.load(FIRST, holder=process, state="running")
    desk.look()
    rollout.event(9, "task_complete")
    desk.running.remove(process)
    assert desk.look() == {}


def test_open_files_are_not_listed_while_nothing_changes(desk):
    desk.start(10)
    desk.load(FIRST)
    desk.look()
    desk.look()
    assert desk.daemon.listings == 1


@pytest.fixture
def lock_file(desk, monkeypatch):
    """A thread of a daemon that is out of sight, with its lock file."""
    desk.load(FIRST, state="running")
    desk.running.clear()
    boot_id = desk.home / "boot_id"
    boot_id.write_text("this\n")
    monkeypatch.setattr(locks, "_BOOT_ID", boot_id)
    write(desk.home / "app-server-daemon/daemon.pid", {"processIdentity": {"bootId": "this"}})
    return write(desk.home / f"thread-writer-locks/{FIRST}.lock", "")


def write(path: Path, value):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value))
    return path


def test_a_killed_daemon_ends_its_threads_and_its_terminals_get_no_row(desk, lock_file):
    desk.start(10)
    assert desk.look() == {FIRST: Presence(alive=False)}


def test_a_daemon_in_another_namespace_is_not_dead(desk, lock_file):
    with lock_file.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert desk.look() == {}


def test_a_daemon_on_another_machine_is_not_dead(desk, lock_file):
    (desk.home / "boot_id").write_text("another\n")
    assert desk.look() == {}


def test_a_thread_without_a_lock_is_over_only_if_its_version_takes_locks(desk, lock_file):
    lock_file.unlink()
    assert desk.look() == {}

    write(desk.home / "tui-thread-reference-capabilities" / FIRST, "")
    desk.probe = CodexProbe(desk.home)
    assert desk.look() == {FIRST: Presence(alive=False)}
