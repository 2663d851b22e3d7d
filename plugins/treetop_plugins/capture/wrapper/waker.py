"""Continues a stopped wrapper when its command is continued or killed behind its back.

A stopped process can do nothing for itself, so this module runs as a small process of its own.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

_CHECK_EVERY_S = 0.25


@contextmanager
def waking_with(command_pid: int) -> Iterator[None]:
    """Inside this block, treetop is continued whenever that process is not stopped."""
    waker = subprocess.Popen(
        [sys.executable, "-P", __file__, str(os.getpid()), str(command_pid)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield
    finally:
        waker.kill()
        waker.wait()


def _keep_waking(wrapper_pid: int, command_pid: int) -> None:
    wrapper = psutil.Process(wrapper_pid)
    command = psutil.Process(command_pid)
    while os.getppid() == wrapper_pid:
        if command.status() != psutil.STATUS_STOPPED:
            wrapper.resume()
        time.sleep(_CHECK_EVERY_S)


if __name__ == "__main__":
    with suppress(psutil.Error):
        _keep_waking(int(sys.argv[1]), int(sys.argv[2]))
