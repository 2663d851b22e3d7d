"""Waits for treetop's verdict, and obeys a stop, without blocking the program's event loop."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from ._call import STOPPED_MESSAGE, Call, Refusal

T = TypeVar("T")


async def verdict(call: Call) -> Refusal | None:
    """Waits briefly for treetop to allow the request, and returns the refusal if it does not."""
    loop = _running_loop()
    if loop is None:
        call.wait_for_verdict()
        return call.take_verdict()
    arrived = asyncio.Event()
    call.on_verdict(lambda: loop.call_soon_threadsafe(arrived.set))
    if patience_s := call.patience_s():
        timer = loop.call_later(patience_s, arrived.set)
        try:
            await arrived.wait()
        finally:
            timer.cancel()
    return call.take_verdict()


class Stopper:
    """Owns the task that is waiting for a call's upstream, and interrupts it on a stop.

    It works as `asyncio.timeout` does: it cancels the task, so that the client library closes its
    connection, and then turns that cancellation into an error. It is used in the loop's thread.
    """

    def __init__(self, call: Call, error_class: Callable[[str], Exception]) -> None:
        self._call = call
        self._error_class = error_class
        self._waiting: asyncio.Task[Any] | None = None
        self._has_cancelled = False
        loop = _running_loop()
        self._uses_asyncio = loop is not None
        if loop is not None:
            call.on_stop(lambda: loop.call_soon_threadsafe(self._interrupt))

    async def wait_for(self, step: Callable[[], Awaitable[T]]) -> T:
        """Returns what the step gives, or raises the client library's error after a stop."""
        if self._call.is_stopped:
            raise self._error_class(STOPPED_MESSAGE)
        self._waiting = asyncio.current_task() if self._uses_asyncio else None
        try:
            return await step()
        except asyncio.CancelledError:
            if self._has_cancelled and not self._is_cancelled_by_program():
                raise self._error_class(STOPPED_MESSAGE) from None
            raise
        finally:
            self._waiting = None

    def _interrupt(self) -> None:
        if self._waiting is not None and not self._has_cancelled:
            self._has_cancelled = self._waiting.cancel()

    def _is_cancelled_by_program(self) -> bool:
        """Takes back our own cancellation. Python counts cancellations from version 3.11 on."""
        uncancel = getattr(self._waiting, "uncancel", None)
        return uncancel is not None and uncancel() > 0


def _running_loop() -> asyncio.AbstractEventLoop | None:
    """Returns asyncio's loop. There is none under Trio."""
    with suppress(RuntimeError):
        return asyncio.get_running_loop()
    return None
