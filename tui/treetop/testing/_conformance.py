"""The check that every provider must pass."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random
from typing import Any

from treetop.api import LogProvider, Poller, Provider, StoreProvider, View
from treetop.testing import _store_checks
from treetop.testing._assertions import require, require_clean_reading, require_same_figures
from treetop.testing._expected import Expected, load_expected, require_expected, states_roots
from treetop.testing._log_checks import check_logs
from treetop.testing._poller_checks import PollerCheck
from treetop.testing._reading import read
from treetop.testing._sample import scratch_copy


def check_provider(
    provider: Provider,
    logs: str | os.PathLike[str] | None = None,
    *,
    expected: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    seed: int = 0,
    change: Callable[[], object] | None = None,
) -> None:
    """Check that a provider reads a sample correctly, or raise AssertionError with what to fix.

    Args:
        provider: A log provider, a store provider or a poller. A poller is closed afterwards.
        logs: A sample file, or a folder of them. Log and store providers are given a copy. For a
            poller it is optional, and names the files that the poller reads and must not change.
        expected: The true totals, or a JSON file that has them. The keys are those of `totals` in
            `treetop snapshot --json`, and `roots` for the number of agents without a parent.
        seed: The seed for the random ways in which logs are cut and damaged.
        change: Only for a poller: a function that adds an agent or a call to its source. The next
            poll must report that.
    """
    __tracebackhide__ = True
    require(getattr(provider, "name", None), "The provider must set `name`.")
    wanted = load_expected(expected)
    sample = Path(logs).absolute() if logs is not None and os.path.exists(logs) else None
    if isinstance(provider, Poller):
        with closing(provider):
            _check_poller(provider, sample, wanted, change)
        return
    require(change is None, "Only a poller takes `change`. The check changes a sample by itself.")
    require(getattr(provider, "patterns", None), "The provider must set `patterns`.")
    if sample is None:
        raise AssertionError(f"Give the path of sample logs; {logs} does not exist.")
    with scratch_copy(sample) as folder, _naming_the_original(sample, folder):
        if isinstance(provider, LogProvider):
            _check_log_provider(provider, folder, wanted, Random(seed))
        else:
            _check_store_provider(provider, folder, wanted)


def _check_log_provider(
    provider: LogProvider, folder: Path, expected: Expected, random: Random
) -> None:
    __tracebackhide__ = True
    whole = read(provider, folder)
    _check_first_read(provider, folder, whole, expected)
    check_logs(provider, folder, whole, random)


def _check_store_provider(provider: StoreProvider, folder: Path, expected: Expected) -> None:
    __tracebackhide__ = True
    with _store_checks.requiring_no_writes(folder):
        whole = read(provider, folder)
    if whole.problems:
        _store_checks.require_each_store_readable(provider, folder)
    _check_first_read(provider, folder, whole, expected)
    if not states_roots(expected):
        _store_checks.require_parents_from_databases(whole, folder)
    _store_checks.require_changes_noticed(provider, folder)


def _check_first_read(provider: Provider, folder: Path, whole: View, expected: Expected) -> None:
    """Require that reading the whole sample was clean and correct, and can be repeated."""
    __tracebackhide__ = True
    require_clean_reading(whole)
    require_expected(whole, expected)
    advice = "Keep state in the reader or the poller, and use no random ids."
    require_same_figures(whole, read(provider, folder), "A second read", advice)


def _check_poller(
    poller: Poller, sample: Path | None, expected: Expected, change: Callable[[], object] | None
) -> None:
    __tracebackhide__ = True
    check = PollerCheck(poller)
    if sample is None:
        check.require_stable_figures(expected)
    else:
        with _store_checks.requiring_no_writes(sample):
            view = check.require_stable_figures(expected)
        if not states_roots(expected):
            _store_checks.require_parents_from_databases(view, sample)
    if change is not None:
        check.require_change_noticed(change)


@contextmanager
def _naming_the_original(sample: Path, copy: Path) -> Iterator[None]:
    """Make a failure name the test's own files, since their copies are about to be deleted."""
    __tracebackhide__ = True
    try:
        yield
    except AssertionError as error:
        original = sample if sample.is_dir() else sample.parent
        message = str(error).replace(str(copy), str(original))
        error.args = (f"{message}\nThe sample is {sample}.",)
        raise
