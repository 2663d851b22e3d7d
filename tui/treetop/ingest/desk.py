"""The `Desk` that a probe gets for one look, where its attributes and methods are documented."""

import math
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from treetop.api import Agent, AgentView, Probe
from treetop.ingest.batch import admit
from treetop.ingest.process_table import ProcessTable

if TYPE_CHECKING:
    import psutil

    from treetop.api.terminals import PaneFinder


@dataclass
class Requests:
    """What a probe has asked of its desk in one look."""

    names: set[str] = field(default_factory=set)
    pids: set[int] = field(default_factory=set)
    """The processes that had one of those names."""
    folders: set[str] = field(default_factory=set)
    logs: dict[str, float] = field(default_factory=dict)
    """The logs and stores to keep, each with the time from which it is wanted."""
    has_asked_tmux: bool = False


class Round:
    """Holds what the looks of one moment share, so that each thing is found out only once."""

    def __init__(
        self, now: float, paths: Sequence[Path], env: Mapping[str, str], table: ProcessTable
    ) -> None:
        self.now = now
        self.paths = paths
        self.have_processes_changed = False
        self._env = env
        self._table = table
        self._has_scanned = False

    def scan(self) -> ProcessTable:
        """Returns the table of processes, which the first call brings up to date."""
        if not self._has_scanned:
            self._has_scanned = True
            self.have_processes_changed = self._table.refresh()
        return self._table

    @cached_property
    def panes(self) -> "PaneFinder":
        from treetop.api.terminals import PaneFinder

        return PaneFinder(self._env)


class ProbeDesk:
    """Answers one probe during one look, and notes what it asks for."""

    def __init__(self, shared: Round, trees: Sequence[AgentView]) -> None:
        self.now = shared.now
        self.paths = shared.paths
        self.trees = trees
        self.requests = Requests()
        self._shared = shared

    def processes(self, *names: str) -> Sequence["psutil.Process"]:
        table = self._shared.scan()
        pids = table.pids_named(names)
        self.requests.names.update(names)
        self.requests.pids.update(pids)
        return table.processes(pids)

    def pane_title(self, process: "psutil.Process") -> str | None:
        pane = self._shared.panes.pane_of(process)
        if pane is None:
            return None
        self.requests.has_asked_tmux = True
        return pane.title

    def watch(self, folder: Path) -> None:
        self.requests.folders.add(os.path.abspath(folder))

    def keep(self, log: Path, since: float | None = None) -> None:
        path = os.path.abspath(log)
        self.requests.logs[path] = min(since or 0.0, self.requests.logs.get(path, math.inf))


def look(probe: Probe, desk: ProbeDesk) -> tuple[list[Agent], list[str]]:
    """Returns tidied copies of the probe's valid events, and why each other one was refused."""
    events, refusals = admit(list(probe.look(desk) or ()), "", desk.now, with_presence=True)
    agents = [event for event in events if isinstance(event, Agent)]
    if len(agents) < len(events):
        refusals.append("gave an event that is not an `Agent`")
    if any(agent.presence and agent.presence.process_started for agent in agents):
        from treetop.api._process_start import note_boot_time

        note_boot_time()  # A start can only be verified under the clock that it was read by.
    return agents, refusals


def local_trees_by_provider(
    trees: Iterable[AgentView], names: Iterable[str], left_out: Collection[str] = ()
) -> dict[str, list[AgentView]]:
    """Sorts this machine's trees under those names, but for the ones with a key in `left_out`."""
    groups: dict[str, list[AgentView]] = {name: [] for name in names}
    for tree in trees:
        if tree.provider in groups and tree.host is None and tree.event.id not in left_out:
            groups[tree.provider].append(tree)
    return groups
