"""A probe for agent programs that keep no pid file, which goes by folders and times.

A session fits a running program if it has the program's working folder, and has been active since
the program started, but not while the program's screen stood still. The two are tied if the program
is the only one in that folder, and the session is the only current one that fits. From then on, the
end of the program is the end of the session. Nothing is said about a session that was never tied.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from msgspec import Struct, structs

from treetop.api._events import Agent, Presence, Tool
from treetop.api._git import branch_in, git_folder
from treetop.api._probes import Desk, Probe
from treetop.api._programs import Program, find_programs, last_drawn
from treetop.api._ties import Tie, Ties
from treetop.api._view import AgentView

__all__ = ["FolderProbe", "Program", "Status", "unanswered_tools"]

# No response calls more tools than this, so an open one is among an agent's last so many.
_LATEST_TOOLS = 64


class Status(Struct, frozen=True):
    """What a session is doing, as far as that shows outside its log.

    Attributes:
        name: `busy`, `permission`, `question` or `prompt`, as for `Presence.status`.
        is_guess: Whether it is inferred, and not stated by the program.
    """

    name: str
    is_guess: bool = False


class _SeenStatus(Struct, frozen=True):
    """A status, with the time at which it began."""

    status: Status
    since: float


class FolderProbe(Probe):
    """Ties sessions to processes by their `cwd` and their times. Only the probes' thread calls it.

    A subclass sets `name` and `process_names`, and overrides whatever else its program needs:

        class AcmeProbe(FolderProbe):
            name = "acme"
            process_names = ("acme",)
            interrupt_keys = ("Escape",)
            title_statuses = {"Approve?": "permission", "Working": "busy"}

            def is_session(self, arguments):
                return "serve" not in arguments

    A launcher and the child to which it passes its arguments are one program, with the child's
    pid. A program that has logged no session yet gets a row of its own. While two programs share
    a folder, neither gives its pid, so neither can be signalled.

    Attributes:
        process_names: The names of the program's processes, as for `Desk.processes`.
        interrupt_keys: The keys that interrupt a turn, as tmux names them.
        title_statuses: For each phrase that the program puts in the title of its pane, the status
            that it stands for. The first phrase that the title contains counts.
        reads_branch: Whether to read a live session's branch from its folder. Switch it off if
            the log names the branch.
    """

    process_names: tuple[str, ...]
    interrupt_keys: tuple[str, ...] = ()
    title_statuses: Mapping[str, str] = {}
    reads_branch = True

    def __init__(self) -> None:
        self._ties = Ties()
        self._statuses: dict[str, _SeenStatus] = {}

    def is_session(self, arguments: Sequence[str]) -> bool:
        """Return whether a command line, after the program's name, runs a session in its folder.

        A run with one prompt and no screen does, but a server or a command for settings does not.
        """
        return True

    def is_interactive(self, arguments: Sequence[str]) -> bool:
        """Return whether a session's command line opens a screen, which takes keys and prompts."""
        return True

    def logs(self, program: Program) -> Iterable[Path]:
        """Return the logs or stores that may hold a program's session, to be read however old."""
        return ()

    def status(self, desk: Desk, tree: AgentView, program: Program) -> Status | None:
        """Return what an interactive session is doing, or None to leave that to its log.

        It is called only while the session has `unanswered_tools`. The default goes by
        `title_statuses`.
        """
        if not self.title_statuses:
            return None
        title = desk.pane_title(program.process) or ""
        for phrase, name in self.title_statuses.items():
            if phrase in title:
                return Status(name)
        return None

    def look(self, desk: Desk) -> list[Agent]:
        """Return an event for each session that is or was tied, and each program without one."""
        found = find_programs(desk.processes(*self.process_names), self.process_names)
        programs = [self._with_screen(each) for each in found if self.is_session(each.arguments)]
        for program in programs:
            for log in self.logs(program):
                desk.keep(log, program.started)

        trees = [tree for tree in desk.trees if not tree.event.id.startswith(self._row_prefix)]
        self._ties.update(programs, trees, desk.now)
        events = []
        for tree in trees:
            if (tie := self._ties.by_session.get(tree.event.id)) is not None:
                events.append(self._tied_session(desk, tree, tie))
        for program in self._ties.without_session:
            if self.is_interactive(program.arguments):
                events.append(self._new_session(desk, program))
        return events

    def _with_screen(self, program: Program) -> Program:
        if not self.is_interactive(program.arguments):
            return program
        return replace(program, last_drawn=last_drawn(program.process.pid))

    @property
    def _row_prefix(self) -> str:
        return f"{self.name}-process-"

    def _tied_session(self, desk: Desk, tree: AgentView, tie: Tie) -> Agent:
        session_id = tree.event.id
        earlier = self._statuses.pop(session_id, None)
        if tie.ended is not None:
            presence = Presence(alive=False, since=tie.ended)
            return Agent(id=session_id, branch=tie.branch, presence=presence)

        tie.branch = self._branch(desk, tie.program)
        presence = self._alive(tie.program, is_certain=tie.is_certain)
        if (seen := self._see_status(desk, tree, tie.program, earlier)) is not None:
            self._statuses[session_id] = seen
            is_guess = seen.status.is_guess or not tie.is_certain
            presence = structs.replace(
                presence, status=seen.status.name, since=seen.since, is_guess=is_guess
            )
        return Agent(id=session_id, branch=tie.branch, presence=presence)

    def _see_status(
        self, desk: Desk, tree: AgentView, program: Program, earlier: _SeenStatus | None
    ) -> _SeenStatus | None:
        starts = [tool.started or 0 for tool in unanswered_tools(tree)]
        if not starts or not self.is_interactive(program.arguments):
            return None
        status = self.status(desk, tree, program)
        if status is None:
            return None
        if earlier is None:
            return _SeenStatus(status, max(starts))
        if earlier.status.name == status.name:
            # If all the tools are newer, one prompt has followed another between two looks.
            return _SeenStatus(status, max(earlier.since, min(starts)))
        return _SeenStatus(status, desk.now)

    def _new_session(self, desk: Desk, program: Program) -> Agent:
        """Return a row for a program that waits for its first prompt."""
        presence = self._alive(program, is_certain=self._ties.is_alone(program))
        return Agent(
            id=f"{self._row_prefix}{program.first_pid}",
            label=PurePath(program.folder).name or self.name,
            cwd=program.folder,
            branch=self._branch(desk, program),
            started=program.started,
            presence=structs.replace(presence, status="prompt", since=program.started),
        )

    def _alive(self, program: Program, *, is_certain: bool) -> Presence:
        if not is_certain:
            return Presence(alive=True)
        return Presence(
            pid=program.process.pid,
            process_started=program.process_started,
            alive=True,
            interrupt_keys=self.interrupt_keys if self.is_interactive(program.arguments) else (),
        )

    def _branch(self, desk: Desk, program: Program) -> str | None:
        git = git_folder(Path(program.folder)) if self.reads_branch else None
        if git is None:
            return None
        desk.watch(git)
        return branch_in(git)


def unanswered_tools(tree: AgentView) -> list[Tool]:
    """Return the open tools of a tree of which the log does not say whether they run or ask."""
    tools = []
    for agent in tree.walk():
        if agent.event.state != "running":
            continue
        # A tool from before the latest call is over, even if its end was not logged.
        latest_call = (agent.calls[-1].event.started or 0) if agent.calls else 0
        for tool in agent.tools[-_LATEST_TOOLS:]:
            is_open = tool.started is not None and tool.ended is None
            if is_open and not tool.waits and (tool.started or 0) >= latest_call:
                tools.append(tool)
    return tools
