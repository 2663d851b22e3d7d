"""Writes rows as CSV that is safe to print, and to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

from treetop.api import printable

# A spreadsheet runs a cell that starts with one of these signs, also in its full-width form.
# Where decimals are written with commas, it starts a new cell after a semicolon too.
_BEFORE_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@＝＋－＠])""")


def csv_text(first_columns: Sequence[str], rows: Sequence[Mapping[str, object]]) -> str:
    """Return a header and the rows. Every key of a row is a column, and None is an empty cell."""
    columns = dict.fromkeys(first_columns)
    for row in rows:
        columns |= dict.fromkeys(row)
    text = io.StringIO()
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({column: _cell(value) for column, value in row.items()})
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str):
        return _inert(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        # Python would write 0.0000055 with an exponent.
        return f"{Decimal(repr(value)):f}"
    return value


def _inert(text: str) -> str:
    """Remove what a terminal would act on, and put an apostrophe before any formula."""
    return _BEFORE_FORMULA.sub(r"\1'", printable(text))
