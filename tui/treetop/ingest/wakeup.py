"""Lets a thread sleep until a descriptor is readable or another thread wakes it."""

import os
import select
import threading
from io import FileIO


class Wakeup:
    """Owns a pipe. One thread waits on it, and any thread may call `wake`."""

    def __init__(self) -> None:
        read_end, write_end = os.pipe()
        os.set_blocking(read_end, False)
        os.set_blocking(write_end, False)
        self._read_end = FileIO(read_end, "r")
        self._write_end = FileIO(write_end, "w")
        # Without the lock, a write could go to a descriptor that was closed and then reused.
        # It is reentrant because a signal handler may call `wake`.
        self._lock = threading.RLock()

    def wake(self) -> None:
        """Ends the current wait, or else the next one."""
        with self._lock:
            if not self._write_end.closed:
                self._write_end.write(b"!")  # A full pipe takes nothing, and wakes all the same.

    def wait(self, timeout_s: float, *descriptors: int | None) -> None:
        poll = select.poll()
        poll.register(self._read_end, select.POLLIN)
        for descriptor in descriptors:
            if descriptor is not None:
                poll.register(descriptor, select.POLLIN)
        poll.poll(timeout_s * 1000)
        self._read_end.readall()

    def close(self) -> None:
        with self._lock:
            self._write_end.close()
            self._read_end.close()
