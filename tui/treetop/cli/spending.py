"""Decides how each command comes by today's and this month's spending."""

import time
from collections.abc import Sequence
from functools import partial

from treetop.api import AlertSettings, Problem, View
from treetop.cli.sources import SourceOptions
from treetop.engine.monitor import Monitor
from treetop.engine.spending import Past, PastSource, SpendingTracker, cut_for


def live_monitor(sources: SourceOptions, paths: Sequence[str]) -> Monitor:
    """Return a monitor that keeps the spending up to date for as long as it runs.

    If it reads the usual places, it also saves what it reads to the history.
    """
    monitor = sources.monitor_from_history(paths)
    config = sources.runtime.config
    if _reads_usual_places(sources, paths):
        from treetop.engine.past_process import PastProcess

        _track(monitor, sources, PastProcess(config, monitor.sources.wake))
        if config.history:
            _record(monitor, sources)
    elif has_calendar_budget(config.alerts):
        _track(monitor, sources, None)
    return monitor


def read_with_budgets(sources: SourceOptions, paths: Sequence[str]) -> View:
    """Read once, and add up the spending only if a budget needs it."""
    monitor = sources.monitor_from_history(paths)
    if has_calendar_budget(sources.runtime.config.alerts):
        is_everywhere = _reads_usual_places(sources, paths)
        _track(monitor, sources, _PastReadOnce(sources, monitor) if is_everywhere else None)
    return monitor.read_once()


def has_calendar_budget(settings: AlertSettings) -> bool:
    return settings.budget_usd_per_day is not None or settings.budget_usd_per_month is not None


def _reads_usual_places(sources: SourceOptions, paths: Sequence[str]) -> bool:
    return not paths and sources.reads_this_machine


def _track(monitor: Monitor, sources: SourceOptions, past: PastSource | None) -> None:
    monitor.spending = SpendingTracker(past, monitor.since_s, sources.hosts)


def _record(monitor: Monitor, sources: SourceOptions) -> None:
    from treetop.engine.recorder import Recorder
    from treetop.engine.stored_trees import open_index

    monitor.intake.recorder = Recorder(
        partial(open_index, sources.runtime, is_named=False, create=True)
    )


class _PastReadOnce:
    """A `PastSource` for a single view. It reads at once, in this process."""

    def __init__(self, sources: SourceOptions, monitor: Monitor) -> None:
        from treetop.engine.past_spending import read_past, start_for_budgets

        now = time.time()
        start = start_for_budgets(sources.runtime, now)
        cut = cut_for(now, monitor.since_s)
        self.past: Past | None = read_past(sources.runtime, start, cut, now, is_last=True)
        self.problem: Problem | None = None

    def refresh(self, cut: float) -> None:
        pass

    def close(self) -> None:
        pass
