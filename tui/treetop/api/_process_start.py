"""Compares the starts of processes in a way that survives setting the clock.

On Linux, psutil's `create_time` is the time of the boot plus a count of ticks. Setting the clock
moves the time of the boot, so one process can be given different starts. They are therefore
compared under every time of the boot that this run of treetop has seen. Any thread may call this.
"""

import math

import psutil

# Linux dates the start of a process to a hundredth of a second.
_SAME_START_S = 0.001

_boot_times: set[float] = set()


def note_boot_time() -> float:
    """Return the time of the boot by the present clock, and remember it."""
    boot_time = psutil.boot_time()
    _boot_times.add(boot_time)
    return boot_time


def has_start(process: psutil.Process, started: float) -> bool:
    """Return whether a newly made `Process` has a start that `create_time` gave at some time."""
    since_boot_s = process.create_time() - note_boot_time()
    return any(
        math.isclose(since_boot_s, started - boot_time, rel_tol=0, abs_tol=_SAME_START_S)
        for boot_time in tuple(_boot_times)
    )
