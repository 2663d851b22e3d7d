"""Refuses a body that would take far more memory once parsed than its size suggests.

Two bytes of protobuf, or three of JSON, can become an object of a hundred bytes or more. The
parsers have no limit on that, so the objects are counted before a body is parsed.
"""

from collections.abc import Iterator

from treetop_plugins.capture.otlp.refusal import too_large

# SDKs send at most 512 spans at a time by default, and the OpenTelemetry Collector 8,192.
_MAX_SPANS = 100_000
# A conversation's attributes take about 100 bytes each, so the limit of 64 MB comes first.
_MAX_FIELDS = 1_000_000
_MAX_JSON_VALUES = 3_000_000
# A resource's attributes are copied to each of its spans.
_MAX_RESOURCE_ATTRIBUTES = 1000

_SLICE_BYTES = 2**18
_VARINT = 0
_LENGTH_DELIMITED = 2
_SIZE_BY_FIXED_TYPE = {1: 8, 5: 4}
_MAX_VARINT_BITS = 70
# These are field numbers. A ResourceSpans lists its scopes, and a scope its spans, in field 2.
_RESOURCE_SPANS = 1
_RESOURCE = 1
_CHILDREN = 2


def check_json(body: bytes) -> None:
    """Raise Refusal if a JSON text has too many values."""
    if has_too_many_values(body, _MAX_JSON_VALUES):
        raise too_large(f"{_MAX_JSON_VALUES:,} JSON values")


def has_too_many_values(text: bytes, limit: int) -> bool:
    """Say whether a JSON text has more values than the limit, without parsing it."""
    if _count_separators(text) <= limit:
        return False
    # Prompts hold commas and brackets too, so the strings are taken out for a second count.
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    count = 0
    quotes = 0
    for start in range(0, len(unescaped), _SLICE_BYTES):
        pieces = unescaped[start : start + _SLICE_BYTES].split(b'"')
        # After an odd number of quotes, the slice starts inside a string.
        outside_strings = pieces[quotes % 2 :: 2]
        quotes += len(pieces) - 1
        count += _count_separators(b"".join(outside_strings))
        if count > limit:
            return True
    return False


def _count_separators(text: bytes) -> int:
    """Each value in an array or an object follows one of these three characters."""
    return text.count(b",") + text.count(b"[") + text.count(b"{")


def check_span_count(count: int) -> None:
    """Raise Refusal if one request has too many spans."""
    if count > _MAX_SPANS:
        raise too_large(f"{_MAX_SPANS:,} spans")


def check_protobuf(body: bytes) -> None:
    """Raise Refusal if a request has too many spans or fields, or ValueError if it is malformed."""
    counter = _FieldCounter(body)
    span_count = 0
    for resource_spans in counter.messages(range(len(body)), _RESOURCE_SPANS):
        resource_size = sum(map(counter.count, counter.messages(resource_spans, _RESOURCE)))
        if resource_size > _MAX_RESOURCE_ATTRIBUTES:
            raise too_large(f"{_MAX_RESOURCE_ATTRIBUTES:,} attributes for one resource")
        for scope in counter.messages(resource_spans, _CHILDREN):
            for span in counter.messages(scope, _CHILDREN):
                span_count += 1
                check_span_count(span_count)
                counter.count(span)


class _FieldCounter:
    """Steps over the fields of one body, and raises Refusal once it has passed too many.

    A message is given as the range of its bytes in the body.
    """

    def __init__(self, body: bytes) -> None:
        self._body = body
        self._passed = 0

    def messages(self, parent: range, number: int) -> Iterator[range]:
        """Yield the messages that `parent` holds in the field with this number."""
        wanted_tag = number << 3 | _LENGTH_DELIMITED
        for tag, start, end in self._fields(parent):
            if tag == wanted_tag:
                yield range(start, end)

    def count(self, message: range) -> int:
        """Return the number of fields in a message, in which each attribute is one."""
        return sum(1 for _ in self._fields(message))

    def _fields(self, message: range) -> Iterator[tuple[int, int, int]]:
        """Yield each field's tag, and where its value starts and ends."""
        position = message.start
        while position < message.stop:
            self._passed += 1
            if self._passed > _MAX_FIELDS:
                raise too_large(f"{_MAX_FIELDS:,} attributes and other fields")
            tag, start = self._varint(position)
            wire_type = tag & 7
            if wire_type == _LENGTH_DELIMITED:
                length, start = self._varint(start)
                position = start + length
            elif wire_type == _VARINT:
                _, position = self._varint(start)
            elif wire_type in _SIZE_BY_FIXED_TYPE:
                position = start + _SIZE_BY_FIXED_TYPE[wire_type]
            else:
                raise ValueError("OTLP has no field of this wire type")
            if position > message.stop:
                raise ValueError("a field is longer than its message")
            yield tag, start, position

    def _varint(self, position: int) -> tuple[int, int]:
        """Return the number at a position, and the position after it."""
        value = 0
        shift = 0
        while shift < _MAX_VARINT_BITS and position < len(self._body):
            byte = self._body[position]
            position += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value, position
            shift += 7
        raise ValueError("a number does not end")
