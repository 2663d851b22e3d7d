import pytest
from rich.cells import cell_len

from treetop.reports.labels import shorten

LOOKALIKES = [
    ["gemini-3.5-flash-lite", *(f"gemini-3.5-flash-lite #{n}" for n in (2, 3, 10, 11))],
    [f"review the module {name} for races" for name in ("billing", "bills", "orders")],
    [f"01a2b3c4d5e6f7a8b9c0{digit}e2f3a4b5c6d7e8f9" for digit in "123"],
    [f"請求書を解析する作業その{number}" for number in "一二三"],
]


@pytest.mark.parametrize("width", [12, 14, 18])
@pytest.mark.parametrize("labels", LOOKALIKES)
def test_labels_that_begin_alike_still_differ_when_cut(labels, width):
    shortened = [shorten(label, width, labels) for label in labels]
    assert len(set(shortened)) == len(labels)
    assert max(map(cell_len, shortened)) <= width


def test_the_middle_goes_only_if_the_start_does_not_tell_labels_apart():
    labels = ["gemini-3.5-flash-lite #2", "gemini-3.5-flash-lite #3", "parse all the invoices"]
    assert shorten(labels[0], 12, labels) == "gemini-3.…#2"
    assert shorten(labels[2], 12, labels) == "parse all t…"
    assert shorten(labels[2], 22, labels) == labels[2]
