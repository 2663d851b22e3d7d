"""The config file."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from treetop.api import AlertSettings, Rates, UserError
from treetop.api._events import Limit

T = TypeVar("T")
_DURATION = re.compile(r"(\d+(?:\.\d+)?)\s*([smhdw])")
_UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class Config(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    since: str = "6h"
    cap: Limit | None = None
    refresh: Annotated[float, Meta(ge=0.02, le=3600)] | None = None
    theme: str | None = None
    ascii: bool | None = None
    bell: bool = True
    columns: tuple[str, ...] = ()
    disable: tuple[str, ...] = ()
    alerts: AlertSettings = AlertSettings()
    caps: dict[str, Limit] = {}
    prices: dict[str, Rates] = {}
    keys: dict[str, str] = {}
    plugins: dict[str, dict[str, Any]] = {}

    def __post_init__(self) -> None:
        duration_s(self.since)


def duration_s(text: str) -> float | None:
    """Seconds for `90m` or `2d`; None for `all`."""
    text = text.strip().lower()
    if text == "all":
        return None
    if (match := _DURATION.fullmatch(text)) is None:
        raise ValueError(f"{text!r} is no duration; write it like 30m, 6h or 2d, or all")
    return float(match[1]) * _UNIT_S[match[2]]


def read_toml(path: Path, shape: type[T]) -> T:
    """Raises UserError with a sentence that names the file and the fault."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"{path} cannot be read: {(error.strerror or '').lower()}.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from None
    return fit(table, shape, str(path))


def fit(table: Mapping[str, Any], shape: type[T], where: str) -> T:
    try:
        return msgspec.convert(table, shape, strict=False)
    except msgspec.ValidationError as error:
        fault, _, place = str(error).partition(" - at `$.")
        place = place.removesuffix("`")
    if "[...]" in place:  # msgspec does not say which key
        section = place.partition("[")[0]
        entries = table.get(section, {}).items()
        key = next(
            (key for key, value in entries if not _fits({section: {key: value}}, shape)), "*"
        )
        place = place.replace("[...]", f'."{key}"', 1)
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", fault, re.DOTALL):
        fault = f"unknown key {unknown[1]!r}" + (f" in [{place}]" if place else "")
        if place.startswith("prices") and unknown[1][:1].isdigit():
            raise UserError(
                f'{where}: {fault}; put a model name with dots in quotes, as in [prices."gpt-5.6"].'
            )
        close = difflib.get_close_matches(unknown[1], _keys(msgspec.inspect.type_info(shape)), n=1)
        raise UserError(
            f"{where}: {fault}"
            + (f"; did you mean {close[0]!r}?" if close and close[0] != unknown[1] else ".")
        )
    hint = (
        "; put a model name with dots in quotes"
        if place.startswith("caps") and "object" in fault
        else ""
    )
    raise UserError(f"{where}: {place + ': ' if place else ''}{fault[0].lower()}{fault[1:]}{hint}.")


def _fits(table: Mapping[str, Any], shape: type) -> bool:
    try:
        return msgspec.convert(table, shape, strict=False) is not None
    except msgspec.ValidationError:
        return False


def _keys(shape: object) -> list[str]:
    if isinstance(shape, msgspec.inspect.DictType):
        return _keys(shape.value_type)
    if isinstance(shape, msgspec.inspect.StructType):
        return [key for field in shape.fields for key in (field.encode_name, *_keys(field.type))]
    return []
