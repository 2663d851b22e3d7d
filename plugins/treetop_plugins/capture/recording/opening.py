"""Sets up all that a source of traffic needs in order to record and brake it."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil

from treetop.api import Context
from treetop_capture import _hooks as python_shim
from treetop_plugins.capture.brake.budget import Brake
from treetop_plugins.capture.brake.control import control_socket, live_folder
from treetop_plugins.capture.faults import warn_user
from treetop_plugins.capture.journal import Journal
from treetop_plugins.capture.recording.recorder import Recorder
from treetop_plugins.capture.recording.sightings import Position, Sightings
from treetop_plugins.capture.response_ids import remembered_response_ids

# `treetop run` records in a fork, and this stays the pid of the process that the user started.
_STARTED_PID = os.getpid()


class Recording(NamedTuple):
    """A running recorder, the journal that it writes to, and its brake."""

    recorder: Recorder
    journal: Journal
    brake: Brake


@contextmanager
def open_recording(
    context: Context,
    name: str,
    label: str,
    budget_usd: float | None = None,
    log: Path | None = None,
    *,
    on_unread: Callable[[str], None] | None = None,
    warn: Callable[[str], None] = warn_user,
) -> Iterator[Recording]:
    """Record for the length of a `with` block. The log is complete once the block has ended.

    `name` and `log` are as for `Journal`, `label` and `on_unread` as for `Recorder`, and `warn` as
    for `Brake`.
    """
    # A tap can itself run under `treetop capture`, whose shim would copy each call a second time
    # as the tap passes it on.
    python_shim.destination = None
    brake = Brake(context, budget_usd, warn)
    with (
        Journal(name, context, log) as journal,
        remembered_response_ids(context) as response_ids,
        Recorder(
            journal.add, label, on_unread=on_unread, brake=brake, response_ids=response_ids
        ) as recorder,
        ExitStack() as optional,
    ):
        try:
            link = optional.enter_context(control_socket(live_folder(context), recorder.obey))
        except OSError as error:
            warn(f"`treetop stop` will not reach these agents ({error}); traffic goes on.")
        else:
            recorder.sightings = Sightings(link, _position(name))
        yield Recording(recorder, journal, brake)


def _position(name: str) -> Position:
    try:
        ancestors = tuple(parent.pid for parent in psutil.Process(_STARTED_PID).parents())
    except psutil.Error:
        ancestors = ()
    return Position(_STARTED_PID, ancestors, serves_anyone=name == "tap")
