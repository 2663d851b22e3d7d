"""Probes, which find out what no log tells about an interactive session."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from treetop.api._events import Agent
from treetop.api._view import AgentView

if TYPE_CHECKING:
    import psutil


class Desk(Protocol):
    """What treetop offers to a probe for one look."""

    @property
    def now(self) -> float:
        """The time of this look, in epoch seconds."""

    @property
    def paths(self) -> Sequence[Path]:
        """The absolute paths that the user named. If there are none, the usual places are read."""

    @property
    def trees(self) -> Sequence[AgentView]:
        """The trees on this machine whose provider has the probe's name, oldest first.

        They come from logs and stores, so the rows that a probe has added are not among them.
        """

    def processes(self, *names: str) -> Sequence["psutil.Process"]:
        """Return the user's own running processes that have one of these names, oldest first.

        A script that an interpreter such as `node` runs goes by the name of its file, without a
        suffix. All probes share one list, which is cheap to keep up to date.
        """

    def pane_title(self, process: "psutil.Process") -> str | None:
        """Return the title of the tmux pane that a process runs in, or None if there is none.

        It runs tmux, so ask only while the answer can matter, as when a tool call is unanswered.
        After a look that gets a title, the next one follows in about half a second.
        """

    def watch(self, folder: Path) -> None:
        """Have the next look follow at once when a file directly in this folder changes.

        The folder need not exist. The request holds until the next look.
        """

    def keep(self, log: Path, since: float | None = None) -> None:
        """Have the tree of this log or store read, although it is older than the window of time.

        For a store, give `since`, such as the start of a process. Only the sessions that were
        active from then on are read, and not all of them. The request holds until the next look,
        which follows as soon as the tree has been read.
        """


class Probe(ABC):
    """Ties the sessions of one agent program to processes, and says which wait for the user.

    All probes are called from one thread. A look follows any change in the probe's trees, in a
    folder that it watches or among the processes that it asked for, and the end of a process that
    it has named. It also follows within two seconds while one of its trees is busy, and within a
    minute otherwise. A command that reads once has one look after the logs have been read, and
    another if `keep` has had more read.

    Attributes:
        name: The name of the provider whose sessions it looks at. It is required.
    """

    name: str

    @abstractmethod
    def look(self, desk: Desk) -> Iterable[Agent]:
        """Return an event, usually with a `presence`, for each session that it knows of now.

        What it said in the last look and does not repeat is taken back. For a tree that has been
        read, use the id `tree.event.id`, and leave out `state` and `at`. Any other id gets a row
        of its own if the session is alive and the user named no path, so give it a `label`, a
        `cwd` and `started`. If the probe raises, it is named under problems.

        Never read the environment or the memory of a process, and never signal one.
        """
