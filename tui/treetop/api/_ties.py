"""Works out which running program has which session, from their folders and their times."""

from collections.abc import Sequence
from dataclasses import dataclass

from treetop.api._programs import Program
from treetop.api._view import AgentView

# The start of a process is known only to within a second.
_SLACK_S = 1.0
# Linux dates the output to a terminal only to within eight seconds.
_DRAWING_SLACK_S = 10.0


@dataclass
class Tie:
    """What is known of a session that has been seen with a program.

    Attributes:
        program: The program that has the session, or had it.
        is_certain: Whether nothing else fits now. Only then may the program be signalled.
        ended: When the program was found to be gone, or to have moved on to another session.
        branch: The branch that its folder had checked out when it was last alive.
    """

    program: Program
    is_certain: bool = True
    ended: float | None = None
    branch: str | None = None


class Ties:
    """Owns the ties of one probe from one look to the next. Only the probes' thread calls it.

    Attributes:
        by_session: The tie of each session that has one, by the id of the session.
        without_session: The running programs for which no session has been logged.
    """

    def __init__(self) -> None:
        self.by_session: dict[str, Tie] = {}
        self.without_session: list[Program] = []
        self._programs: list[Program] = []
        self._last_exits: dict[str, float] = {}

    def update(self, programs: list[Program], trees: Sequence[AgentView], now: float) -> None:
        """Take in the programs that run now, oldest first, and the sessions that are logged."""
        self._note_exits(programs, now)
        self._forget_resumed(trees)
        self.without_session = []
        for folder in dict.fromkeys(program.folder for program in programs):
            programs_here = [program for program in programs if program.folder == folder]
            sessions = [tree for tree in trees if self._may_be_open(tree, folder, now)]
            if len(programs_here) == 1:
                self._tie(programs_here[0], sessions, now)
            self.without_session += self._left_over(programs_here, sessions)

    def is_alone(self, program: Program) -> bool:
        """Return whether no other copy of the program runs in its folder."""
        return sum(other.folder == program.folder for other in self._programs) == 1

    def _note_exits(self, programs: list[Program], now: float) -> None:
        running = {program.process for program in programs}
        for program in self._programs:
            if program.process not in running:
                self._last_exits[program.folder] = now
        self._programs = programs
        for tie in self.by_session.values():
            tie.is_certain = False
            if tie.ended is None and tie.program.process not in running:
                tie.ended = now

    def _forget_resumed(self, trees: Sequence[AgentView]) -> None:
        """A session that has worked since its end is not dead, whoever has it now."""
        kept = {}
        for tree in trees:
            tie = self.by_session.get(tree.event.id)
            if tie is not None and (tie.ended is None or tree.last_active <= tie.ended + _SLACK_S):
                kept[tree.event.id] = tie
        self.by_session = kept

    def _may_be_open(self, tree: AgentView, folder: str, now: float) -> bool:
        # A time in the future comes from the clock of another machine.
        if tree.event.cwd != folder or tree.last_active > now + _SLACK_S:
            return False
        tie = self.by_session.get(tree.event.id)
        return tie is None or tie.ended is None

    def _fits(self, tree: AgentView, program: Program) -> bool:
        if (tie := self.by_session.get(tree.event.id)) is not None:
            return tie.program.process == program.process
        # A program draws while it works, so this was the work of a terminal that has closed.
        if program.last_drawn and tree.last_active > program.last_drawn + _DRAWING_SLACK_S:
            return False
        is_resumed = tree.last_active > program.started + _SLACK_S
        return tree.started >= program.started or is_resumed

    def _tie(self, program: Program, sessions: list[AgentView], now: float) -> None:
        """Tie the only program in a folder to its current session, if there is just one."""
        fitting = [
            tree
            for tree in sessions
            if self._fits(tree, program) and not self._may_have_left_with_another(tree, program)
        ]
        if not fitting:
            return
        *earlier, latest = sorted(fitting, key=lambda tree: tree.last_active)
        if not all(self._was_left_for(tree, latest) for tree in earlier):
            return
        for tree in earlier:
            if (tie := self.by_session.get(tree.event.id)) is not None:
                tie.ended = now
        self.by_session[latest.event.id] = Tie(program)

    def _may_have_left_with_another(self, tree: AgentView, program: Program) -> bool:
        """Whether the session has done nothing since another program in the folder ended."""
        if tree.event.id in self.by_session:
            return False
        return tree.last_active <= self._last_exits.get(program.folder, 0)

    def _was_left_for(self, tree: AgentView, latest: AgentView) -> bool:
        """Whether one program can have moved on from this session to the latest one."""
        is_in_turn = tree.event.state == "running"
        if tree.event.id in self.by_session:
            return not is_in_turn
        if tree.last_active <= latest.started:
            return True
        if is_in_turn:
            return False
        return latest.event.id in self.by_session or _was_resumed_after(latest, tree)

    def _left_over(self, programs: list[Program], sessions: list[AgentView]) -> list[Program]:
        """Give each program a session that fits, and return the programs that get none."""
        tied = {tie.program.process for tie in self.by_session.values() if tie.ended is None}
        free = [tree for tree in sessions if tree.event.id not in self.by_session]
        left_over = []
        # The oldest program fits every session that a newer one does, so it takes the stalest.
        free.sort(key=lambda tree: tree.last_active)
        for program in programs:
            if program.process in tied:
                continue
            session = next((tree for tree in free if self._fits(tree, program)), None)
            if session is None:
                left_over.append(program)
            else:
                free.remove(session)
        return left_over


def _was_resumed_after(tree: AgentView, other: AgentView) -> bool:
    """Whether a session rested for the whole life of another, and has called the model since."""
    times = [call.time or 0 for call in tree.calls]
    later = [time for time in times if time >= other.started]
    return bool(later) and min(later) > other.last_active
