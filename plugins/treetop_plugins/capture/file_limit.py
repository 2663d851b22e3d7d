"""Raises this process's limit on open files, since every call in flight holds a socket."""

import resource
from contextlib import suppress

# macOS calls its hard limit infinite, but refuses a soft limit above this one.
_MACOS_MAX_OPEN_FILES = 10_240


def raise_file_limit() -> None:
    """Let this process open all the files that it may, since each call takes two sockets."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MACOS_MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else hard
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(OSError, ValueError):  # The present limit serves a narrower fan-out.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def make_room_for(connections: int) -> None:
    """Double the limit once the connections take a quarter of it.

    This is for a process that starts the command itself. The command is running by then, so it
    keeps the limit that it would have had alone.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or connections < soft // 4:
        return
    wanted = 2 * soft if hard == resource.RLIM_INFINITY else min(2 * soft, hard)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
