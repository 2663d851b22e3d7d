"""Reads one run of TAKT, together with the sessions that it may have started."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from treetop.api import Event, EventDiffer, LogProvider, Reader
from treetop_plugins.providers.codex.rollout import lines_of
from treetop_plugins.providers.takt import is_rollout, run_folder
from treetop_plugins.providers.takt.agents import rows_and_recorded_calls
from treetop_plugins.providers.takt.claims import Claims, Place, Work
from treetop_plugins.providers.takt.join import Joined, join
from treetop_plugins.providers.takt.prompts import claude_marker, codex_marker
from treetop_plugins.providers.takt.run import Run, StepPath
from treetop_plugins.providers.takt.session import Session, Turn


class RunReader(Reader):
    """Owns a run and the sessions that went on while it did.

    Lines only add to these. `flush` joins the turns to the steps anew, and gives the difference.
    Only the thread that reads the logs calls it.
    """

    global_ids = True

    def __init__(self, codex: LogProvider, claude_code: LogProvider) -> None:
        self._codex = codex
        self._claude_code = claude_code
        self._run: Run | None = None
        self._sessions: dict[str, Session] = {}
        self._owners: dict[Path, Run | Session] = {}
        self._changed_sessions: set[Session] = set()
        self._claims = Claims()
        self._differ = EventDiffer()

    def read(self, path: Path, line: bytes) -> Iterable[Event]:
        if path not in self._owners:
            self._owners[path] = self._owner_of(path)
        elif path.suffix == ".zst":
            return ()  # Codex compresses only rollouts that are complete.
        owner = self._owners[path]
        if isinstance(owner, Run):
            owner.read(path, line)
            return ()
        self._changed_sessions.add(owner)
        plain_path = path.with_suffix("") if path.suffix == ".zst" else path
        for each in lines_of(path, line):
            owner.read(plain_path, each)
        return ()

    def flush(self) -> list[Event]:
        while self._changed_sessions:
            self._changed_sessions.pop().flush()
        run = self._run
        if run is None:
            return []
        joined = join(run, self._turns_during(run))
        turns_by_step: defaultdict[StepPath, list[Turn]] = defaultdict(list)
        for turn in sorted(joined, key=lambda turn: turn.started):
            turns_by_step[joined[turn]].append(turn)
        rows = self._differ.update(rows_and_recorded_calls(run, dict(turns_by_step)))
        return rows + self._claims.update(dict(self._places(run, joined)))

    def _owner_of(self, path: Path) -> Run | Session:
        folder = run_folder(path)
        if folder is not None:
            self._run = self._run or Run(folder)
            return self._run
        program = self._codex if is_rollout(path) else self._claude_code
        key = program.tree(path)
        if key not in self._sessions:
            marker_of = codex_marker if is_rollout(path) else claude_marker
            # The key is the session's id, or a path that ends with it.
            self._sessions[key] = Session(Path(key).name, program.reader(), marker_of)
        return self._sessions[key]

    def _turns_during(self, run: Run) -> list[Turn]:
        turns = [
            turn
            for session in self._sessions.values()
            for turn in session.turns
            if run.was_running_at(turn.started)
        ]
        return sorted(turns, key=lambda turn: (turn.started, turn.session_id))

    def _places(self, run: Run, joined: Joined) -> Iterator[tuple[Work, Place]]:
        """Give the place of each joined turn, and of each subagent that one of them started."""
        for turn, step in joined.items():
            yield turn, Place(turn.session_id, run.agent_id(step))
        for session in self._sessions.values():
            for subagent in session.subagents.values():
                parent_turn = session.turn_of(subagent)
                if parent_turn is not None and parent_turn in joined:
                    yield subagent, Place(session.id, run.agent_id(joined[parent_turn]))
