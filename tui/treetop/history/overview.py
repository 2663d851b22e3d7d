"""Sums up what the history holds, without unpacking any events."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from treetop.api import Problem
from treetop.history.archive import Archive
from treetop.history.file import NOT_READ, HistoryFile, HistoryUnavailable
from treetop.history.folder import HistoryFolder
from treetop.history.records import Source
from treetop.history.schema import FORMAT_VERSION
from treetop.history.source_files import is_deleted
from treetop.history.store_names import is_from_store


@dataclass(frozen=True)
class Holding:
    """Some stored trees. Each counts as its provider logged it, even if another tree adopts it."""

    trees: int = 0
    deleted: int = 0
    """How many of them have lost some or all of their logs."""
    first_at: float | None = None
    last_at: float | None = None


@dataclass(frozen=True)
class Contents:
    """What a history that can be read holds."""

    total: Holding = Holding()
    by_provider: dict[str, Holding] = field(default_factory=dict)
    named_trees: int = 0
    """The trees that were read through a PATH. They are only a cache, and not in the total."""
    has_stores: bool = False
    """Whether any tree is from a store. Only reading a store tells which trees it has lost."""


@dataclass(frozen=True)
class Overview:
    """The history's file, and what is in it."""

    path: Path
    size: int | None
    """Its bytes, or None if no file can be seen."""
    format: int | None
    contents: Contents | None
    """None if the file cannot be read."""
    set_aside: list[Path]


def overview_of(
    state_dir: Path, report_problem: Callable[[Problem], None], *, may_set_aside: bool = True
) -> Overview:
    """Check the history and sum it up. If there is none, none is made."""

    def report_without_answer(problem: Problem) -> None:
        report_problem(Problem(problem.message.removesuffix(f". {NOT_READ}"), problem.where))

    files = HistoryFolder(state_dir)
    file = HistoryFile(files, report_without_answer, may_set_aside=may_set_aside)
    contents = None
    version = None
    if file.open(create=False):
        with suppress(HistoryUnavailable):
            file.check()
            contents = _contents_of(file)
            version = FORMAT_VERSION
    try:
        size = files.size()
    except OSError:
        # The folder may not be entered, which opening the file has reported.
        return Overview(files.database, None, None, None, [])
    if not size:
        contents = Contents()
    return Overview(files.database, size, version, contents, files.set_aside_databases())


def _contents_of(file: HistoryFile) -> Contents:
    with file.reading():
        sources = list(Archive(file, is_named=False).sources().values())
        named_rows = Archive(file, is_named=True).rows()
    grouped: defaultdict[str, list[Source]] = defaultdict(list)
    for source in sources:
        grouped[source.provider].append(source)
    by_provider = {name: _holding(grouped[name]) for name in sorted(grouped)}
    has_stores = any(is_from_store(source) for source in sources)
    return Contents(_holding(sources), by_provider, len(named_rows), has_stores)


def _holding(sources: Sequence[Source]) -> Holding:
    records = [source.record for source in sources]
    return Holding(
        trees=len(sources),
        deleted=sum(map(_has_deleted_logs, sources)),
        first_at=min((record.first_at for record in records if record.first_at), default=None),
        last_at=max((record.last_at for record in records if record.last_at), default=None),
    )


def _has_deleted_logs(source: Source) -> bool:
    files = source.record.reading.files
    if is_from_store(source) and any(file.stamp is None for file in files):
        return True
    return any(is_deleted(file.path) for file in files)
