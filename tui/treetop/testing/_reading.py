"""Runs one provider through the real pipeline, with no other plugin."""

import os
from pathlib import Path

from treetop.api import AlertSettings, Poller, Provider, View
from treetop.engine.monitor import Monitor
from treetop.ingest.discovery import Place
from treetop.ingest.sources import Sources
from treetop.model.alert_evaluator import AlertEvaluator
from treetop.model.catalogue import Catalogue
from treetop.model.forest import Forest


def monitor_for(provider: Provider, logs: Path | None) -> Monitor:
    """Return a monitor that reads only this provider, and has no prices or alert rules."""
    if isinstance(provider, Poller):
        sources = Sources([], [(provider, None)])
    elif logs is None or not logs.exists():
        raise AssertionError(
            f"Give the path of a sample log, or of a folder of them; {logs} does not exist."
        )
    else:
        sources = Sources([Place(logs.absolute(), (provider,))])
    forest = Forest(Catalogue(), AlertSettings().stalled_after_s)
    return Monitor(sources, forest, AlertEvaluator([]), since_s=None, other_problems=list)


def read(provider: Provider, logs: str | os.PathLike[str] | None = None) -> View:
    """Read with one provider, and return the view for your own assertions.

    `logs` is a file or a folder, and a poller needs none. The view has no prices and no alerts,
    and anything that the provider raised is in its `problems`. This raises AssertionError if the
    logs do not exist.
    """
    monitor = monitor_for(provider, None if logs is None else Path(logs))
    return monitor.read_once(embedded=True)
