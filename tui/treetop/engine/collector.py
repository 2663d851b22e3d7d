"""Pauses the garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused(is_allowed: bool) -> Iterator[None]:
    """Keeps the collector from running inside the block, if that is allowed.

    Reading forms no cycles, and collecting would take a sixth of its time.
    """
    is_pausing = is_allowed and gc.isenabled()
    if is_pausing:
        gc.disable()
    try:
        yield
    finally:
        if is_pausing:
            gc.enable()
