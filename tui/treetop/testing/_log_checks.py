"""Checks that a log provider copes with damaged lines and with files that are still growing."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import NamedTuple

from treetop.api import LogProvider, Reader, View
from treetop.testing._assertions import require_same_figures
from treetop.testing._damage import GARBAGE, damaged
from treetop.testing._reading import monitor_for, read
from treetop.testing._sample import files_in

_ROUNDS = 3
_CUTS_PER_FILE = 6
_QUOTED_BYTES = 300


class _Log(NamedTuple):
    """A file of the sample, with its undamaged content."""

    path: Path
    data: bytes
    is_document: bool


def check_logs(provider: LogProvider, folder: Path, whole: View, random: Random) -> None:
    """Rewrite the logs in a scratch folder in several ways, and compare the results to `whole`."""
    __tracebackhide__ = True
    logs = [
        _Log(path, path.read_bytes(), _matches(path, provider.documents))
        for path in files_in(folder)
        if _matches(path, provider.patterns) and provider.recognise(path)
    ]
    for _ in range(_ROUNDS):
        _check_damaged_lines(provider.reader(), logs, random)
    for _ in range(_ROUNDS):
        require_same_figures(
            whole,
            _read_while_growing(provider, folder, logs, random),
            "Reading as it grows",
            "Lines arrive in runs of any length, with `flush` after each, "
            "and a tree's files in any order.",
        )
    _insert_garbage(logs)
    require_same_figures(
        whole,
        read(provider, folder),
        "Reading with broken lines in between",
        "Raise ValueError for a broken line before changing any state.",
    )


def _matches(path: Path, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(path.name, pattern) for pattern in patterns)


def _check_damaged_lines(reader: Reader, logs: list[_Log], random: Random) -> None:
    """Give the reader a damaged copy of each line, followed by the line itself."""
    __tracebackhide__ = True
    for log in logs:
        for line in _lines(log):
            _require_only_value_error(reader, log.path, damaged(line, random))
            _require_only_value_error(reader, log.path, line)
        try:
            list(reader.flush())
        except Exception as error:
            raise AssertionError(
                f"`flush` raised {error!r} after damaged lines of {log.path}. "
                "Check values in `read`."
            ) from error


def _lines(log: _Log) -> list[bytes]:
    if log.is_document:
        return [log.data]
    return [line for line in log.data.splitlines(keepends=True) if line.strip()]


def _require_only_value_error(reader: Reader, path: Path, line: bytes) -> None:
    __tracebackhide__ = True
    try:
        list(reader.read(path, line))
    except (ValueError, RecursionError):
        return
    except Exception as error:
        raise AssertionError(
            f"`read` raised {error!r} on {line[:_QUOTED_BYTES]!r}, from {path}. "
            "Raise ValueError for a broken line; `decoder` does that for a line that does not fit."
        ) from error


def _read_while_growing(
    provider: LogProvider, folder: Path, logs: list[_Log], random: Random
) -> View:
    """Write the logs again in random pieces, and let treetop read after each piece."""
    pieces = {log.path: _cut_into_pieces(log, random) for log in logs}
    for path in pieces:
        path.unlink()
    monitor = monitor_for(provider, folder)
    turns = [path for path in pieces for _ in pieces[path]]
    for path in random.sample(turns, len(turns)):
        with path.open("ab") as file:
            file.write(pieces[path].pop(0))
        monitor.step()
    return monitor.read_once(embedded=True)


def _cut_into_pieces(log: _Log, random: Random) -> list[bytes]:
    if log.is_document:
        return [log.data]
    data = log.data if log.data.endswith(b"\n") else log.data + b"\n"
    cuts = sorted(random.randint(0, len(data)) for _ in range(_CUTS_PER_FILE))
    return [data[start:end] for start, end in pairwise([0, *cuts, len(data)])]


def _insert_garbage(logs: list[_Log]) -> None:
    """Put a broken line after each line but the first, by which a file may be recognised."""
    for log in logs:
        if log.data and not log.is_document:
            first, *rest = log.data.splitlines(keepends=True)
            log.path.write_bytes(first + b"".join(line + GARBAGE for line in rest))
