"""Looks at the two ends of a file, to tell which runs and sessions have to be read together."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from treetop.api import epoch
from treetop_plugins.providers import codex
from treetop_plugins.providers.files import tail

_TIME = re.compile(rb'"(?:timestamp|startTime|updatedAt|endTime)"\s*:\s*"([^"]+)"')
_ENTRYPOINT = re.compile(rb'"entrypoint"\s*:\s*"([^"]*)"')
_FIRST_LINES = 20
_END_BYTES = 2**14
# A run that was killed looks as if it still ran. This limits how many later sessions it reads.
_LONGEST_PHASE_S = 6 * 3600


def is_interactive(transcript: Path) -> bool:
    """Return whether a Claude Code transcript says that no script or SDK started it."""
    entrypoint = _first_match(_ENTRYPOINT, transcript)
    return entrypoint is not None and not entrypoint.startswith(b"sdk")


def session_period(path: Path) -> tuple[float, float] | None:
    """Return the first and last time in a file of Codex or Claude Code."""
    if path.suffix == ".zst":
        starts = _times_in(codex.first_line(path))
        ends = []
    else:
        starts = _parse([_first_match(_TIME, path) or b""])
        ends = _times_in(tail(path, _END_BYTES))
    if not starts:
        return None
    return min(starts), max(ends or [*starts, path.stat().st_mtime])


def run_period(path: Path) -> tuple[float, float] | None:
    """Return the time in which a run can have started sessions, going by one of its files."""
    if "-events" in path.name:
        return None
    end = tail(path, _END_BYTES)
    times = _parse([_first_match(_TIME, path) or b""]) + _times_in(end)
    if not times:
        return None
    if b'"endTime"' in end:
        return min(times), max(times)
    return min(times), max(times) + _LONGEST_PHASE_S


def _first_match(pattern: re.Pattern[bytes], path: Path) -> bytes | None:
    # Whole lines are searched, because a field can come after a prompt of any length.
    with path.open("rb") as file:
        for line in islice(file, _FIRST_LINES):
            if match := pattern.search(line):
                return match[1]
    return None


def _times_in(data: bytes) -> list[float]:
    return _parse(_TIME.findall(data))


def _parse(timestamps: list[bytes]) -> list[float]:
    times = []
    for timestamp in timestamps:
        with suppress(ValueError):  # The reader names a broken line.
            times.append(epoch(timestamp.decode()))
    return times
