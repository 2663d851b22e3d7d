"""Runs a probe on treetop's real desk."""

import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from treetop.api import Agent, AgentView, Probe
from treetop.ingest.desk import ProbeDesk, Round, local_trees_by_provider, look
from treetop.ingest.process_table import ProcessTable
from treetop.testing._assertions import require


def run_probe(
    probe: Probe,
    trees: Iterable[AgentView] = (),
    *,
    paths: Iterable[str | Path] = (),
    now: float | None = None,
    env: Mapping[str, str] | None = None,
) -> list[Agent]:
    """Give a probe one look at this machine's real processes, and return its events.

    It runs in the test's own thread, and an exception that it raises is passed on. Its calls of
    `watch` and `keep` have no effect.

    Args:
        probe: The probe. Pass the same one again for a later look.
        trees: The trees that have been read, such as those of the view that `read` returns. The
            probe is shown the ones on this machine whose provider has its name.
        paths: The paths that the user named.
        now: The clock, in epoch seconds. The default is the real time.
        env: The environment whose `PATH` leads to tmux. The default is the test's own.

    Raises:
        AssertionError: An event is invalid.
    """
    __tracebackhide__ = True
    shared = Round(
        time.time() if now is None else now,
        tuple(Path(os.path.abspath(path)) for path in paths),
        os.environ if env is None else env,
        ProcessTable(),
    )
    own_trees = local_trees_by_provider(trees, [probe.name])[probe.name]
    events, refusals = look(probe, ProbeDesk(shared, tuple(own_trees)))
    require(not refusals, "The probe " + "; ".join(refusals))
    return events
