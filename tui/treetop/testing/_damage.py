"""Damages a line of a log at random, as a crash or another version of its program might."""

import json
from collections.abc import Iterator
from contextlib import suppress
from random import Random
from typing import Any

GARBAGE = b'{"cut off in the mid\x00\xff\n'
_ODD_VALUES: tuple[Any, ...] = (
    None,
    True,
    -1,
    0.5,
    10**30,
    "",
    "x",
    "\ud800",
    [],
    [None],
    {},
    {"x": []},
)


def damaged(line: bytes, random: Random) -> bytes:
    """Return the line with a field removed or replaced, cut short, or with one byte changed."""
    position = random.randrange(len(line) or 1)
    if random.random() < 0.8:
        # A line that is not JSON, or has no fields, can only have its bytes damaged.
        with suppress(ValueError, IndexError, RecursionError):
            return _with_damaged_field(line, random)
    if random.random() < 0.5:
        return line[: position + 1]
    return line[:position] + random.randbytes(1) + line[position + 1 :]


def _with_damaged_field(line: bytes, random: Random) -> bytes:
    record = json.loads(line)
    container, key = random.choice(list(_fields(record)))
    if random.random() < 0.25:
        del container[key]
    else:
        container[key] = random.choice(_ODD_VALUES)
    return json.dumps(record).encode()


def _fields(value: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each object or array in a JSON value together with each of its keys or indexes."""
    if not isinstance(value, dict | list):
        return
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        yield from _fields(value[key])
