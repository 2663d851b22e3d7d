"""What the wrapper needs from a way of seeing a command's model calls."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from treetop_plugins.capture.recording.caller import Ending


class Watcher(ABC):
    """Sees a command's model calls, and writes them to event logs.

    The work may be done in this process or in another. The wrapper learns of the calls only by
    reading the logs. The main thread calls the methods, apart from the two that say otherwise.
    """

    @abstractmethod
    def start(self, env: Mapping[str, str]) -> Mapping[str, str]:
        """Get ready, and return the variables to add to the command's environment `env`.

        If it raises, it cleans up after itself, and the command is not run.
        """

    @abstractmethod
    def logs(self) -> Sequence[Path]:
        """Return the event logs so far. Another thread asks several times a second."""

    def count_other_spending(self, usd: float) -> None:  # noqa: B027 (overriding it is optional)
        """Hold against the budget the total of the calls that only spans or other logs show.

        Another thread calls it whenever that total may have changed.
        """

    @abstractmethod
    def finish(self, ending: Ending) -> None:
        """Take note that the command has ended, or could not start, and complete the logs."""

    @abstractmethod
    def budget_refused(self) -> bool:
        """After `finish`, say whether the budget has refused a call."""

    @abstractmethod
    def hints(self, *, saw_calls: bool) -> Sequence[str]:
        """After `finish`, return sentences for the summary, such as why no call was seen."""
