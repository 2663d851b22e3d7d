"""The file locks by which several treetops share one state folder."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

# After this long, the run whose turn it is counts as stopped or stuck.
_LONGEST_TURN_S = 120.0
_RETRY_TURN_S = 0.1


def wait_for_lock(descriptor: int, kind: int, timeout_s: float, retry_s: float = 0.01) -> None:
    """Lock an open file, or raise TimeoutError. `flock` itself can only wait for ever."""
    deadline = time.monotonic() + timeout_s
    while True:
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise TimeoutError("another treetop keeps it locked") from None
            time.sleep(retry_s)


@contextmanager
def taking_turns(state_dir: Path) -> Iterator[None]:
    """Let one `treetop status` at a time read, so that the others find its work in the history.

    If the lock cannot be had, as on a read-only disk, the run goes ahead without it.
    """
    with ExitStack() as cleanup:
        with suppress(OSError):
            state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = os.open(state_dir / "status.lock", os.O_RDWR | os.O_CREAT, 0o600)
            cleanup.callback(os.close, lock)
            wait_for_lock(lock, fcntl.LOCK_EX, _LONGEST_TURN_S, _RETRY_TURN_S)
        yield
