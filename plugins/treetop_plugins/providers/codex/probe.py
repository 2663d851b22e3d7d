"""Says which Codex sessions are alive, in which terminal, and whether they ask the user.

A thread is alive while some process holds its rollout open. For `codex exec` and
`codex --no-daemon`, that is the session's own process. Otherwise it is a server that many sessions
share, whose pid is never given out.
"""

import os
import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from msgspec import structs

from treetop.api import Agent, AgentView, Desk, Presence, Probe, head
from treetop_plugins.providers.codex import panes
from treetop_plugins.providers.codex.locks import Locks
from treetop_plugins.providers.codex.ties import Program, Thread, Tie, Ties
from treetop_plugins.providers.files import tail

_ROW_PREFIX = "codex-process-"
_INTERRUPT_KEYS = ("Escape",)
# A process that is younger than this may not have opened its files yet.
_STARTING_S = 10.0
_TAIL_BYTES = 256 * 1024
_TURN_MARK = re.compile(rb'"type":\s*"(task_started|task_complete|turn_aborted)"')
_FROM_TERMINAL = re.compile(rb'"originator":\s*"codex-tui"')


class CodexProbe(Probe):
    """Owns what has been seen of Codex's processes. Only the probes' thread calls it."""

    name = "codex"

    def __init__(self, codex_home: Path) -> None:
        self._home = codex_home
        self._locks = Locks(codex_home)
        self._ties = Ties()
        self._programs: list[Program] = []
        self._situation: Hashable = None
        self._holders: dict[str, Program] = {}
        self._unloaded: set[str] = set()
        self._is_daemon_dead = False
        # These are keyed by the id of a root thread.
        self._held_rollouts: dict[str, Path] = {}
        self._ended_at: dict[str, float] = {}
        self._statuses: dict[str, tuple[str, float]] = {}

    def look(self, desk: Desk) -> list[Agent]:
        """Return an event for each session that is known to be alive or over, and each new one."""
        trees = {
            tree.event.id: tree for tree in desk.trees if not tree.event.id.startswith(_ROW_PREFIX)
        }
        self._survey(desk, trees)
        for thread_id, holder in self._holders.items():
            desk.keep(holder.rollouts[thread_id])

        events = []
        for thread_id, tree in trees.items():
            if (presence := self._presence(desk, tree)) is not None:
                events.append(Agent(id=thread_id, presence=presence))
        events.extend(self._rows_of_new_terminals())
        return events

    # Processes

    def _survey(self, desk: Desk, trees: dict[str, AgentView]) -> None:
        """Find out who holds which thread. Listing open files is slow, so it awaits a change."""
        processes = desk.processes("codex")
        desk.watch(self._locks.folder)
        states = tuple((thread_id, tree.event.state) for thread_id, tree in trees.items())
        lock_names = self._locks.names()
        situation = (tuple(processes), lock_names, states)
        is_starting = any(desk.now - each.started < _STARTING_S for each in self._programs)
        if situation == self._situation and not is_starting:
            return
        self._situation = situation
        self._programs = []
        if processes:
            from treetop_plugins.providers.codex.programs import describe

            self._programs = describe(processes)
        self._holders = {each: program for program in self._programs for each in program.rollouts}
        self._unloaded = self._locks.ended(trees.keys() - self._holders.keys())
        has_daemon = any(program.kind == "daemon" for program in self._programs)
        has_left_locks = any(f"{thread_id}.lock" in lock_names for thread_id in self._unloaded)
        self._is_daemon_dead = has_left_locks and not has_daemon
        self._tie_terminals(trees, desk.now)

    def _tie_terminals(self, trees: dict[str, AgentView], now: float) -> None:
        threads = [
            _loaded_thread(trees[thread_id], holder)
            for thread_id, holder in self._holders.items()
            if holder.kind == "daemon" and thread_id in trees
        ]
        self._ties.update(threads, [each for each in self._programs if each.is_client], now)

    # Sessions

    def _presence(self, desk: Desk, tree: AgentView) -> Presence | None:
        thread_id = tree.event.id
        holder = self._holders.get(thread_id)
        if holder is None:
            return self._after_release(tree, desk.now)
        self._held_rollouts[thread_id] = holder.rollouts[thread_id]

        tie = self._tie_of(thread_id, holder, desk)
        if tie.is_abandoned and not _is_at_work(tree):
            return Presence(alive=False, since=self._ended_at.setdefault(thread_id, desk.now))
        self._ended_at.pop(thread_id, None)
        if tie.is_abandoned:
            return Presence(alive=True, detached=True)
        return self._attended(desk, tree, tie)

    def _tie_of(self, thread_id: str, holder: Program, desk: Desk) -> Tie:
        if holder.kind == "daemon":
            return self._ties.by_thread[thread_id]
        if holder.kind == "server":
            return Tie()
        # After `/new`, a terminal holds its earlier thread for a while too.
        roots = [tree for tree in desk.trees if tree.event.id in holder.rollouts]
        return Tie([holder], holder if len(roots) == 1 else None)

    def _after_release(self, tree: AgentView, now: float) -> Presence | None:
        """Return the presence of a thread that no process in sight holds."""
        thread_id = tree.event.id
        rollout = self._held_rollouts.get(thread_id)
        if rollout is not None:
            if tree.event.state == "running" and _has_ended_its_turn(rollout):
                return None  # Its last lines have not been read yet, so it would seem to have died.
            del self._held_rollouts[thread_id]
            self._ended_at.setdefault(thread_id, now)
        ended_at = self._ended_at.get(thread_id)
        # A log that has grown since then was taken up by a process that is out of sight.
        if ended_at is not None and tree.last_active <= ended_at:
            return Presence(alive=False, since=ended_at)
        return Presence(alive=False) if thread_id in self._unloaded else None

    def _attended(self, desk: Desk, tree: AgentView, tie: Tie) -> Presence:
        """Return the presence of a live thread, with the status that its pane's title shows."""
        earlier = self._statuses.pop(tree.event.id, None)
        tool = panes.tool_that_may_ask(tree)
        if tool is None:
            return _alive_in(tie.terminal)
        terminal = tie.terminal or panes.terminal_named_after(
            desk, tree, tie.candidates, self._holders
        )
        if terminal is None or terminal.kind != "terminal":
            return _alive_in(terminal)
        status = panes.status_in(desk.pane_title(terminal.process) or "", tool)
        if status is None:
            return _alive_in(terminal)

        since = tool.started or desk.now
        if earlier is not None:
            earlier_status, earlier_since = earlier
            since = max(since, earlier_since) if status == earlier_status else desk.now
        self._statuses[tree.event.id] = (status, since)
        return structs.replace(_alive_in(terminal), status=status, since=since)

    def _rows_of_new_terminals(self) -> Iterator[Agent]:
        """Yield a row for each terminal that has had no prompt, and so has no rollout."""
        candidates = {each for tie in self._ties.by_thread.values() for each in tie.candidates}
        for program in self._programs:
            if not self._awaits_first_prompt(program):
                continue
            presence = _alive_in(None if program in candidates else program)
            yield Agent(
                id=f"{_ROW_PREFIX}{program.process.pid}",
                label=PurePath(program.folder).name or self.name,
                cwd=program.folder,
                started=program.started,
                presence=structs.replace(presence, status="prompt", since=program.started),
            )

    def _awaits_first_prompt(self, program: Program) -> bool:
        if program.kind != "terminal" or program.rollouts or "agents" in program.command:
            return False
        if program.home is not None and program.home != self._home.resolve():
            return False  # Its rollouts are not read, so the row would never give way.
        if not program.is_client:
            return True
        # While the daemon is dead, a terminal only tries to get back to the thread that died.
        return program in self._ties.spare_terminals and not self._is_daemon_dead


