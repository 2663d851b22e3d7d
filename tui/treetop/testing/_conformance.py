"""The checks that every provider must pass."""

import json
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from treetop.api import Event, LogProvider, Poller, Problem, Provider, View
from treetop.reports.snapshot import snapshot_json
from treetop.testing._damage import GARBAGE, damaged
from treetop.testing._reading import monitor_for, read

Files = dict[Path, bytes]

_FIGURES = (
    "calls",
    "tool_calls",
    "input",
    "cache_read",
    "cache_write",
    "output",
    "reasoning",
    "truncated",
)
_ROUNDS, _PIECES_A_FILE = 3, 6


def check_provider(
    provider: Provider,
    logs: str | os.PathLike[str] | None = None,
    *,
    expected: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    seed: int = 0,
) -> None:
    """Raises AssertionError, which says what to fix.

    `logs` is a sample log or a folder of them, and is left as it is; a poller needs none. `expected` holds
    true totals, or is a JSON file that does, under the names of `totals` in `treetop snapshot --json`.
    """
    __tracebackhide__ = True
    for name in ("name",) if isinstance(provider, Poller) else ("name", "patterns"):
        _require(getattr(provider, name, None), f"The provider must set `{name}`.")
    if isinstance(provider, Poller):
        _check_poller(provider, expected)
        return
    _require(
        logs is not None and os.path.exists(logs),
        f"Give the path of sample logs; {logs} does not exist.",
    )
    with TemporaryDirectory() as scratch:
        source = Path(logs or "").absolute()
        folder = Path(scratch, (source if source.is_dir() else source.parent).name)
        files = _copy(source, folder)
        whole = _check_reading(read(provider, folder), expected)
        _require_same(
            whole,
            read(provider, folder),
            "A second read",
            "Keep state in the reader, and use no random ids.",
        )
        if isinstance(provider, LogProvider):
            _check_logs(provider, folder, files, whole, Random(seed))


def _check_reading(view: View, expected: Mapping[str, Any] | str | os.PathLike[str] | None) -> View:
    __tracebackhide__ = True
    faults = "".join(f"\n  {problem}" for problem in view.problems[:5])
    advice = "Input must include the cache, and output the reasoning. Give nothing for records of other kinds."
    _require(not faults, f"The sample was not read cleanly:{faults}\n{advice}")
    _require(
        view.trees,
        "No agent was found. Check `patterns` and `recognise`, and that each call names its `agent`.",
    )
    if expected is not None:
        wanted = (
            expected if isinstance(expected, Mapping) else json.loads(Path(expected).read_bytes())
        )
        totals = snapshot_json(view)["totals"]
        for name, value in wanted.get("totals", wanted).items():
            _require(
                name in totals, f"There is no total {name!r}; choose from {', '.join(totals)}."
            )
            advice = "Calls with one id count once, calls with different ids add up, and unknown is None."
            _require(
                totals[name] == value, f"Total {name} is {totals[name]}, not {value}. {advice}"
            )
    return view


class _Again(Poller):
    """Gives all that its poller has given so far, so that each read builds on the one before."""

    def __init__(self, poller: Poller) -> None:
        self.name, self.global_ids, self.timeout_s, self._poller = (
            poller.name,
            poller.global_ids,
            poller.timeout_s,
            poller,
        )
        self.interval_s = 3600.0
        self._given: list[Event | Problem] = []

    def poll(self) -> Iterable[Event | Problem]:
        self._given += self._poller.poll() or ()
        self.caught_up = self._poller.caught_up
        return list(self._given)


def _check_poller(
    poller: Poller, expected: Mapping[str, Any] | str | os.PathLike[str] | None
) -> None:
    __tracebackhide__ = True
    again = _Again(poller)
    try:
        first = _check_reading(read(again), expected)
        _require_same(first, read(again), "A second poll", "Give a call the same id each time.")
    finally:
        poller.close()


