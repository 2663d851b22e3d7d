"""What a provider implements. The core finds the files, tails them and keeps the clock."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from treetop.api._events import Event, Problem


class Reader(ABC):
    """Turns the files of one tree into events. Its files come in any order, each from its first line.

    When one of them is rewritten, the core takes back what the reader said and starts a new one.
    """

    global_ids: bool = False
    """Whether ids are unique everywhere, as UUIDs are. If not, they are kept apart from other trees'."""

    @abstractmethod
    def read(self, path: Path, line: bytes) -> Iterable[Event]:
        """Events for one line that is not blank, or for one whole document.

        Raise ValueError for a broken line: it is skipped and named under problems.
        """

    def flush(self) -> Iterable[Event]:
        """Events held back so far. Called after each run of lines, of whatever length."""
        return ()


class Poller(ABC):
    """A source that is asked for news, in a thread of its own."""

    name: str
    interval_s: float = 1.0
    global_ids: bool = False
    """As for `Reader`."""
    caught_up: bool = True
    """False while it has history still to give: one-shot commands keep polling until it is True."""
    timeout_s: float = 10.0
    """A poll that gives nothing for this long is named as hanging, and is no longer waited for."""
    status: str | None = None
    """A word on its link, such as `connected`, to show beside its name."""

    @abstractmethod
    def poll(self) -> Iterable[Event | Problem]:
        """What is new. Repeats do no harm. A problem, or an exception, is listed until the next poll."""

    def close(self) -> None:  # noqa: B027 (optional)
        """Let go of connections. Called once, after the last poll."""


class _FileProvider(ABC):
    name: str
    patterns: tuple[str, ...]
    """Globs for the names of files that are worth a look."""
    folders: tuple[str, ...] = ()
    """Names of folders that are searched to any depth when they lie near the current folder."""

    def roots(self) -> Iterable[Path]:
        """The usual places, searched when the user names no path. They need not exist."""
        return ()

    def recognise(self, path: Path) -> bool:
        """Whether the file is this provider's. Asked again when a file that was turned down grows.

        A file that the user names is offered whatever its name.
        """
        return any(fnmatchcase(path.name, pattern) for pattern in self.patterns)


class LogProvider(_FileProvider):
    """A provider whose files are read by the core, line by line."""

    documents: tuple[str, ...] = ()
    """Globs for those of its files that are read whole, and again whenever they change."""

    def tree(self, path: Path) -> str:
        """A key that is equal for files that are read together, by one reader."""
        return str(path)

    def companions(self, path: Path) -> Iterable[Path]:
        """More files or folders to search when this file lies in a path that the user named."""
        return ()

    @abstractmethod
    def reader(self) -> Reader:
        """A new reader, for one tree."""


class StoreProvider(_FileProvider):
    """A provider that reads the files it recognises itself, such as a database."""

    @abstractmethod
    def poller(self, path: Path, since: float | None) -> Poller:
        """A poller for one file. It may leave out trees last active before `since`, in epoch seconds."""


Provider = LogProvider | StoreProvider | Poller
