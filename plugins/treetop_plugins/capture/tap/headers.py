"""Chooses the headers that the proxy passes on, in each direction."""

import re

Headers = list[tuple[bytes, bytes]]

# These concern a single connection, so no proxy passes them on (RFC 9110, section 7.6.1).
_HOP_BY_HOP = {
    b"connection",
    b"keep-alive",
    b"proxy-authenticate",
    b"proxy-authorization",
    b"proxy-connection",
    b"te",
    b"trailer",
    b"transfer-encoding",
    b"upgrade",
}
_MEANT_FOR_THE_TAP = {b"host", b"expect", b"x-treetop-agent", b"x-treetop-parent"}
_READABLE_ENCODING = re.compile(rb"\s*(gzip|deflate|identity)\b")


def end_to_end_headers(headers: Headers) -> Headers:
    """Return the headers with lower-case names, without those that concern one connection."""
    lowered = [(name.lower(), value) for name, value in headers]
    listed_in_connection = {word.strip().lower() for word in _list_items(lowered, b"connection")}
    dropped = _HOP_BY_HOP | listed_in_connection
    return [(name, value) for name, value in lowered if name not in dropped]


def upstream_headers(client_headers: Headers) -> Headers:
    """Return the headers to send upstream. They offer only compression that the recorder reads."""
    headers = end_to_end_headers(client_headers)
    dropped = _MEANT_FOR_THE_TAP | {b"accept-encoding"}
    forwarded = [(name, value) for name, value in headers if name not in dropped]
    if offers := _list_items(headers, b"accept-encoding"):
        readable = b",".join(offer for offer in offers if _READABLE_ENCODING.match(offer))
        forwarded.append((b"accept-encoding", readable.strip() or b"identity"))
    return forwarded


def _list_items(headers: Headers, wanted: bytes) -> list[bytes]:
    """Return the comma-separated items of every header that has this name."""
    items = []
    for name, value in headers:
        if name == wanted:
            items += value.split(b",")
    return items
