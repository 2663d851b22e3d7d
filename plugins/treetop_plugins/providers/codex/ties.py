"""Works out which terminals can be showing each of the daemon's threads.

No file says so. A terminal opens a thread in its folder as it starts, and can later switch to
another. The daemon unloads an idle thread about a minute after its last terminal has left it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

if TYPE_CHECKING:
    import psutil

Kind: TypeAlias = Literal["daemon", "server", "terminal", "other"]

# A terminal opens its first thread within this time, even if it has to start the daemon.
_OPENING_S = 30.0
# The start of a process is reckoned from the time of the boot, which is given in whole seconds.
_CLOCK_SLACK_S = 1.0
_ATTACHING_COMMANDS = ("resume", "agents")
_THREAD_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass(frozen=True, kw_only=True)
class Program:
    """A running Codex process. Two are equal if they describe the same process.

    Attributes:
        kind: A `server` runs threads for its parent, such as an editor. `codex exec` is `other`.
        folder: The folder in which it opens threads.
        home: Its `CODEX_HOME`, if that can be told.
        rollouts: The rollouts that it is writing, by the id of their thread.
        locks: The lock files that it holds, by the id of their thread.
    """

    process: "psutil.Process"
    started: float
    command: tuple[str, ...] = field(compare=False)
    kind: Kind = field(compare=False)
    folder: str = field(compare=False)
    home: Path | None = field(compare=False)
    rollouts: dict[str, Path] = field(compare=False)
    locks: dict[str, Path] = field(compare=False)

    @property
    def is_client(self) -> bool:
        """Whether it is a terminal that leaves its threads to the daemon."""
        runs_threads = bool(self.rollouts or self.locks) or "--no-daemon" in self.command
        return self.kind == "terminal" and not runs_threads

    @property
    def attaches(self) -> bool:
        """Whether it was started to show an existing thread, without saying which by its id."""
        if any(_THREAD_ID.fullmatch(word) for word in self.command):
            return False
        return any(word in _ATTACHING_COMMANDS for word in self.command)


@dataclass(frozen=True, kw_only=True)
class Thread:
    """A root thread that the daemon has loaded.

    Attributes:
        loaded_at: When the daemon loaded it.
        prompted_at: When its latest turn began.
        is_from_terminal: Whether a terminal began it, and not another client of the daemon.
    """

    id: str
    folder: str | None
    loaded_at: float
    prompted_at: float
    is_from_terminal: bool

    @property
    def used_at(self) -> float:
        """The latest time at which some client must have been showing it."""
        return max(self.loaded_at, self.prompted_at)


@dataclass(frozen=True)
class Tie:
    """What is known of a thread's terminal.

    Attributes:
        candidates: The terminals that may be showing it.
        terminal: The one that certainly is.
        is_abandoned: Whether its terminal has gone.
    """

    candidates: Sequence[Program] = ()
    terminal: Program | None = None
    is_abandoned: bool = False


@dataclass
class _Past:
    """What earlier looks have shown of a thread."""

    opener: Program | None
    opener_left_at: float | None = None
    had_terminal: bool = False


class Ties:
    """Owns what has been seen of the loaded threads' terminals. One probe calls it.

    Attributes:
        by_thread: The tie of each thread, by its id.
        spare_terminals: The terminals that are left over once each thread has one.
    """

    def __init__(self) -> None:
        self.by_thread: dict[str, Tie] = {}
        self.spare_terminals: list[Program] = []
        self._pasts: dict[str, _Past] = {}

    def update(self, threads: Sequence[Thread], terminals: Sequence[Program], now: float) -> None:
        """Tie the threads to the terminals, which are given oldest first."""
        self._pasts = {thread.id: self._past_of(thread, terminals, now) for thread in threads}
        candidates = {thread: self._candidates(thread, terminals) for thread in threads}
        self.spare_terminals = self._left_over(candidates, terminals)
        self.by_thread = {}
        for thread, own in candidates.items():
            if own:
                self._pasts[thread.id].had_terminal = True
                tie = Tie(own, _certain_terminal(thread, candidates, terminals))
            else:
                tie = self._tie_without_candidates(thread)
            self.by_thread[thread.id] = tie

    def _past_of(self, thread: Thread, terminals: Sequence[Program], now: float) -> _Past:
        past = self._pasts.get(thread.id) or _Past(_opener(thread, terminals))
        if past.opener is not None and past.opener not in terminals:
            past.opener = None
            past.opener_left_at = now
        return past

    def _candidates(self, thread: Thread, terminals: Sequence[Program]) -> list[Program]:
        left_at = self._pasts[thread.id].opener_left_at
        return [terminal for terminal in terminals if _may_show(terminal, thread, left_at)]

    def _left_over(
        self, candidates: dict[Thread, list[Program]], terminals: Sequence[Program]
    ) -> list[Program]:
        """Give each thread its likeliest terminal, and return the terminals that remain."""
        spare = list(terminals)
        for thread in sorted(candidates, key=lambda each: len(candidates[each])):
            free = [terminal for terminal in candidates[thread] if terminal in spare]
            opener = self._pasts[thread.id].opener
            if opener is not None and opener in free:
                spare.remove(opener)
            elif free:
                spare.remove(free[0])
        return spare

    def _tie_without_candidates(self, thread: Thread) -> Tie:
        """A thread can lie outside its terminal's folder, as in a new worktree."""
        if self._pasts[thread.id].had_terminal:
            return Tie(is_abandoned=True)
        older = [
            each for each in self.spare_terminals if each.started <= thread.used_at or each.attaches
        ]
        if older:
            self.spare_terminals.remove(older[-1])
            return Tie(older)
        return Tie(is_abandoned=thread.is_from_terminal)


def _may_show(terminal: Program, thread: Thread, left_at: float | None) -> bool:
    """`left_at` is when the terminal that opened the thread was found gone, if it was."""
    if thread.id in terminal.command:
        return True
    if terminal.folder != thread.folder:
        return False
    if left_at is not None and thread.prompted_at < left_at:
        return terminal.attaches and terminal.started + _CLOCK_SLACK_S >= left_at
    return terminal.attaches or terminal.started <= thread.used_at


def _opener(thread: Thread, terminals: Sequence[Program]) -> Program | None:
    """Return the terminal that loaded the thread as it started, if only one can have."""
    openers = [
        terminal
        for terminal in terminals
        if terminal.folder == thread.folder
        and 0 <= thread.loaded_at - terminal.started <= _OPENING_S
    ]
    return openers[0] if len(openers) == 1 else None


def _certain_terminal(
    thread: Thread, candidates: dict[Thread, list[Program]], terminals: Sequence[Program]
) -> Program | None:
    """A tie is certain if the terminal is alone in its folder, and can show no other thread."""
    terminal, *rivals = candidates[thread]
    rivals += [each for each in terminals if each.folder == thread.folder and each != terminal]
    is_shared = any(terminal in own for other, own in candidates.items() if other != thread)
    return None if rivals or is_shared else terminal
