"""Damages inputs at random, for the tests in `tests/fuzz`. Set FUZZ_ROUNDS to try more seeds."""

import json
import math
import os
import re
from contextlib import suppress
from random import Random

import pytest

from tests.support.cli import run, snapshot
from treetop.testing._damage import damaged

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1"))
DAMAGED_SHARE = 0.3
REPORTING_COMMANDS = (
    ["snapshot"],
    ["timeline"],
    ["report", "--by", "day,model"],
    ["explain"],
    ["events"],
)

ABSURD_NUMBERS = (
    *(0, 1, -1, -(10**12), 10**11, 10**13, 10**14, 2**63 - 1, 10**400),
    *(5e-324, 1e308, math.nan, math.inf, -math.inf),
)
ABSURD_TIMES = (
    "0001-01-01T00:00:00Z",
    "0001-01-01T00:00:00",
    "1969-12-31T23:59:59Z",
    "1970-01-01T00:00:00Z",
    "5000-01-01T00:00:00Z",
    "9999-12-31T23:59:59",
    "99999-01-01T00:00:00Z",
)
ABSURD_TEXTS = ("", " ", "\0", "..", "/", "²", "\x1b[2J[/]", "9" * 5000)
DEEP_NESTING = b"[" * 20_000 + b"]" * 20_000
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d")
_NUMBER = re.compile(rb"\d+(\.\d+)?")
_ID_KEY = re.compile("id$|parent|agent", re.IGNORECASE)
# A message may name the field `isError`, which is no exception.
_INTERNAL_ERROR = re.compile(r"(?<!is)Error|failed: |provider \S+:? failed")

every_seed = pytest.mark.parametrize("seed", range(ROUNDS))


def as_bytes(value):
    return json.dumps(value).encode()


def spoiled(data, random, ids=()):
    """Return the bytes either damaged or with an absurd value, which may be one of the `ids`."""
    choice = random.random()
    if choice < 0.02:
        return data.replace(b"{", b'{"deep":' + DEEP_NESTING + b",", 1)
    if choice < 0.5:
        return damaged(data, random)
    with suppress(ValueError, IndexError, RecursionError):
        return _with_absurd_field(data, random, ids)
    return _with_absurd_number(data, random)


def sometimes_spoiled(data, random, share=DAMAGED_SHARE, ids=()):
    return spoiled(data, random, ids) if random.random() < share else data


def absurd_value(key, value, random, ids=()):
    """Return a value of the same type that makes no sense. Swapped ids make cycles of parents."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return random.choice(ABSURD_NUMBERS)
    if isinstance(value, str) and _TIME.match(value):
        return random.choice(ABSURD_TIMES)
    if ids and _ID_KEY.search(str(key)) and random.random() < 0.7:
        return random.choice(ids)
    return random.choice(ABSURD_TEXTS)


def ids_in(data):
    """Return the ids of agents and messages that some JSON text holds."""
    pattern = rb'"\w*(?:id|parent|agent)": ?"([\w:.-]+)"'
    return sorted({each.decode() for each in re.findall(pattern, data, re.IGNORECASE)})


def assert_no_internal_error(*arguments):
    """Problems may name the bad input, but no exception, and every report must still print."""
    result = snapshot(*arguments)
    assert_only_input_is_blamed(problem["message"] for problem in result["problems"])
    for command in REPORTING_COMMANDS:
        assert run(*command, *arguments).output
    return result


def assert_only_input_is_blamed(messages):
    for message in messages:
        assert not _INTERNAL_ERROR.search(message), message


def _with_absurd_field(data, random: Random, ids):
    record = json.loads(data)
    leaves = list(_leaves(record))
    # Most fields are text that nothing reads, so numbers and times get a better chance.
    figures = [(container, key) for container, key in leaves if _is_figure(container[key])]
    container, key = random.choice(figures if figures and random.random() < 0.5 else leaves)
    container[key] = absurd_value(key, container[key], random, ids)
    return as_bytes(record)


def _with_absurd_number(text, random):
    numbers = list(_NUMBER.finditer(text))
    if not numbers:
        return damaged(text, random)
    start, end = random.choice(numbers).span()
    absurd = random.choice((*ABSURD_NUMBERS, "0001", "9999", "9" * 5000))
    return text[:start] + str(absurd).encode() + text[end:]


def _is_figure(value):
    return isinstance(value, int | float) or bool(_TIME.match(str(value)))


def _leaves(value):
    """Yield the container and the key of each value that is no object or array."""
    if not isinstance(value, dict | list):
        return
    for key in value if isinstance(value, dict) else range(len(value)):
        if isinstance(value[key], dict | list):
            yield from _leaves(value[key])
        else:
            yield value, key
