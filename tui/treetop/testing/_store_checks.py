"""Checks for providers that open another program's files themselves."""

import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from treetop.api import AgentView, Poller, Problem, StoreProvider, View
from treetop.testing import _databases
from treetop.testing._assertions import require, require_no_problems
from treetop.testing._reading import read
from treetop.testing._sample import files_in, scratch_copy

# A poller that looks for changes only now and then gets this long to notice one.
_PATIENCE_S = 10.0
_LONGEST_PAUSE_S = 0.5


@contextmanager
def requiring_no_writes(sample: Path) -> Iterator[None]:
    """Fail if the block changes or deletes a file of the sample."""
    __tracebackhide__ = True
    before = {
        path: _databases.content_of(path)
        for path in files_in(sample)
        if not path.name.endswith(_databases.SIDE_FILE_SUFFIXES)
    }
    yield
    for path, content in before.items():
        require(
            path.exists() and _databases.content_of(path) == content,
            f"The poller wrote to {path}, which belongs to the user's program. Keep your cursor in "
            "memory and open the file read-only, as `treetop.api.sqlite.Store` does.",
        )


def require_each_store_readable(provider: StoreProvider, folder: Path) -> None:
    """Read the stores one by one, so that a failure can name its file."""
    __tracebackhide__ = True
    for store in _stores(provider, folder):
        require_no_problems(
            read(provider, store),
            str(store),
            "If this file belongs to another program, turn it down in `recognise`.",
        )


def _stores(provider: StoreProvider, folder: Path) -> list[Path]:
    stores = []
    for path in files_in(folder):
        # A first read has already listed any failure of `recognise`, together with its file.
        with suppress(Exception):
            if any(map(path.match, provider.patterns)) and provider.recognise(path):
                stores.append(path)
    return stores


def require_parents_from_databases(view: View, sample: Path) -> None:
    """Fail if no agent has a parent, although a database in the sample links two of them."""
    __tracebackhide__ = True
    if any(tree.children for tree in view.trees):
        return
    agents = {tree.id: tree for tree in view.trees}
    for path in filter(_databases.is_sqlite, files_in(sample)):
        for table, row in _databases.rows_in(path):
            for column, child, parent in _parent_links(row, agents):
                raise AssertionError(
                    f"No agent has a parent, but `{table}.{column}` in {path} puts {child.id} "
                    f"under {parent.id}. Give the parent's id as `Agent(parent=...)`. If these "
                    f'really are separate trees, add `"roots": {len(agents)}` to `expected`.'
                )


def _parent_links(
    row: dict[str, Any], agents: Mapping[str, AgentView]
) -> Iterator[tuple[str, AgentView, AgentView]]:
    """Yield the column, the child and the parent wherever a row names an agent's parent."""
    named = {column: agents[value] for column, value in row.items() if value in agents}
    for column, parent in named.items():
        if "parent" not in column.lower() or "fork" in column.lower():
            continue
        for child in named.values():
            # A session that only continues an earlier one starts after that has ended.
            if child is not parent and child.started <= parent.last_active:
                yield column, child, parent


def require_changes_noticed(provider: StoreProvider, sample: Path) -> None:
    """Start a poller on each store while it is empty, fill it, and expect new events."""
    __tracebackhide__ = True
    with scratch_copy(sample) as folder:
        for store in _stores(provider, folder):
            name = store.relative_to(folder)
            try:
                is_noticed = _notices_growth(provider, store)
            except sqlite3.Error:
                continue  # A store that cannot be emptied says nothing about the poller.
            except TimeoutError:
                raise AssertionError(
                    f"The poller keeps {name} locked between polls, so its program cannot write. "
                    "Fetch all rows of each query, and leave no transaction open."
                ) from None
            require(
                is_noticed,
                f"The poller reads only once: {name} grew after its first poll, and later polls "
                "gave nothing new. Query the store again in each `poll`, or extend "
                "`treetop.api.sqlite.SqlitePoller`, which calls `read` after every change.",
            )


def _notices_growth(provider: StoreProvider, store: Path) -> bool:
    """Return False only if the poller stays silent about events that a new poller finds."""
    with closing(provider.poller(store, None)) as poller:
        in_full_store = _poll_until_caught_up(poller)
    with _databases.emptied(store) as refill:
        try:
            poller = provider.poller(store, None)
        except Exception:
            refill()
            return True  # It needs content in order to start, so this check cannot judge it.
        with closing(poller):
            missing = in_full_store - _poll_until_caught_up(poller)
            refill()
            return not missing or _soon_gives_any(poller, missing)


def _poll_until_caught_up(poller: Poller) -> set[str]:
    deadline = time.monotonic() + _PATIENCE_S
    ids = _poll_ids(poller)
    while not poller.caught_up and time.monotonic() < deadline:
        time.sleep(0.01)
        ids |= _poll_ids(poller)
    return ids


def _soon_gives_any(poller: Poller, ids: set[str]) -> bool:
    deadline = time.monotonic() + min(poller.timeout_s, _PATIENCE_S)
    while ids.isdisjoint(_poll_ids(poller)):
        if time.monotonic() > deadline:
            return False
        time.sleep(min(poller.interval_s, _LONGEST_PAUSE_S))
    return True


def _poll_ids(poller: Poller) -> set[str]:
    """Poll once and return the events' ids. A failure ends only this poll, as it does live."""
    ids = set()
    with suppress(Exception):
        for event in poller.poll() or ():
            if not isinstance(event, Problem):
                ids.add(event.id)
    return ids
