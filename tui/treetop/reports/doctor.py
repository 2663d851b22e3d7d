"""Says where treetop looked, what it found and what went wrong."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from treetop.api import Problem, View, format_count, printable
from treetop.ingest.discovery import NEARBY_DEPTH, Place
from treetop.reports.lines import Line, wrapped

_INDENT = "  "
_LEAST_WIDTH = 30
# A place that more providers share is one that they all look in, so their names would say nothing.
_MAX_NAMED_PROVIDERS = 2


def short_path(path: Path) -> str:
    """Return a path for display, with `~` for the home folder."""
    home = Path.home()
    if path.is_relative_to(home):
        path = "~" / path.relative_to(home)
    return printable(str(path))


def place_lines(places: Iterable[Place]) -> list[Line]:
    """Return a line for each place that is searched for logs. Those that exist come first."""
    present: list[Line] = []
    absent: list[Line] = []
    for place in places:
        path = (short_path(place.path), "")
        remark = _remark(place)
        if place.path.exists():
            present.append([("  ● ", "good"), path, (f"  {remark}", "dim")])
        else:
            absent.append([("  ○ ", "dim"), path, (f"  {remark} (absent)", "dim")])
    return present + absent


def brief_place_lines(places: Sequence[Place], width: int) -> list[Line]:
    """Return a line for each place that exists, and then name the providers that have none."""
    present = [place for place in places if place.path.exists()]
    seen = {each.name for place in present if not place.nearby for each in place.providers}
    names = dict.fromkeys(
        each.name for place in places if not place.nearby for each in place.providers
    )
    absent = [name for name in names if name not in seen]
    lines = place_lines(present)
    if absent:
        text = f"○ no folder yet: {', '.join(absent)}"
        rows = textwrap.wrap(
            text,
            max(width, _LEAST_WIDTH),
            initial_indent=_INDENT,
            subsequent_indent=2 * _INDENT,
            break_on_hyphens=False,
        )
        lines += [[(row, "dim")] for row in rows]
    return lines


def _remark(place: Place) -> str:
    if place.nearby:
        return f"and {NEARBY_DEPTH} levels below"
    if len(place.providers) > _MAX_NAMED_PROVIDERS:
        return ""
    return ", ".join(provider.name for provider in place.providers)


def problem_lines(problems: Sequence[Problem], width: int) -> list[Line]:
    """Return the number of problems, and each of them wrapped to the width."""
    if not problems:
        return [[("✓ ", "good"), ("No problems.", "")]]
    total = sum(problem.count for problem in problems)
    lines = [[(format_count(total, "problem"), "warning bold")]]
    for problem in problems:
        for line in wrapped(str(problem), width - len(_INDENT), indent=_INDENT):
            lines.append([(_INDENT, ""), *line])
    return lines


def provider_lines(names: Iterable[str], files: Counter[str], view: View) -> list[Line]:
    """Count the files and agents of each named provider, and of any other that an agent names."""
    agents = Counter(agent.provider for agent in view.walk() if agent.provider)
    lines = []
    for name in dict.fromkeys([*names, *agents]):
        found = f"{format_count(files[name], 'file')}, {format_count(agents[name], 'agent')}"
        lines.append([(f"{_INDENT}{name:<14}{found}", "")])
    return lines
