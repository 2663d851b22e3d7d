"""Sets up all that a source of traffic needs in order to record and brake it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from treetop.api import Context
from treetop_plugins.capture.brake.budget import Brake
from treetop_plugins.capture.faults import warn_user
from treetop_plugins.capture.journal import Journal
from treetop_plugins.capture.recording.recorder import Recorder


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
    brake = Brake(context, budget_usd, warn)
    with (
        Journal(name, context, log) as journal,
        Recorder(journal.add, label, on_unread=on_unread, brake=brake) as recorder,
    ):
        yield Recording(recorder, journal, brake)
