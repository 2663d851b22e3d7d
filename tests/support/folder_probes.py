"""Made-up processes and sessions for the probes that go by folders and times."""

from dataclasses import dataclass, field

import psutil

from treetop.api import Activity, Agent, AgentView, Call, CallView, Figures, Probe

FOLDER = "/nowhere/shop"


@dataclass(frozen=True)
class Process:
    """Stands in for a `psutil.Process`. Without a folder, it has ended."""

    pid: int
    started: float = 100.0
    command: str = "acme"
    folder: str | None = FOLDER
    parent: int = 1

    def create_time(self):
        return self.started

    def cwd(self):
        if self.folder is None:
            raise psutil.NoSuchProcess(self.pid)
        return self.folder

    def cmdline(self):
        return self.command.split()

    def name(self):
        return self.command.partition(" ")[0]

    def ppid(self):
        return self.parent


@dataclass
class Desk:
    """Shows a probe the processes and trees that a test sets. Each look is ten seconds later."""

    probe: Probe
    running: list = field(default_factory=list)
    trees: list = field(default_factory=list)
    now: float = 500.0
    title: str | None = None
    titles_asked: int = 0
    kept: list = field(default_factory=list)

    def processes(self, *names):
        return self.running

    def pane_title(self, process):
        self.titles_asked += 1
        return self.title

    def watch(self, folder):
        pass

    def keep(self, log, since):
        self.kept.append(log)

    def events(self):
        self.now += 10
        return self.probe.look(self)

    def look(self):
        return {event.id: event.presence for event in self.events()}

    def pids(self):
        return {name: presence.pid for name, presence in self.look().items()}


def session(name, started=110.0, last_active=120.0, *, folder=FOLDER, tool=None, calls=()):
    """Return a tree that waits for a prompt, or else is in a turn with this tool open."""
    return AgentView(
        id=name,
        parent=None,
        label=name,
        provider="acme",
        host=None,
        event=Agent(id=name, cwd=folder, state="running" if tool else "waiting"),
        activity=Activity("idle"),
        calls=tuple(CallView(Call(id=str(at), ended=at), None) for at in calls),
        flights=(),
        tools=(tool,) if tool else (),
        children=(),
        own=Figures(),
        total=Figures(),
        size=1,
        busy=0,
        started=started,
        last_active=last_active,
    )
