"""The check that every provider must pass."""

import os
from collections.abc import Mapping
from pathlib import Path
from random import Random
from typing import Any

from treetop.api import LogProvider, Poller, Provider
from treetop.testing._assertions import require, require_clean_reading, require_same_figures
from treetop.testing._expected import load_expected, require_expected
from treetop.testing._log_checks import check_logs
from treetop.testing._poller_checks import check_poller
from treetop.testing._reading import read
from treetop.testing._sample import scratch_copy


def check_provider(
    provider: Provider,
    logs: str | os.PathLike[str] | None = None,
    *,
    expected: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    seed: int = 0,
) -> None:
    """Check that a provider reads a sample correctly, or raise AssertionError with what to fix.

    Args:
        provider: A log provider, a store provider or a poller. A poller is closed afterwards.
        logs: A sample file, or a folder of them. The check works on a copy. A poller needs none.
        expected: The true totals, or a JSON file that has them. The keys are those of `totals` in
            `treetop snapshot --json`.
        seed: The seed for the random ways in which logs are cut and damaged.
    """
    __tracebackhide__ = True
    require(getattr(provider, "name", None), "The provider must set `name`.")
    wanted = load_expected(expected)
    if isinstance(provider, Poller):
        check_poller(provider, wanted)
        return
    require(getattr(provider, "patterns", None), "The provider must set `patterns`.")
    if logs is None or not os.path.exists(logs):
        raise AssertionError(f"Give the path of sample logs; {logs} does not exist.")
    with scratch_copy(Path(logs).absolute()) as folder:
        whole = read(provider, folder)
        require_clean_reading(whole)
        require_expected(whole, wanted)
        require_same_figures(
            whole,
            read(provider, folder),
            "A second read",
            "Keep state in the reader, and use no random ids.",
        )
        if isinstance(provider, LogProvider):
            check_logs(provider, folder, whole, Random(seed))
