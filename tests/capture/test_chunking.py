"""The events of a call do not depend on how its bytes were split into chunks."""

import codecs
import gzip
import json
from itertools import pairwise
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.exchanges import PROTOCOLS, exchange
from tests.support.wire import Wire

# These characters are the ones that mean something to a reader of events, arrays or UTF-8.
texts = st.text('a :"{}[]\\\r\nö마😀', max_size=12)
FORMS = [
    *[(protocol, form) for protocol in PROTOCOLS for form in ("events", "whole")],
    ("gemini", "array"),
]


def body_of(made, form):
    if form == "array":
        return json.dumps(made.events, indent=2, ensure_ascii=False).encode()
    if form == "whole":
        return json.dumps(made.whole, indent=1, ensure_ascii=False).encode()
    return made.body


def compressed(body, encoding):
    if encoding == "identity":
        return body
    # Two gzip members in a row are what a server sends if it compresses each event by itself.
    middle = len(body) // 2
    return gzip.compress(body[:middle], mtime=0) + gzip.compress(body[middle:], mtime=0)


def chunkings(body):
    """Draw a way to split the body: at any places, or into pieces of one small size."""
    any_cuts = st.lists(st.integers(0, len(body)), max_size=30).map(sorted)
    even_cuts = st.integers(1, 7).map(lambda size: range(size, len(body), size))
    return (any_cuts | even_cuts).map(
        lambda cuts: [body[start:end] for start, end in pairwise([0, *cuts, len(body)])]
    )


def record(made, chunks, encoding):
    # The recorder's ids are random, and must be the same in both recordings.
    with mock.patch("secrets.token_hex", return_value="0"):
        return Wire().call(made, chunks, response_headers={"content-encoding": encoding})


@pytest.mark.parametrize(("protocol", "form"), FORMS)
@given(
    pieces=st.lists(texts, max_size=3),
    line_end=st.sampled_from([b"\r\n", b"\n"]),
    prefix=st.sampled_from([b"", b"\n", codecs.BOM_UTF8]),
    encoding=st.sampled_from(["identity", "gzip"]),
    data=st.data(),
)
def test_any_chunking_gives_the_same_events(
    protocol, form, pieces, line_end, prefix, encoding, data
):
    made = exchange(protocol, pieces, tool=True)
    body = compressed(prefix + body_of(made, form).replace(b"\r\n", line_end), encoding)

    chunked = record(made, data.draw(chunkings(body)), encoding)

    assert chunked.events == record(made, [body], encoding).events
    totals = chunked.model.totals()
    assert (totals.input, totals.output, totals.tool_calls) == (1000, 50, 1)
