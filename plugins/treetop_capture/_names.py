"""Names the agent that is making a call. The recorder puts all of them under one root."""

from __future__ import annotations

import os
import sys
import threading
from collections import Counter
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ._frameworks import framework_agent
from ._workers import TaskWorker, current_worker


class _Row(NamedTuple):
    """An agent, as treetop is told of it."""

    id: str
    label: str


class _Rows:
    """Owns this process's rows, each for as long as its owner lives. Any thread may call it."""

    def __init__(self) -> None:
        self._by_owner: WeakKeyDictionary[object, dict[object, _Row]] = WeakKeyDictionary()
        self._label_counts: Counter[str] = Counter()
        # The pid would not do, since a later process of the run can have it too.
        self._prefix = f"python-{os.urandom(3).hex()}"
        self._count = 0
        self._lock = threading.RLock()

    def get(self, owner: object, key: object, label: str, *, numbered: bool = False) -> _Row:
        """Returns the owner's row for this key. A label that is taken gets a number."""
        with self._lock:
            rows = self._by_owner.setdefault(owner, {})
            if key not in rows:
                self._count += 1
                self._label_counts[label] += 1
                if numbered or self._label_counts[label] > 1:
                    label = f"{label} #{self._label_counts[label]}"
                rows[key] = _Row(f"{self._prefix}-{self._count}", label)
            return rows[key]


def caller_name() -> dict[str, str | None]:
    """Returns the `name` that goes to treetop with a call that is made here."""
    row = _current_row()
    return {"id": row.id, "label": row.label, "parent_id": None, "parent_label": None}


def _current_row() -> _Row:
    if agent := framework_agent():
        return _rows.get(agent.owner, agent.key, agent.label)
    worker = current_worker()
    if isinstance(worker, TaskWorker):
        return _rows.get(worker, None, worker.label(), numbered=not worker.given_name())
    return _rows.get(worker, None, _process_name() if worker.is_main_thread else worker.label())


def _process_name() -> str:
    """Returns the name of the script, package or child. Its arguments could be a prompt."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.parent_process():
        return str(multiprocessing.current_process().name)
    folder, script = os.path.split(sys.argv[0] if sys.argv else "")
    if script == "__main__.py":
        return os.path.basename(folder)
    return "main" if script in ("", "-", "-c", "-m") else script


def _reset_after_fork() -> None:
    global _rows
    _rows = _Rows()


_rows = _Rows()
os.register_at_fork(after_in_child=_reset_after_fork)
