"""Lets a plugin follow logs of its choice while they are written."""

from pathlib import Path
from typing import Protocol

from treetop.api._alerts import Alert
from treetop.api._gate import Verdict
from treetop.api._view import View


class Watch(Protocol):
    """Follows some logs from the moment at which `Context.watch` made it.

    The calls, tools and alerts of earlier times are left out, so a session that is resumed shows
    only what it has spent since. Alerts go to the notifiers as they fire. One thread at a time
    may call a watch.
    """

    @property
    def view(self) -> View:
        """The view as of the last `poll`, or the final one after `finish`."""

    def add(self, path: Path) -> None:
        """Follow a file or folder too, which need not exist yet. Adding it again does nothing."""

    def poll(self) -> list[Alert]:
        """Read what is new without waiting for more, and return the alerts that have fired."""

    def finish(self) -> Verdict:
        """Read the rest, allow the notifiers five seconds, and judge the run by `fail_on`.

        A run is `empty` if no model call was seen. The final view lists the alerts that still
        hold, and also those that failed the run and have gone.
        """
