"""Shortens a label so that the part which tells it from similar labels survives."""

import re
from collections.abc import Iterable

from rich.cells import cell_len, set_cell_size

_LAST_WORD = re.compile(r"#?[^\W_]*$")
# This much of a label's start always stays, since a reader scans down the starts of the rows.
_MIN_HEAD_WIDTH = 3


def shorten(label: str, width: int, others: Iterable[str]) -> str:
    """Cut a label to a width, with an ellipsis.

    It loses its end, unless it would then read the same as one of the `others`. In that case it
    loses the middle, up to the word in which they differ.
    """
    if cell_len(label) <= width:
        return label
    start = set_cell_size(label, max(0, width - 1)).rstrip()
    lookalikes = [other for other in others if other != label and other.startswith(start)]
    tail_room = width - _MIN_HEAD_WIDTH - 1
    if not lookalikes or tail_room < 2:
        return f"{start}…"
    shared = label[: max(_shared_length(label, other) for other in lookalikes)]
    tail = _from_difference(label, shared, tail_room)
    head = set_cell_size(label, width - cell_len(tail) - 1)
    return f"{head}…{tail}"


def _shared_length(label: str, other: str) -> int:
    for index, (ours, theirs) in enumerate(zip(label, other, strict=False)):
        if ours != theirs:
            return index
    return min(len(label), len(other))


def _from_difference(label: str, shared: str, room: int) -> str:
    """Return as much as fits of the label, from the word in which its shared start ends."""
    word_start = len(_LAST_WORD.sub("", shared))
    if cell_len(label[word_start:]) <= room:
        return label[word_start:]
    # Of a long word, such as an id, only the characters just before the difference are kept.
    tail = label[max(word_start, len(shared) - room // 2 + 1) :]
    if cell_len(tail) <= room:
        return tail
    return set_cell_size(tail, room - 1) + "…"
