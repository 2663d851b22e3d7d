"""Finds the entry points of the installed distributions.

`importlib.metadata` does the same, but importing and asking it takes a fifth of a short command's
time. Unlike it, this module looks only in the folders of `sys.path`, and not in zip files.
"""

import importlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property, reduce
from typing import Any, NamedTuple


class Distribution:
    """An installed package, as its `.dist-info` or `.egg-info` folder describes it."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    @cached_property
    def name(self) -> str:
        return self._header("Name")

    @cached_property
    def version(self) -> str:
        return self._header("Version")

    def entry_points(self, group: str) -> Iterator["EntryPoint"]:
        """Yield the `NAME = VALUE` lines of that group's section in `entry_points.txt`."""
        section = None
        for line in map(str.strip, self._read("entry_points.txt").splitlines()):
            if line.startswith("["):
                section = line.strip("[]")
            elif section == group and "=" in line and not line.startswith("#"):
                name, _, value = line.partition("=")
                yield EntryPoint(name.strip(), value.strip(), self)

    def _header(self, name: str) -> str:
        metadata = self._read("METADATA") or self._read("PKG-INFO")
        match = re.search(f"^{name}:(.*)", metadata, re.MULTILINE)
        return match[1].strip() if match else ""

    def _read(self, file_name: str) -> str:
        try:
            with open(f"{self.folder}/{file_name}", "rb") as file:
                return file.read().decode(errors="replace")
        except OSError:
            return ""


class EntryPoint(NamedTuple):
    """A name for a module, or for something in one."""

    name: str
    value: str
    """`MODULE` or `MODULE:ATTRIBUTE`, which may be followed by `[EXTRAS]`."""
    dist: Distribution | None = None

    @property
    def module(self) -> str:
        return self.value.partition("[")[0].partition(":")[0].strip()

    def load(self) -> Any:
        without_extras = self.value.partition("[")[0]
        dotted_name = without_extras.partition(":")[2]
        attributes = dotted_name.replace(".", " ").split()
        return reduce(getattr, attributes, importlib.import_module(self.module))


def entry_points(group: str) -> list[EntryPoint]:
    """Return a group's entry points, in the order of `sys.path`."""
    installed = _distributions(tuple(sys.path))
    return [point for each in installed.values() for point in each.entry_points(group)]


@cache
def _distributions(search_path: tuple[str, ...]) -> dict[str, Distribution]:
    """Return the distributions by normalised name. As with imports, the first of a name wins."""
    by_name: dict[str, Distribution] = {}
    for folder in map(os.path.normpath, search_path):
        with suppress(OSError):
            for entry in os.listdir(folder):
                stem, _, suffix = entry.lower().rpartition(".")
                if suffix in ("dist-info", "egg-info"):
                    name = stem.partition("-")[0].replace(".", "_")
                    by_name.setdefault(name, Distribution(f"{folder}/{entry}"))
    return by_name
