"""Where treetop has looked, and what went wrong."""

from treetop.reports.doctor import place_lines, problem_lines
from treetop.reports.lines import Line, fit, width_of
from treetop.ui.screens.base import TextScreen
from treetop.ui.session import Session

_TREE = ("    ▄█▄    ", "  ▄█████▄  ", "▄█████████▄", "     █     ")
_ADVICE = (
    ("treetop demo", "see it on a simulated fan-out"),
    ("treetop PATH", "read a log, or any folder of logs"),
    ("treetop --since all", "look further back"),
    ("treetop run -- CMD", "watch any program's model calls"),
    ("treetop doctor", "see what was found, and what went wrong"),
)


class SourcesScreen(TextScreen):
    hints = (("back", "back"),)

    def draw(self, width: int, height: int) -> list[Line]:
        session = self.session
        lines = [*problem_lines(session.view.problems, width - 2), [], [("Looked in", "bold")]]
        return self.scrolled([*lines, *place_lines(session.monitor.sources.places)], width, height)


def nothing_found(session: Session, width: int, height: int) -> list[Line]:
    if session.view.loading is not None or session.replay is not None:
        return []
    older = sum(session.monitor.sources.found.values())
    why = (
        f"No agent has been active in the last {session.runtime.config.since}."
        if older and session.monitor.since_s
        else "No agents yet."
    )
    advice: list[Line] = [
        [(f"  {command:<21}", "accent"), (what, "dim")] for command, what in _ADVICE
    ]
    places = place_lines(session.monitor.sources.places)
    room = max(1, height - len(advice) - 7)
    if len(places) > room:
        places[room - 1 :] = [
            [
                (
                    f"  and {len(places) - room + 1} more: press {session.keymap.key('problems')}",
                    "dim",
                )
            ]
        ]
    lines: list[Line] = [[(why, "bold"), (" They appear here as they start.", "dim")], []]
    lines += [[("Looking in", "bold")], *places, []] * bool(places) + [[("Try", "bold")], *advice]
    block = min(width - 2, max(map(width_of, lines)))
    if height >= len(lines) + len(_TREE) + 3:
        lines = [*([(row.center(block), "accent")] for row in _TREE), [], *lines]
    return [[]] * ((height - len(lines)) // 2) + [
        [(" " * ((width - block) // 2), ""), *fit(line, block)] for line in lines
    ]