def _check_logs(
    provider: LogProvider, folder: Path, files: Files, whole: View, random: Random
) -> None:
    __tracebackhide__ = True
    logs = {
        path: data
        for path, data in files.items()
        if _matches(path, provider.patterns) and provider.recognise(path)
    }
    documents = {path for path in logs if _matches(path, provider.documents)}
    for _ in range(_ROUNDS):
        _check_damage(provider, logs, documents, random)
    for _ in range(_ROUNDS):
        advice = "Lines arrive in runs of any length, with `flush` after each, and a tree's files in any order."
        _require_same(
            whole,
            _read_growing(provider, folder, logs, documents, random),
            "Reading as it grows",
            advice,
        )
    for path in logs.keys() - documents:
        first, *rest = logs[path].splitlines(keepends=True) or [b""]
        path.write_bytes(first + b"".join(line + GARBAGE for line in rest))
    advice = "Raise ValueError for a broken line before changing any state."
    _require_same(whole, read(provider, folder), "Reading with broken lines in between", advice)


def _read_growing(
    provider: LogProvider, folder: Path, logs: Files, documents: set[Path], random: Random
) -> View:
    pieces = {}
    for path, data in logs.items():
        data += b"\n" * (path not in documents and not data.endswith(b"\n"))
        cuts = sorted(
            random.randint(0, len(data)) for _ in range(0 if path in documents else _PIECES_A_FILE)
        )
        pieces[path] = [
            data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)
        ]
        path.unlink()
    monitor = monitor_for(provider, folder)
    turns = [path for path in pieces for _ in pieces[path]]
    for path in random.sample(turns, len(turns)):
        with path.open("ab") as file:
            file.write(pieces[path].pop(0))
        monitor.step()
    return monitor.read_once()


def _check_damage(provider: LogProvider, logs: Files, documents: set[Path], random: Random) -> None:
    __tracebackhide__ = True
    reader = provider.reader()
    for path, data in logs.items():
        for line in (
            [data] if path in documents else filter(bytes.strip, data.splitlines(keepends=True))
        ):
            for given in (damaged(line, random), line):
                try:
                    list(reader.read(path, given))
                except (ValueError, RecursionError):
                    continue
                except Exception as error:
                    advice = "Raise ValueError for a broken line; `decoder` does that for a line that does not fit."
                    raise AssertionError(
                        f"`read` raised {error!r} on {given[:300]!r}. {advice}"
                    ) from error
        try:
            list(reader.flush())
        except Exception as error:
            raise AssertionError(
                f"`flush` raised {error!r} after damaged lines. Check values in `read`."
            ) from error


def _copy(source: Path, folder: Path) -> Files:
    if source.is_dir():
        shutil.copytree(source, folder, copy_function=shutil.copyfile)
    else:
        folder.mkdir()
        shutil.copyfile(source, folder / source.name)
    for each in (folder, *filter(Path.is_dir, folder.rglob("*"))):
        each.chmod(0o700)
    return {path: path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def _matches(path: Path, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(path.name, pattern) for pattern in patterns)


def _rows(view: View) -> Counter[str]:
    labels = {agent.id: agent.label for agent in view.walk()}
    return Counter(
        f"{agent.label} under {labels.get(agent.parent or '')}: "
        + ", ".join(f"{name} {getattr(agent.own, name)}" for name in _FIGURES)
        for agent in view.walk()
    )


def _require_same(wanted: View, got: View, how: str, advice: str) -> None:
    __tracebackhide__ = True
    before, after = _rows(wanted), _rows(got)
    lines = [*(f"was  {row}" for row in before - after), *(f"now  {row}" for row in after - before)]
    _require(not lines, f"{how} gives other figures:\n  " + "\n  ".join(lines[:10]) + f"\n{advice}")


def _require(condition: object, message: str) -> None:
    __tracebackhide__ = True
    if not condition:
        raise AssertionError(message)
