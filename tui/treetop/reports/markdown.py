"""Writes GitHub's flavour of Markdown, in which text from logs stays text."""

import re
from collections.abc import Iterable, Sequence

from treetop.api import printable

# Beside markup, these start a table's cell, an entity or mathematics. An underscore inside a word,
# and a dollar sign that begins an amount, are harmless and common, so they are left readable.
# The patterns are compiled on first use, since most reports are not in Markdown.
_MARKUP = r"[\\`*\[\]<>|~&]|(?<![^\W_])_|_(?![^\W_])|\$(?!\d)|(?<=[^\s(<~≥+-])\$"
_BLOCK_START = r"^(\d*)([#+=-](?<!\d.)|(?<=\d)[.)](?= |$))"
# GitHub finds links, addresses, mentions, references and emoji after it has removed the
# backslashes. Only a code span keeps such a word as text.
_LINKED_WORD = r"://|www\.|@\w|#\d|\bgh-\d|:[\w+-]+:(?<!:\d\d:)|\b(?=\d*[a-f])[0-9a-f]{7,40}\b"


def escape(text: str) -> str:
    """Return Markdown that shows exactly this text, on one line, in a paragraph or a cell."""
    words = printable(text).split()
    escaped = " ".join(_escape_word(word) for word in words)
    return re.sub(_BLOCK_START, r"\1\\\2", escaped)


def _escape_word(word: str) -> str:
    if not re.search(_LINKED_WORD, word, re.IGNORECASE):
        return re.sub(_MARKUP, r"\\\g<0>", word)
    # A bar would end a table's cell even inside a code span, so it goes between two spans.
    return r"\|".join(_code_span(piece) if piece else "" for piece in word.split("|"))


def _code_span(text: str) -> str:
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * (longest_run + 1)
    padding = " " if longest_run or text.endswith("\\") else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def table(titles: Sequence[str], rows: Iterable[Sequence[str]], *, left: int = 1) -> str:
    """Return a table, without a final newline. The cells are Markdown, so `escape` them first.

    The first `left` columns hold text and are aligned left; the rest hold figures. A column
    without a title, such as one of bars, is also aligned left.
    """
    alignments = ["--:" if title and index >= left else ":--" for index, title in enumerate(titles)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (titles, alignments, *rows))
