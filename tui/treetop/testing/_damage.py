"""The ways in which a line goes wrong."""

import json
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
    """The line cut short, with a byte changed or, if it is JSON, with a field missing or of another type."""
    at = random.randrange(len(line) or 1)
    if random.random() < 0.8:
        with suppress(ValueError, IndexError):
            record = json.loads(line)
            holder, key = random.choice(_fields(record))
            if random.random() < 0.25:
                del holder[key]
            else:
                holder[key] = random.choice(_ODD_VALUES)
            return json.dumps(record).encode()
    return (
        line[: at + 1]
        if random.random() < 0.5
        else line[:at] + random.randbytes(1) + line[at + 1 :]
    )


def _fields(value: Any) -> list[tuple[Any, Any]]:
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    return [field for key in keys for field in ((value, key), *_fields(value[key]))]
