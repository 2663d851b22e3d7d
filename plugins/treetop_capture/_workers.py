"""Tells which of the program's workers is running: one of its asyncio tasks, or a thread.

Libraries often start a task for each call. Such a helper counts as the worker that started it,
unless several alike run at once, in which case they are the workers.
"""

from __future__ import annotations

import functools
import os
import sys
import threading
import weakref
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import Any

_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_PACKAGE_FOLDERS = ("site-packages", "dist-packages")
# `wait_for` calls `ensure_future`, which reaches the loop's `create_task` in a step or two.
_WAIT_FOR_DEPTH = 3
# A task that starts its own successor must not keep all of its ancestors in memory.
_MAX_HELPER_DEPTH = 16

_task_worker: ContextVar[Worker | None] = ContextVar("treetop_worker", default=None)
_threads = threading.local()


class Worker:
    """Owns what is known of a thread, and of the tasks that it starts. That thread changes it."""

    def __init__(self) -> None:
        self._thread_name = threading.current_thread().name
        self.is_main_thread = threading.current_thread() is threading.main_thread()
        self.depth = 0
        """How many helpers lie between this one and a worker in its own right."""
        self._latest_helpers: dict[CodeType | None, weakref.ref[TaskWorker]] = {}
        self._runs_together: set[CodeType | None] = set()

    def owner(self) -> Worker:
        """Returns the worker to which this one's calls belong."""
        return self

    def label(self) -> str:
        """Returns what to call this worker."""
        return self._thread_name

    def adopt(self, helper: TaskWorker) -> None:
        """Takes note of a new helper, and sets it and the last one apart if they overlap."""
        latest_ref = self._latest_helpers.get(helper.code)
        latest = latest_ref() if latest_ref else None
        if latest is not None and latest.is_running():
            self._runs_together.add(helper.code)
            latest.helps = None
        if helper.code not in self._runs_together and self.depth < _MAX_HELPER_DEPTH:
            helper.helps = self
            helper.depth = self.depth + 1
            self._latest_helpers[helper.code] = weakref.ref(helper)


class TaskWorker(Worker):
    """Owns what is known of one asyncio task. It is changed in the thread of the task's loop."""

    def __init__(self, code: CodeType | None) -> None:
        super().__init__()
        self.code = code
        self.helps: Worker | None = None
        self.task: weakref.ref[Any] | None = None

    def is_running(self) -> bool:
        """Says whether the task has yet to finish."""
        task = self.task() if self.task else None
        return task is not None and not task.done()

    def owner(self) -> Worker:
        if self.helps is None or self.given_name():
            return self
        return self.helps.owner()

    def label(self) -> str:
        if name := self.given_name():
            return name
        # The function of a library's task says little, so the program's own is preferred.
        for worker in (self, _task_worker.get()):
            if isinstance(worker, TaskWorker) and worker.code and not _is_library(worker.code):
                return worker.code.co_name
        return "task"

    def given_name(self) -> str | None:
        """Returns the name that the program gave the task, if it gave one."""
        task = self.task() if self.task else None
        if task is None:
            return None
        name: str = task.get_name()
        # asyncio numbers its tasks, and AnyIO calls them by their function's dotted path.
        is_dotted_path = "." in name and name.rpartition(".")[2].isidentifier()
        return None if name.startswith("Task-") or is_dotted_path else name


def current_worker() -> Worker:
    """Returns the worker to which a call that is made here belongs."""
    return _innermost_worker().owner()


def _innermost_worker() -> Worker:
    if worker := _task_worker.get():
        return worker
    if not hasattr(_threads, "worker"):
        _threads.worker = Worker()
    thread_worker: Worker = _threads.worker
    return thread_worker


def patch_asyncio(asyncio: Any) -> None:
    """Follows the tasks of asyncio's own loops."""
    _follow_tasks(asyncio.BaseEventLoop)


def patch_uvloop(uvloop: Any) -> None:
    """Follows the tasks of uvloop's loops."""
    _follow_tasks(uvloop.Loop)


def _follow_tasks(loop_class: Any) -> None:
    original = loop_class.create_task

    @functools.wraps(original)
    def create_task(loop: Any, coro: Any, *args: Any, **kwargs: Any) -> Any:
        # The task with which a loop is started carries on its thread's work.
        if not loop.is_running():
            return original(loop, coro, *args, **kwargs)
        worker = TaskWorker(getattr(coro, "cr_code", None))
        if worker.code is None or _is_library(worker.code) or _is_in_wait_for():
            _innermost_worker().adopt(worker)
        # The task copies the context as it is made, and `asyncio.to_thread` passes that on.
        token = _task_worker.set(worker)
        try:
            task = original(loop, coro, *args, **kwargs)
        finally:
            _task_worker.reset(token)
        worker.task = weakref.ref(task)
        return task

    loop_class.create_task = create_task


def _is_library(code: CodeType) -> bool:
    path = code.co_filename
    return path.startswith(_STANDARD_LIBRARY) or any(name in path for name in _PACKAGE_FOLDERS)


def _is_in_wait_for() -> bool:
    """Before Python 3.12, `asyncio.wait_for` runs its coroutine in a new task."""
    frame: FrameType | None = sys._getframe(1)
    for _ in range(_WAIT_FOR_DEPTH):
        frame = frame.f_back if frame else None
        if frame is not None and frame.f_code.co_name == "wait_for":
            return True
    return False


def _reset_after_fork() -> None:
    _task_worker.set(None)
    vars(_threads).clear()


os.register_at_fork(after_in_child=_reset_after_fork)
