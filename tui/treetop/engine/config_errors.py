"""Rewords the errors of tomllib and msgspec for someone who is editing a TOML file."""

import difflib
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from typing import Any

import msgspec

_POSITION = re.compile(r"at line (?P<line>\d+), column (?P<column>\d+)")
_UNKNOWN_FIELD = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)
# msgspec writes this in a path in place of a dictionary's key.
_SOME_KEY = "[...]"
_QUOTE_THE_NAME = "put a model name with dots in quotes"


def explain_syntax_error(error: tomllib.TOMLDecodeError, text: str) -> str:
    """The parser's sentence, and the cause if it is something that came along with pasted text."""
    position = _POSITION.search(str(error))
    if position is None:
        return f"{error}."
    line = text.split("\n")[int(position["line"]) - 1]
    rest = line[int(position["column"]) - 1 :]
    if rest.startswith("```"):
        return f"{error}; remove the lines of the code fence (```)."
    # A no-break space or a curly quote looks right in an editor.
    if not rest[:1].isascii():
        name = unicodedata.name(rest[0], ascii(rest[0])).lower()
        return f"{error}; the character there is a {name}, so retype it."
    return f"{error}."


def explain_mismatch(error: msgspec.ValidationError, table: Mapping[str, Any], shape: type) -> str:
    """A sentence that says which setting in `table` does not fit `shape`, and why."""
    # The error reads like: Expected `int`, got `str` - at `$.alerts.loop_repeats`
    fault, _, path = str(error).partition(" - at `$.")
    path = path.removesuffix("`")
    if _SOME_KEY in path:
        section = path.partition("[")[0]
        path = path.replace(_SOME_KEY, f'."{_first_bad_key(table, section, shape)}"', 1)

    unknown = _UNKNOWN_FIELD.fullmatch(fault)
    if unknown:
        return _explain_unknown_key(unknown[1], path, shape)
    return _explain_wrong_value(fault, path)


def _explain_unknown_key(key: str, path: str, shape: type) -> str:
    sentence = f"unknown key {key!r}"
    if path:
        sentence += f" in [{path}]"
    # TOML reads [prices.gpt-5.6] as the key `6` in the table `gpt-5`.
    if path.startswith("prices") and key[:1].isdigit():
        return f'{sentence}; {_QUOTE_THE_NAME}, as in [prices."gpt-5.6"].'
    known_keys = _all_keys(msgspec.inspect.type_info(shape))
    similar = difflib.get_close_matches(key, known_keys, n=1)
    if similar and similar[0] != key:
        return f"{sentence}; did you mean {similar[0]!r}?"
    return f"{sentence}."


def _explain_wrong_value(fault: str, path: str) -> str:
    sentence = fault[0].lower() + fault[1:]
    if path:
        sentence = f"{path}: {sentence}"
    # TOML reads `gpt-5.6 = 8000` as a table, which msgspec calls an object.
    if path.startswith("caps") and "object" in fault:
        sentence += f"; {_QUOTE_THE_NAME}"
    return f"{sentence}."


def _first_bad_key(table: Mapping[str, Any], section: str, shape: type) -> str:
    """Find the entry of a section that does not fit, by validating each one alone."""
    for key, value in table.get(section, {}).items():
        try:
            msgspec.convert({section: {key: value}}, shape, strict=False)
        except msgspec.ValidationError:
            return str(key)
    return "*"


def _all_keys(type_info: msgspec.inspect.Type) -> list[str]:
    """The names of the fields of a type, at any depth."""
    if isinstance(type_info, msgspec.inspect.DictType):
        return _all_keys(type_info.value_type)
    keys = []
    if isinstance(type_info, msgspec.inspect.StructType):
        for field in type_info.fields:
            keys.append(field.encode_name)
            keys += _all_keys(field.type)
    return keys
