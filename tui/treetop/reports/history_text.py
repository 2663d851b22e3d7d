"""Says what the history holds, in words and in JSON."""

from rich.filesize import decimal

from treetop.api import UNKNOWN, format_count, printable
from treetop.history.overview import Contents, Holding, Overview
from treetop.reports.doctor import short_path
from treetop.reports.figures_json import Json
from treetop.reports.lines import Line, local_time, table
from treetop.reports.snapshot import SCHEMA

_TITLES = ("PROVIDER", "TREES", "LOGS DELETED", "FIRST", "LAST")


def overview_json(overview: Overview, *, is_on: bool) -> Json:
    """Return the JSON of `treetop history`. What cannot be read is null."""
    contents = overview.contents
    fields: Json = {
        "schema": SCHEMA,
        "enabled": is_on,
        "path": str(overview.path),
        "bytes": overview.size,
        "format": overview.format,
        "totals": None,
        "providers": None,
        "named_trees": None,
        "set_aside": [str(path) for path in overview.set_aside],
    }
    if contents is not None:
        fields["totals"] = vars(contents.total)
        fields["providers"] = {name: vars(each) for name, each in contents.by_provider.items()}
        fields["named_trees"] = contents.named_trees
    return fields


def overview_sections(overview: Overview, *, is_on: bool) -> list[list[Line]]:
    """Return the text of `treetop history`, as groups of lines."""
    contents = overview.contents
    sections: list[list[Line]] = [[[(_file_words(overview), "")]]]
    notes = []
    if contents is None:
        notes.append("It cannot be read.")
    elif contents.total.trees:
        sections.append(_table(contents))
    elif is_on:
        notes.append("It holds no trees yet. `treetop report --since all` adds all there are.")
    if contents is not None and contents.named_trees:
        trees = format_count(contents.named_trees, "tree")
        notes.append(f"It caches {trees} from named paths, for reports on those paths only.")
    if not is_on:
        notes.append("The history is off, so no report reads it or adds to it.")
    notes += set_aside_notes(overview)
    if notes:
        sections.append([[(note, "")] for note in notes])
    return sections


def in_brief(overview: Overview) -> str:
    """Return a few words on the history, for `treetop doctor`."""
    if overview.contents is None:
        words = "cannot be read"
    elif not overview.size:
        words = "empty"
    else:
        total = overview.contents.total
        trees = format_count(total.trees, "tree")
        words = f"{trees}, {total.deleted:,} with deleted logs, {decimal(overview.size)}"
    if overview.set_aside:
        words += f"; {format_count(len(overview.set_aside), 'damaged file')} set aside"
    return words


def loss_words(contents: Contents | None) -> str:
    """Say what is lost with the history."""
    if contents is None:
        return "It cannot be read, so any trees in it whose logs were deleted are lost with it."
    sentences = []
    if contents.total.deleted:
        trees = format_count(contents.total.deleted, "tree")
        sentences.append(f"The figures from the deleted logs of {trees} are lost with it.")
    if contents.has_stores:
        sentences.append("Any session deleted from a database since treetop last read it is lost.")
    return " ".join(sentences) or "No figures are lost: all of it can be read again from the logs."


def set_aside_notes(overview: Overview) -> list[str]:
    """Name each damaged file that has been set aside."""
    return [
        f"A damaged history was set aside, and stays until you delete it: {short_path(path)}"
        for path in overview.set_aside
    ]


def _file_words(overview: Overview) -> str:
    words = [short_path(overview.path)]
    if overview.size is not None:
        words.append(decimal(overview.size))
    elif overview.contents is not None:
        words.append("(none)")
    if overview.format is not None:
        words.append(f"format {overview.format}")
    return "  ".join(words)


def _table(contents: Contents) -> list[Line]:
    rows = [_row(name, holding) for name, holding in contents.by_provider.items()]
    if len(rows) > 1:
        rows.append(_row("total", contents.total))
    return table(_TITLES, rows)


def _row(name: str, holding: Holding) -> list[Line]:
    counts = [f"{holding.trees:,}", f"{holding.deleted:,}"]
    dates = [local_time(at, "%F") if at else UNKNOWN for at in (holding.first_at, holding.last_at)]
    return [[(cell, "")] for cell in (printable(name), *counts, *dates)]
