"""What was found, where, and what went wrong."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from treetop.api import Problem, View, printable
from treetop.ingest.discovery import NEARBY_DEPTH, Place
from treetop.reports.lines import Line, counted, wrapped


def short_path(path: Path) -> str:
    home = Path.home()
    return printable(str("~" / path.relative_to(home) if path.is_relative_to(home) else path))


def place_lines(places: Iterable[Place]) -> list[Line]:
    """Those that exist come first."""
    lines: list[Line] = []
    for place in sorted(places, key=lambda place: not place.path.exists()):
        whose = ", ".join(each.name for each in place.providers) if len(place.providers) < 3 else ""
        remark = f"and {NEARBY_DEPTH} levels below" if place.nearby else whose
        mark = ("  ● ", "good") if place.path.exists() else ("  ○ ", "dim")
        lines.append(
            [
                mark,
                (short_path(place.path), ""),
                (f"  {remark}" + " (absent)" * (mark[1] == "dim"), "dim"),
            ]
        )
    return lines


def problem_lines(problems: Sequence[Problem], width: int) -> list[Line]:
    if not problems:
        return [[("✓ ", "good"), ("No problems.", "")]]
    title = [(counted(sum(problem.count for problem in problems), "problem"), "warning bold")]
    return [
        title,
        *(
            [("  ", ""), *line]
            for problem in problems
            for line in wrapped(str(problem), width - 2, indent="  ")
        ),
    ]


def provider_lines(names: Iterable[str], files: Counter[str], view: View) -> list[Line]:
    agents = Counter(agent.provider for agent in view.walk())
    return [
        [(f"  {name:<14}{counted(files[name], 'file')}, {counted(agents[name], 'agent')}", "")]
        for name in dict.fromkeys([*names, *filter(None, agents)])
    ]
