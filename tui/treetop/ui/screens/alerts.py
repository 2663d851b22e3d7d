"""The alert list."""

from treetop.api import Alert
from treetop.reports import cells
from treetop.reports.lines import Line, fit, local_time, wrapped
from treetop.ui.screens.base import Screen

_MESSAGE_LINES = 4


class AlertsScreen(Screen):
    hints = (
        ("back", "back"),
        ("open", "go to agent"),
        ("acknowledge", "acknowledge"),
        ("acknowledge_all", "all"),
        ("mute", "mute kind"),
    )
    _selected: tuple[str, str, str] | None = None

    @property
    def _alerts(self) -> list[Alert]:
        return list(reversed(self.session.view.alerts))

    def move_to(self, index: int) -> None:
        super().move_to(index)
        self._selected = next((alert.key for alert in self._alerts[self.cursor :]), None)

    def act(self, action: str) -> bool:
        alerts = self._alerts[self.cursor : self.cursor + 1]
        if action == "acknowledge":
            self.session.acknowledge(alerts)
        elif action == "mute" and alerts:
            self.session.toggle_mute(alerts[0].kind)
        elif action == "open" and alerts:
            self.navigator.reveal(alerts[0].agent)
        else:
            return super().act(action)
        return True

    def draw(self, width: int, height: int) -> list[Line]:
        if not (alerts := self._alerts):
            return [
                [],
                [
                    (" ✓ ", "good"),
                    ("No alerts. Every response has stayed clear of its cap.", "dim"),
                ],
            ]
        self.cursor = next(
            (index for index, alert in enumerate(alerts) if alert.key == self._selected),
            self.cursor,
        )
        titles = [(f"   {'TIME':<9}{'KIND':<15}WHAT HAPPENED", "dim bold")]
        listed = self.listing(
            len(alerts),
            lambda index: self._line(alerts[index]),
            width,
            height - _MESSAGE_LINES - 2,
            1,
        )
        alert = alerts[self.cursor]
        self._selected = alert.key
        about = f" {alert.severity} · {alert.basis}{self._standing(alert, ' · ')} "
        whole = [[(" ", ""), *line] for line in wrapped(alert.message, width - 2)]
        return [
            titles,
            *listed,
            [("─", "faint"), (about, "dim"), ("─" * max(0, width - 1 - len(about)), "faint")],
            *whole,
        ]

    def _standing(self, alert: Alert, lead: str) -> str:
        return (
            ""
            if self.session.is_open(alert)
            else lead + ("muted" if alert.kind in self.session.muted else "acknowledged")
        )

    def _line(self, alert: Alert) -> Line:
        is_open = self.session.is_open(alert)
        glyph = (
            cells.alert_glyph(alert)
            if is_open
            else [("○" if alert.kind in self.session.muted else "✓", "dim")]
        )
        kind = fit([(alert.kind, cells.severity_style(alert) if is_open else "dim")], 15)
        return [
            *glyph,
            (f" {local_time(alert.at or 0)} ", "dim"),
            *kind,
            (alert.message, "" if is_open else "dim"),
        ]
