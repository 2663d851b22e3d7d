"""Names the agent that is making a call.

The program is the root, and makes the calls of its main thread. Every other agent is its child.
"""

from __future__ import annotations

import os
import sys
import threading
from collections import Counter
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ._frameworks import framework_agent
from ._workers import TaskWorker, Worker, current_worker

root_label: str | None = None
"""What to call the program, in place of its script's name."""


class _Row(NamedTuple):
    """An agent, as treetop is told of it."""

    id: str
    label: str


class _Rows:
    """Owns this process's rows, each for as long as its owner lives. Any thread may call it."""

    def __init__(self) -> None:
        self._by_owner: WeakKeyDictionary[object, dict[object, _Row]] = WeakKeyDictionary()
        self._label_counts: Counter[str] = Counter()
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
                rows[key] = _Row(f"python-{os.getpid()}-{self._count}", label)
            return rows[key]


def caller_name() -> dict[str, str | None]:
    """Returns the `name` that goes to treetop with a call that is made here."""
    root = _root()
    row = _current_row()
    if row is None:
        return {"id": root.id, "label": root.label, "parent_id": None, "parent_label": None}
    return {"id": row.id, "label": row.label, "parent_id": root.id, "parent_label": root.label}


def _current_row() -> _Row | None:
    if agent := framework_agent():
        return _rows.get(agent.owner, agent.key, agent.label)
    worker = current_worker()
    if isinstance(worker, TaskWorker):
        return _rows.get(worker, None, worker.label(), numbered=not worker.given_name())
    return _thread_row(worker)


def _thread_row(worker: Worker) -> _Row | None:
    if not worker.is_main_thread:
        return _rows.get(worker, None, worker.label())
    if _parent_pid() is None:
        return None
    return _rows.get(worker, None, sys.modules["multiprocessing"].current_process().name)


def _root() -> _Row:
    return _Row(f"python-{_parent_pid() or os.getpid()}", root_label or program_name())


def _parent_pid() -> int | None:
    """Returns the process that started this one through `multiprocessing`, if one did."""
    multiprocessing = sys.modules.get("multiprocessing")
    parent = multiprocessing.parent_process() if multiprocessing else None
    return parent.pid if parent else None


def program_name() -> str:
    """Returns the name of the script or package. Its arguments could be a prompt."""
    folder, script = os.path.split(sys.argv[0] if sys.argv else "")
    if script == "__main__.py":
        return os.path.basename(folder)
    return "python" if script in ("", "-", "-c", "-m") else script


def _reset_after_fork() -> None:
    global _rows
    _rows = _Rows()


_rows = _Rows()
os.register_at_fork(after_in_child=_reset_after_fork)
