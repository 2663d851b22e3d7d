"""The lines above and below every screen, and the boxes within."""

from collections.abc import Sequence

from treetop.api import format_percent
from treetop.reports import cells, chart
from treetop.reports.lines import Line, counted, crop, fit, joined, restyle, spread, width_of
from treetop.reports.summary import totals_parts
from treetop.ui.session import Session

Hints = Sequence[tuple[str, str]]
"""An action and a word for it."""


def header(session: Session, width: int) -> list[Line]:
    view = session.view
    brand = [
        (" treetop ", "ink bold on_accent"),
        (f" {session.badge} " * bool(session.badge), "ink bold on_think"),
    ]
    if session.replay is not None and session.badge != "demo":
        brand.append(
            (
                " ended " if session.replay.finished else f" {session.replay.speed:g}× ",
                "think on_surface",
            )
        )
    if session.paused or (session.replay is not None and session.replay.paused):
        brand.append((" paused ", "ink bold on_warning"))
    alerts, problems = session.open_alerts, sum(problem.count for problem in view.problems)
    worst = "critical" if any(alert.severity == "critical" for alert in alerts) else "warning"
    right = joined(
        [
            [(f"[!{problems}]", "warning")] * bool(problems),
            [(f"▲{len(alerts)}", f"{worst} bold")] * bool(alerts),
        ],
        " ",
    )
    parts = (
        totals_parts(view, session.totals, session.scene.burns.total_burn(view.trees))
        if view.trees
        else []
    )
    room, gap = width - width_of(brand) - width_of(right) - 2, "   " if width >= 100 else "  "
    for least_needed in (2, 1):
        if len(parts) > 2 and width_of(joined(parts, gap)) > room:
            del parts[least_needed]
    figures = spread([(" ", ""), *joined(parts, gap)], [*right, (" ", "")], width - width_of(brand))
    links = [
        [
            (
                "● " if status == "connected" else "○ ",
                "good" if status == "connected" else "warning",
            ),
            (host, ""),
            (f" {status}", "dim"),
        ]
        for host, status in view.links
    ]
    return [
        brand + restyle(figures, "on_surface"),
        *[[(" ", ""), *joined(links, "   ")]] * bool(links),
    ]


def footer(session: Session, hints: Hints, width: int, *, show_alert: bool) -> Line:
    help_hint = [*_hint(session, "help", "help"), (" ", "")]
    if session.toast is not None:
        fired = session.toast[0]
        current = next(
            (alert for alert in session.view.alerts if alert.key == fired[0].key), fired[0]
        )
        more = f" +{len(fired) - 1} more " * (len(fired) > 1)
        toast = spread(
            [(f" {cells.alert_glyph(current)[0][0]} {current.message}", "")], [(more, "")], width
        )
        return restyle(toast, f"ink bold on_{cells.severity_style(current)}")
    if session.view.loading is not None:
        left = [
            (" reading history ", "dim"),
            *chart.bar(session.view.loading, 20, "accent"),
            (f" {format_percent(session.view.loading)}", "dim"),
        ]
    elif show_alert and session.open_alerts:
        alert = session.open_alerts[0]
        left = [(" ", ""), *cells.alert_glyph(alert), (f" {alert.message}", "")]
    else:
        shown = [
            _hint(session, action, word) for action, word in hints if session.keymap.key(action)
        ]
        if problems := sum(problem.count for problem in session.view.problems):
            shown.insert(
                0,
                [
                    (session.keymap.key("problems"), "accent bold"),
                    (f" {counted(problems, 'problem')}", "warning"),
                ],
            )
        while width_of(joined(shown)) > width - width_of(help_hint) - 3:
            shown.pop()
        left = [(" ", ""), *joined(shown)]
    return restyle(spread(left, [(" ", ""), *help_hint], width), "on_surface")


def _hint(session: Session, action: str, word: str) -> Line:
    return [(session.keymap.key(action), "accent bold"), (f" {word}", "dim")]


def box(
    title: Line, content: Sequence[Line], width: int, height: int, note: Line | None = None
) -> list[Line]:
    """The content has `width - 4` cells and `height - 2` lines."""
    tail = [(" ", ""), *note, (" ", "")] if note else []
    head = [(" ", ""), *crop(title, 0, max(0, width - 8 - width_of(tail))), (" ", "")]
    rule = "─" * max(0, width - 4 - width_of(head) - width_of(tail))
    body = [*content[: height - 2], *[[]] * (height - 2 - len(content))]
    return [
        fit([("╭─", "faint"), *head, (rule, "faint"), *tail, ("─╮", "faint")], width),
        *([("│ ", "faint"), *fit(line, width - 4), (" │", "faint")] for line in body),
        [("╰" + "─" * (width - 2) + "╯", "faint")],
    ]


def side_by_side(*boxes: list[Line]) -> list[Line]:
    return [[span for line in lines for span in line] for lines in zip(*boxes, strict=True)]


def overlay(base: list[Line], top: list[Line], x: int, y: int, width: int) -> list[Line]:
    """`top` over a faded `base`."""
    lines = [[(text, "faint") for text, _ in fit(line, width)] for line in base]
    for row, line in enumerate(top[: len(lines) - y], y):
        lines[row] = [*crop(lines[row], 0, x), *line, *crop(lines[row], x + width_of(line), width)]
    return lines
