"""Follows a running command's logs: it prints their alerts, and holds them against the budget."""

import glob
import logging
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import psutil

from treetop.api import CallView, Context, Figures, View, Watch
from treetop_plugins.capture.brake.budget import unpriced_notice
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
        self._has_brakeable_session = False
        self._known_globs: set[str] = set()
        self._unmatched_globs: set[str] = set()
        self._finders: dict[psutil.Process, Callable[[], Iterable[Path]]] = {}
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

    def add_last_logs(self) -> None:
        """After `stop`, give the watch every log that it may still lack."""
        self._add_new_logs()
        for find_rest in self._finders.values():
            for path in find_rest():
                self._watch.add(path)

    def _add_new_logs(self) -> None:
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
        descendants.refresh()
        self._add_new_logs()
        trees_before = self._watch.view.trees
        alerts = self._watch.poll()
        view = self._watch.view
        if self._budget_usd is not None and view.trees is not trees_before:
            self._apply_budget(view, self._budget_usd, descendants)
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
        if logs.find_rest is not None:
            self._finders[process] = logs.find_rest
        if logs.caveat is None:
            self._has_brakeable_session = True
        else:
            self.caveats.add(logs.caveat)
            if self._budget_usd is not None:
                self._console.warn(logs.caveat)
        return False

    def _apply_budget(self, view: View, budget_usd: float, descendants: Descendants) -> None:
        """End the command if the budget is spent by calls that the watcher cannot refuse."""
        calls = [call for agent in view.walk() for call in agent.calls]
        logged = [call for call in calls if call.event.origin != "wire"]
        self._warn_of_unpriced(logged)
        logged_usd = Figures.of_calls(logged).cost_usd or 0.0
        self._watcher.count_other_spending(logged_usd)
        is_spent = (view.totals().cost_usd or 0.0) >= budget_usd
        if is_spent and logged_usd and self._ending_would_brake(calls):
            self.ended_command |= descendants.end()

    def _ending_would_brake(self, calls: list[CallView]) -> bool:
        """A daemon's sessions go on without the command, and copied calls can be refused."""
        has_only_spans = all(call.event.origin == "trace" for call in calls)
        return self._has_brakeable_session or has_only_spans

    def _warn_of_unpriced(self, calls: list[CallView]) -> None:
        for model in {call.terms.model for call in calls if call.event.usage and call.cost is None}:
            self._console.warn(unpriced_notice(model))
