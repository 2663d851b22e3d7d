"""The base classes of providers, which turn an agent program's records into events."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from treetop.api._events import Event, Problem

if TYPE_CHECKING:
    import psutil


class ProcessLogs(Struct, frozen=True, kw_only=True):
    """What a provider knows about one running process of its agent program.

    Attributes:
        globs: Absolute glob patterns for the logs of the sessions that the process runs. The
            files need not exist yet.
        is_shared: Whether it is a daemon that works for several clients. Neither it nor its
            children belong to the client that happened to start it, and it is never signalled.
        caveat: A sentence for the user, if the process has its work done elsewhere, so that `globs`
            may leave some out and ending the process does not end its spending.
        find_rest: A function that returns the logs of these sessions that `globs` can miss, such
            as a brief subagent's. It may be slow, and is called after the process has ended.
    """

    globs: tuple[str, ...] = ()
    is_shared: bool = False
    caveat: str | None = None
    find_rest: Callable[[], Iterable[Path]] | None = None


class Reader(ABC):
    """Turns the log files of one tree of agents into events.

    The files come in any order, and each is read from its first line. If one of them is rewritten,
    treetop takes back the reader's events and starts again with a new reader.

    One thread calls a reader, possibly in a forked process. Keep all state in the reader itself,
    and none in the provider or in a module.

    Attributes:
        global_ids: Whether its ids are unique everywhere, as UUIDs are. If they are not, treetop
            keeps them apart from the ids of other trees.
        reads_other_files: Whether its events also depend on files that it opens itself. While the
            logs are followed, `flush` is then called every ten seconds too.
    """

    global_ids: bool = False
    reads_other_files: bool = False

    @abstractmethod
    def read(self, path: Path, line: bytes) -> Iterable[Event]:
        """Return or yield the events for one line of the file at `path`.

        The line is never blank. For a file that matches the provider's `documents`, it is the
        whole file. Raise ValueError for a broken line, before you change any state. treetop then
        skips the line and names it under problems.
        """

    def flush(self) -> Iterable[Event]:
        """Return the events that `read` has held back.

        It is called after each run of lines, which can end at any line of a file.
        """
        return ()


class Poller(ABC):
    """A source that treetop asks for events again and again, such as a server or a database.

    Each poller is called from one thread of its own, so it may block.

    Attributes:
        name: The provider's name, as the user sees it. It is required.
        interval_s: The pause between two polls.
        global_ids: Whether its ids are unique everywhere, as UUIDs are. If they are not, treetop
            keeps them apart from the ids of other sources.
        caught_up: Set it to False while there is more history to give. Commands that read once
            keep polling until it is True.
        timeout_s: A poll that gives nothing for this long is named as hanging, and treetop stops
            waiting for it.
        status: A word about its connection, such as `connected`, to show beside its name.
    """

    name: str
    interval_s: float = 1.0
    global_ids: bool = False
    caught_up: bool = True
    timeout_s: float = 10.0
    status: str | None = None

    @abstractmethod
    def poll(self) -> Iterable[Event | Problem]:
        """Return or yield the events that are new since the last poll.

        Repeating an event does no harm, as long as its id stays the same. A `Problem` that it
        gives, or an exception that it raises, is listed until the next poll.
        """

    def close(self) -> None:  # noqa: B027 (overriding it is optional)
        """Release connections and files. It is called once, after the last poll."""


class _FileProvider(ABC):
    """Says which files belong to a provider. Each public class describes the attributes."""

    name: str
    patterns: tuple[str, ...]
    folders: tuple[str, ...] = ()

    def roots(self) -> Iterable[Path]:
        """Return the files and folders to search when the user names no path.

        They need not exist.
        """
        return ()

    def recognise(self, path: Path) -> bool:
        """Return whether the file belongs to this provider. By default, `patterns` decides.

        A file that was turned down is offered again when it changes, and a SQLite store also when
        its `-wal` file does. A file that the user names is offered even if it matches no pattern.
        """
        return any(fnmatchcase(path.name, pattern) for pattern in self.patterns)

    def logs_of(self, process: "psutil.Process") -> ProcessLogs | None:
        """Return the logs that a running process writes, or None if it is not this program.

        Answer only from evidence, such as a file that names the process's id and start time, or a
        log that it holds open for writing. Never read its environment or memory. It is called
        several times a second, so it must be quick. It may let psutil's errors pass.
        """
        return None


class LogProvider(_FileProvider):
    """A provider for log files. treetop finds and follows them, and gives each line to a `Reader`.

    Attributes:
        name: The provider's name, as the user sees it. It is required.
        patterns: Globs for the names of files to offer to `recognise`. It is required.
        folders: Names of folders to search to any depth when they lie near the current folder.
        documents: Globs for those of its files that are read whole, and again after each change.
        shared: Globs for those of its files that make no tree of their own, such as the logs of
            another program that this one runs. They must match `patterns` too. Shared files with
            equal `tree` keys are read together, by each tree whose `period` overlaps theirs.
    """

    documents: tuple[str, ...] = ()
    shared: tuple[str, ...] = ()

    def tree(self, path: Path) -> str:
        """Return a key that is equal for all files that one reader should get.

        By default, each file has a reader of its own.
        """
        return str(path)

    def companions(self, path: Path) -> Iterable[Path]:
        """Return more files or folders to search, when the user has named a path with this file.

        For example, a session's log can bring in the logs of its subagents from another folder.
        A provider that has `shared` files is also asked when the user has named no path.
        """
        return ()

    def period(self, path: Path) -> tuple[float, float] | None:
        """Return the first and the last time that a file covers, or None if it tells none.

        Only a provider that has `shared` files is asked: for its own files as well as those, and
        again after each change. The times are epoch seconds.
        """
        return None

    @abstractmethod
    def reader(self) -> Reader:
        """Return a new reader, which gets the files of one tree."""


class StoreProvider(_FileProvider):
    """A provider for files that cannot be read line by line, such as databases.

    treetop finds the files, also in a path that the user names, and runs a `Poller` for each one.
    The files belong to another program, so open them read-only.

    Attributes:
        name: The provider's name, as the user sees it. It is required.
        patterns: Globs for the names of files to offer to `recognise`. It is required.
        folders: Names of folders to search to any depth when they lie near the current folder.
    """

    @abstractmethod
    def poller(self, path: Path, since: float | None) -> Poller:
        """Return a new poller for the file at `path`.

        The poller may leave out trees that were last active before `since`, in epoch seconds. None
        asks for all of them. If this method raises, the provider is named under problems.
        """


Provider = LogProvider | StoreProvider | Poller
"""Any source of events that the hook `treetop_providers` can register."""
