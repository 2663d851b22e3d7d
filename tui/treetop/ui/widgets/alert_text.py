"""Lays the messages of alerts out in the few lines that the main screen has for them."""

from collections.abc import Sequence

from treetop.api import AgentView, Alert, printable
from treetop.reports import cells
from treetop.reports.lines import Line, fit, local_time, width_of, wrapped


def selected_first(alerts: Sequence[Alert], agent: AgentView | None) -> list[Alert]:
    """Move an agent's alerts to the front. The first one is then the one that keys act on."""
    return sorted(alerts, key=lambda alert: agent is None or alert.agent != agent.id)


def alert_text(alert: Alert) -> str:
    """Follow an alert's message with its tool's command or file, which is for the screen only."""
    return f"{alert.message} ▸ {printable(alert.detail)}" if alert.detail else alert.message


def alert_lines(alert: Alert, width: int, max_lines: int, *, with_time: bool = False) -> list[Line]:
    """Wrap an alert's message beside its glyph. If lines are left out, an ellipsis says so."""
    lead = [*cells.alert_glyph(alert), (" ", "")]
    if with_time and alert.at:
        lead.append((f"{local_time(alert.at)} ", "dim"))
    indent = [(" " * width_of(lead), "")]
    room = width - width_of(lead)
    text = wrapped(alert_text(alert), room) or [[]]
    if len(text) > max_lines:
        last = [*text[max_lines - 1], (" ", ""), *text[max_lines]]
        text = [*text[: max_lines - 1], fit(last, room)]
    return [lead + text[0], *(indent + line for line in text[1:])]


def stacked_alerts(
    alerts: Sequence[Alert], width: int, height: int, *, with_time: bool = False
) -> list[Line]:
    """Return the lines of as many alerts as fit. Only the last of them may be cut short."""
    lines: list[Line] = []
    for alert in alerts:
        if len(lines) >= height:
            break
        lines += alert_lines(alert, width, height - len(lines), with_time=with_time)
    return lines
