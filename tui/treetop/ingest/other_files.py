"""Notes which files a reader looks at by itself, so that the history can tell when they change.

An audit hook sees what is opened or listed. Python audits no `stat`, through which a reader learns
that a file is missing, so `os.stat` and `os.lstat` are wrapped while a reader runs.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from stat import S_ISDIR
from typing import Any

FileStamp = tuple[int, int, int, int]
"""A file's size, its modification and change times in nanoseconds, and its inode."""
Stamps = dict[bytes, FileStamp | None]

_AUDITED = frozenset({"open", "os.scandir", "os.listdir", "sqlite3.connect"})
_stat = os.stat
_lstat = os.lstat
_stamps_by_thread: dict[int, Stamps] = {}


def file_stamp(path: str | bytes) -> FileStamp | None:
    """Return None if the path does not exist or cannot be reached."""
    try:
        status = _stat(path)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


@contextmanager
def noting_files(stamps: Stamps) -> Iterator[None]:
    """Add each path that this thread looks at to `stamps`, with its stamp before the first look."""
    _install_audit_hook()
    _stamps_by_thread[threading.get_ident()] = stamps
    os.stat = _noting_stat
    os.lstat = _noting_lstat
    try:
        yield
    finally:
        del _stamps_by_thread[threading.get_ident()]
        if not _stamps_by_thread:
            os.stat = _stat
            os.lstat = _lstat


@cache  # A hook cannot be removed, so there must be only one.
def _install_audit_hook() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if _stamps_by_thread and event in _AUDITED and not _is_importing():
        path = arguments[0]
        if event == "sqlite3.connect":
            _note_database(os.fsdecode(path))
        else:
            _note(path)


def _is_importing() -> bool:
    """Whether the audited call is Python's own, for a module that the reader imports lazily."""
    return sys._getframe(2).f_code.co_filename.startswith("<frozen importlib")


def _note_database(name: str) -> None:
    from urllib.parse import unquote, urlsplit

    path = unquote(urlsplit(name).path) if name.startswith("file:") else name
    _note(path)
    _note(f"{path}-wal")


def _note(path: object) -> None:
    stamps = _stamps_by_thread.get(threading.get_ident())
    if stamps is None or not isinstance(path, str | bytes | os.PathLike):
        return
    name = os.fsencode(path)
    if name not in stamps:
        stamps[name] = file_stamp(name)


def _noting_stat(path: Any, **options: Any) -> os.stat_result:
    _note(path)
    return _stat(path, **options)


def _noting_lstat(path: Any, **options: Any) -> os.stat_result:
    """Resolving a path looks at each folder on the way, whose other entries do not matter."""
    try:
        status = _lstat(path, **options)
    except OSError:
        _note(path)
        raise
    if not S_ISDIR(status.st_mode):
        _note(path)
    return status
