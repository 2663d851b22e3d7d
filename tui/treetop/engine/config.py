"""The settings, and how a TOML file is read into them."""

import math
import re
import time
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from treetop.api import AlertSettings, Rates, UserError
from treetop.api._events import Limit
from treetop.engine.dates import parse_days
from treetop.ingest.faults import describe

T = TypeVar("T")
_DURATION = re.compile(r"(?P<number>\d+(?:\.\d+)?)\s*(?P<unit>[smhdw])")
_SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class Config(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The contents of the config file. docs/configuration.md describes each key."""

    since: str = "6h"
    cap: Limit | None = None
    refresh: Annotated[float, Meta(ge=0.02, le=3600)] | None = None
    theme: str | None = None
    ascii: bool | None = None
    bell: bool = True
    details: bool = False
    history: bool = True
    columns: tuple[str, ...] = ()
    disable: tuple[str, ...] = ()
    alerts: AlertSettings = AlertSettings()
    caps: dict[str, Limit] = {}
    prices: dict[str, Rates] = {}
    keys: dict[str, str] = {}
    plugins: dict[str, dict[str, Any]] = {}

    def __post_init__(self) -> None:
        # This raises ValueError for a bad duration, which msgspec reports like any wrong value.
        parse_duration(self.since)


def parse_duration(text: str) -> float | None:
    """The seconds in a duration such as `90m` or `2d`, or since a date began. `all` is None."""
    text = text.strip().lower()
    if text == "all":
        return None
    if days := parse_days(text):
        if days.start > time.time():
            raise ValueError(f"{text!r} lies in the future")
        return time.time() - days.start
    match = _DURATION.fullmatch(text)
    if match is None:
        raise ValueError(
            f"{text!r} is no duration or date; write it like 30m, 6h, 2d or 2026-11-30, or all"
        )
    seconds = float(match["number"]) * _SECONDS_PER_UNIT[match["unit"]]
    if math.isinf(seconds):
        raise ValueError("the duration is too long; write all for no limit")
    return seconds


def as_duration(since: str) -> str:
    """Turn a date into the duration since it began, for a host whose treetop takes no dates."""
    if parse_days(since) is None:
        return since
    return f"{math.ceil(parse_duration(since) or 0)}s"


def window_words(since: str) -> str:
    """Name a window that is not `all`, as in `in the last 6h` or `since 2026-11-30`."""
    if days := parse_days(since):
        return f"since {days.first}"
    return f"in the last {since.strip()}"


def with_notify_targets(
    plugin_settings: dict[str, dict[str, Any]], notify: Sequence[str]
) -> dict[str, dict[str, Any]]:
    """Apply each `--notify NAME=X`, which sets that plugin's `target`.

    Without `=X`, the config file's target is kept, and if there is none the target is `on`.
    """
    result = dict(plugin_settings)
    for value in notify:
        name, _, target = value.partition("=")
        settings = dict(result.get(name, {}))
        settings["target"] = target or settings.get("target", "on")
        result[name] = settings
    return result


def read_toml(path: Path, shape: type[T]) -> T:
    """Read a TOML file into a Struct. Raises UserError, naming the file and the fault."""
    import tomllib

    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"{path} cannot be read: {describe(error)}.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        from treetop.engine.config_errors import explain_syntax_error

        raise UserError(f"{path} is not valid TOML: {explain_syntax_error(error, text)}") from None
    except (ValueError, RecursionError):
        raise UserError(f"{path} has a value that is too long or too deeply nested.") from None
    if isinstance(table.get("since"), date):
        # TOML reads a date without quotes as a value of its own kind.
        table["since"] = table["since"].isoformat()
    return validate(table, shape, str(path))


def validate(table: Mapping[str, Any], shape: type[T], where: str) -> T:
    """Validate a table of settings as a Struct. Raises UserError, which starts with `where`."""
    try:
        return msgspec.convert(table, shape, strict=False)
    except msgspec.ValidationError as error:
        from treetop.engine.config_errors import explain_mismatch

        raise UserError(f"{where}: {explain_mismatch(error, table, shape)}") from None
