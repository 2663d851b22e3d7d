"""Reads a span's attributes, whose names and types differ from one instrumentor to the next."""

import logging
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import ArrayValue

from treetop.api import decoder
from treetop_plugins.capture.faults import log_fault
from treetop_plugins.capture.otlp.limits import has_too_many_values

logger = logging.getLogger(__name__)

MAX_TEXT_LENGTH = 200
_MAX_NUMBER = 1e9
# The longest array that is read has a finish reason for each of up to 128 choices.
_MAX_ARRAY_BYTES = 4096
_MAX_EMBEDDED_VALUES = 100_000

_decode_object = decoder(dict[str, Any])


class Attributes:
    """The attributes of one span.

    A span often has the same fact under several names. Each lookup therefore takes a list of
    names, and returns the first usable value, or None if there is none.
    """

    def __init__(self, values: dict[str, object]) -> None:
        self._values = values

    def __or__(self, other: "Attributes") -> "Attributes":
        """Merge two sets of attributes. As with dicts, the right-hand one wins."""
        return Attributes(self._values | other._values)

    def text(self, *names: str) -> str | None:
        """Return a short text that is safe to store. Of a list, it takes the last item."""
        for name in names:
            value = self._get(name)
            if isinstance(value, list) and value:
                value = value[-1]
            if isinstance(value, str) and value:
                return value[:MAX_TEXT_LENGTH]
        return None

    def texts(self, *names: str) -> list[str]:
        """Return the short texts of a list, or a single text as a list of one."""
        for name in names:
            value = self._get(name)
            items = value if isinstance(value, list) else [value]
            texts = [item[:MAX_TEXT_LENGTH] for item in items if isinstance(item, str) and item]
            if texts:
                return texts
        return []

    def whole_text(self, *names: str) -> str | None:
        """Return a string at its full length."""
        for name in names:
            value = self._values.get(name)
            if isinstance(value, str):
                return value
        return None

    def number(self, *names: str) -> float | None:
        """Return a number that is neither negative nor absurd, even if it was sent as a string."""
        for name in names:
            number = _as_float(self._values.get(name))
            if number is not None and 0 <= number < _MAX_NUMBER:
                return number
        return None

    def count(self, *names: str) -> int | None:
        """Return a whole number."""
        number = self.number(*names)
        return None if number is None else int(number)

    def embedded(self, name: str) -> "Attributes":
        """Return the fields of a JSON object that one attribute holds as a string."""
        text = self.whole_text(name)
        if text is None or has_too_many_values(text.encode(), _MAX_EMBEDDED_VALUES):
            return Attributes({})
        try:
            return Attributes(_decode_object(text.encode()))
        except (ValueError, RecursionError) as error:
            log_fault(logger, f"The attribute {name} holds no JSON object.", error)
            return Attributes({})

    def _get(self, name: str) -> object:
        value = self._values.get(name)
        return _strings_in_array(value) if isinstance(value, bytes) else value


def _strings_in_array(encoded: bytes) -> list[str]:
    if len(encoded) > _MAX_ARRAY_BYTES:
        return []
    try:
        return [item.string_value for item in ArrayValue.FromString(encoded).values]
    except DecodeError as error:
        log_fault(logger, "An attribute holds a malformed array.", error)
        return []


def _as_float(value: object) -> float | None:
    if not isinstance(value, int | float | str):
        return None
    try:
        return float(value)
    except (ValueError, OverflowError):
        return None