def _alive_in(program: Program | None) -> Presence:
    """Return the presence of a live session, whose process is given only if it is certain."""
    if program is None:
        return Presence(alive=True)
    return Presence(
        pid=program.process.pid,
        process_started=program.started,
        alive=True,
        interrupt_keys=_INTERRUPT_KEYS if program.kind == "terminal" else (),
    )


def _is_at_work(tree: AgentView) -> bool:
    return any(agent.event.state == "running" for agent in tree.walk())


def _loaded_thread(tree: AgentView, daemon: Program) -> Thread:
    thread_id = tree.event.id
    loaded_at = tree.started
    is_from_terminal = False
    with suppress(OSError):
        is_from_terminal = bool(_FROM_TERMINAL.search(head(daemon.rollouts[thread_id])))
        if thread_id in daemon.locks:
            loaded_at = daemon.locks[thread_id].stat().st_mtime
    return Thread(
        id=thread_id,
        folder=tree.event.cwd and os.path.realpath(tree.event.cwd),
        loaded_at=loaded_at,
        prompted_at=panes.latest_turn_start(tree),
        is_from_terminal=is_from_terminal,
    )


def _has_ended_its_turn(rollout: Path) -> bool:
    """Whether the last turn in the file has its end."""
    try:
        marks = _TURN_MARK.findall(tail(rollout, _TAIL_BYTES))
    except OSError:
        return False
    return bool(marks) and marks[-1] != b"task_started"
