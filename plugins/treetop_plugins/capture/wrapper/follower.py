"""Follows a running command's logs: it prints their alerts, and holds them against the budget."""

import glob
import logging
import threading
import time
from pathlib import Path

import psutil

from treetop.api import Context, View, Watch
from treetop_plugins.capture.wrapper.console import Console
from treetop_plugins.capture.wrapper.descendants import Descendants
from treetop_plugins.capture.wrapper.watcher import Watcher

logger = logging.getLogger(__name__)

# A session is found only while its process lives, so the processes are checked often.
_SHORTEST_PAUSE_S = 0.05
_LONGEST_PAUSE_S = 0.25
_PAUSE_PER_CPU_SECOND = 50


class Follower:
    """Owns the thread that polls the watch, and the sessions found among the command's processes.

    The main thread calls `start` and `stop`. In between, only the follower's thread uses the watch.
    """

    def __init__(
        self,
        context: Context,
        watch: Watch,
        watcher: Watcher,
        console: Console,
        budget_usd: float | None,
    ) -> None:
        self.ended_command = False
        """Whether the budget has ended the command."""
        self.caveats: set[str] = set()
        """What providers have said about processes whose work is done elsewhere."""
        self._context = context
        self._watch = watch
        self._watcher = watcher
        self._console = console
        self._budget_usd = budget_usd
        self._known_globs: set[str] = set()
        self._unmatched_globs: set[str] = set()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, command_pid: int) -> None:
        """Begin to follow the command that has just been started."""
        descendants = Descendants(command_pid, self._inspect)
        self._thread = threading.Thread(
            target=self._run, args=[descendants], name="follower", daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        """Wait for the thread, which may still be ending the command's processes."""
        self._stopping.set()
        if self._thread is not None:
            self._thread.join()

    def add_new_logs(self) -> None:
        """Give the watch the watcher's logs, and those of the sessions that have been found."""
        for path in self._watcher.logs():
            self._watch.add(path)
        for pattern in list(self._unmatched_globs):
            for match in glob.glob(pattern):
                self._watch.add(Path(match))
                self._unmatched_globs.discard(pattern)

    def _run(self, descendants: Descendants) -> None:
        pause_s = 0.0
        while not self._stopping.wait(pause_s):
            began_cpu_s = time.thread_time()
            try:
                self._check(descendants)
            except Exception as error:
                logger.exception("The command's logs could not be followed.")
                self._console.warn(f"the logs could not be followed ({type(error).__name__}).")
            pause_s = (time.thread_time() - began_cpu_s) * _PAUSE_PER_CPU_SECOND
            pause_s = min(max(pause_s, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)

    def _check(self, descendants: Descendants) -> None:
        processes = descendants.refresh()
        self.add_new_logs()
        alerts = self._watch.poll()
        if processes and self._must_end_command(self._watch.view):
            self.ended_command = True
            descendants.end()
        for alert in alerts:
            self._console.alert(alert)

    def _inspect(self, process: psutil.Process) -> bool:
        """Take note of a process's sessions. Returns whether it is a shared daemon instead."""
        logs = self._context.logs_of(process)
        if logs is None:
            return False
        if logs.is_shared:
            return True
        self._unmatched_globs.update(set(logs.globs) - self._known_globs)
        self._known_globs.update(logs.globs)
        if logs.caveat is not None:
            self.caveats.add(logs.caveat)
            if self._budget_usd is not None:
                self._console.warn(logs.caveat)
        return False

    def _must_end_command(self, view: View) -> bool:
        """Whether the budget is spent, in part by calls that the watcher cannot refuse."""
        if self._budget_usd is None or not self._known_globs:
            return False
        totals = view.totals()
        is_spent = (totals.cost_usd or 0.0) >= self._budget_usd
        if not is_spent and not totals.unpriced:
            return False
        calls = [call for agent in view.walk() for call in agent.calls]
        logged = [call for call in calls if call.event.origin != "wire" and call.event.usage]
        for model in {call.terms.model for call in logged if call.cost is None}:
            name = model or "a model"
            self._console.warn(f"{name} has no price, so --budget cannot count or brake its calls.")
        return is_spent and bool(logged)
