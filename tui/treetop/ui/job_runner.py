"""Runs a screen's long job in short slices, so that keys never wait for it."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Generic

from textual.worker import Worker

from treetop.reports.jobs import Job, Result
from treetop.ui.screens.base import LiveScreen

# An item is a call, a tool or an agent, and takes some five microseconds.
_ITEMS_IN_A_SLICE = 1500
_PAUSE_BETWEEN_SLICES_S = 0.005
# After a long job, this rest keeps a tree that always changes to about a tenth of a core.
_REST_FOR_EACH_SLICE_S = 0.08


class JobRunner(Generic[Result]):
    """Owns the latest result of a job, and the run that will replace it.

    A small job is done within `result`. A large one goes on between frames and key presses, and
    then has the screen redraw itself. Only the screen's thread calls it.
    """

    def __init__(self, screen: LiveScreen) -> None:
        self._screen = screen
        self._result: Result | None = None
        self._shape: object = None
        self._version: object = None
        self._worker: Worker[None] | None = None

    def result(
        self, start: Callable[[], Job[Result]], *, shape: object, version: object
    ) -> Result | None:
        """Return the latest result, and call `start` for a new one if that is due.

        A result for an older `version` of the data is returned until the next is ready. One for
        another `shape`, such as another width, is of no use, and there is None in the meantime.
        """
        if shape != self._shape:
            self._shape = shape
            self._discard()
        elif version == self._version or self._worker is not None:
            return self._result
        self._version = version
        job = start()
        if not self._run_slice(job):
            # Textual calls the function, so that a worker cancelled early leaves no coroutine.
            self._worker = self._screen.run_worker(partial(self._run_rest, job))
        return self._result

    def _run_slice(self, job: Job[Result]) -> bool:
        """Do some of the job, and return whether it is finished."""
        items = 0
        try:
            while items < _ITEMS_IN_A_SLICE:
                items += next(job)
        except StopIteration as stop:
            self._result = stop.value
            return True
        return False

    async def _run_rest(self, job: Job[Result]) -> None:
        slices = 0
        is_finished = False
        while not is_finished:
            await asyncio.sleep(_PAUSE_BETWEEN_SLICES_S)
            is_finished = self._run_slice(job)
            slices += 1
        self._screen.redraw()
        await asyncio.sleep(slices * _REST_FOR_EACH_SLICE_S)
        self._worker = None
        self._screen.redraw()

    def _discard(self) -> None:
        if self._worker is not None:
            self._worker.cancel()
        self._worker = None
        self._result = None
