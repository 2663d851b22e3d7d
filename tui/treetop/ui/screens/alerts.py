"""The alert list."""

from collections import Counter

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from treetop.api import AgentView, Alert, format_count
from treetop.reports import cells
from treetop.reports.lines import Line, fit, joined, local_time, spread, wrapped
from treetop.ui.keys import bind
from treetop.ui.screens.base import LiveScreen
from treetop.ui.widgets.alert_text import alert_text
from treetop.ui.widgets.base import app_of
from treetop.ui.widgets.line_list import LineList
from treetop.ui.widgets.pane import Pane

_KIND_WIDTH = 15


class AlertsScreen(LiveScreen):
    """Lists the alerts, the latest first, and shows the whole of the selected one.

    It owns the selection, which stays on its alert as others come and go.
    """

    AUTO_FOCUS = "LineList"
    SCOPED_CSS = False
    DEFAULT_CSS = """
    AlertsScreen #alerts { border-title-color: $foreground; border-title-style: bold; }
    AlertsScreen #alert-titles { padding: 0 1; }
    AlertsScreen #kinds { width: 30; min-height: 100%; }
    AlertsScreen.-narrow #kinds { display: none; }
    """
    BINDINGS = (
        bind("back", "app.back", hint="back"),
        bind("open", hint="go to agent"),
        bind("acknowledge", hint="acknowledge"),
        bind("acknowledge_all", "app.acknowledge_all", hint="all"),
        bind("mute", hint="mute kind"),
    )  # type: ignore[assignment]

    def __init__(self) -> None:
        super().__init__()
        self._source: tuple[Alert, ...] = ()
        self._alerts: list[Alert] = []
        self._kind_counts: Counter[str] = Counter()
        self._cursor = 0

    @property
    def selected(self) -> AgentView | None:
        return self.state.agent(self._alert.agent) if self._alert else None

    @property
    def _alert(self) -> Alert | None:
        return self._alerts[self._cursor] if self._cursor < len(self._alerts) else None

    def compose_body(self) -> ComposeResult:
        with Horizontal():
            with Vertical(id="alerts", classes="boxed") as box:
                box.border_title = "alerts"
                yield Pane(id="alert-titles")
                yield LineList()
            yield Pane(id="kinds", classes="boxed")
        yield Pane(id="message", classes="boxed")

    def show_state(self) -> None:
        if self.state.view.alerts is not self._source:
            self._take(self.state.view.alerts)
        titles = self.query_one("#alert-titles", Pane)
        titles.show(self._title_lines(titles.size.width))
        self.query_one(LineList).show(len(self._alerts), self._line, self._cursor)
        self._show_kinds()
        self._show_message()

    def _take(self, alerts: tuple[Alert, ...]) -> None:
        selected_key = self._alert.key if self._alert else None
        self._source = alerts
        self._alerts = list(reversed(alerts))
        self._kind_counts = Counter(alert.kind for alert in alerts)
        keys = [alert.key for alert in self._alerts]
        if selected_key in keys:
            self._cursor = keys.index(selected_key)
        else:
            self._cursor = max(0, min(self._cursor, len(keys) - 1))

    def _title_lines(self, width: int) -> list[Line]:
        if self._alerts:
            return [[(f"  {'TIME':<9}{'KIND':<{_KIND_WIDTH}}WHAT HAPPENED", "dim bold")]]
        if self.state.view.loading is not None:
            return [[("No alerts so far. The history is still being read.", "dim")]]
        lines: list[Line] = [[("✓ ", "good"), ("No alerts.", "")]]
        switched_off = self.state.runtime.config.alerts.mute
        if switched_off:
            text = f"Not checked, since the config file mutes them: {', '.join(switched_off)}."
            lines += wrapped(text, width, "warning")
        return lines

    def _line(self, index: int) -> Line:
        alert = self._alerts[index]
        time = (f" {local_time(alert.at or 0)} ", "dim")
        if self.state.is_open(alert):
            kind = fit([(alert.kind, cells.severity_style(alert))], _KIND_WIDTH)
            return [*cells.alert_glyph(alert), time, *kind, (alert_text(alert), "")]
        glyph = "○" if alert.kind in self.state.muted else "✓"
        kind = fit([(alert.kind, "dim")], _KIND_WIDTH)
        return [(glyph, "dim"), time, *kind, (alert_text(alert), "dim")]

    def _show_kinds(self) -> None:
        pane = self.query_one("#kinds", Pane)
        kinds = dict.fromkeys(rule.kind for rule in self.state.runtime.rules)
        pane.set_titles([("kinds", "bold")])
        pane.show([self._kind_line(kind, pane.size.width) for kind in kinds])

    def _kind_line(self, kind: str, width: int) -> Line:
        if kind in self.state.runtime.config.alerts.mute:
            return spread([(kind, "dim")], [("not checked", "dim")], width)
        count = self._kind_counts[kind]
        remark = "muted  " if kind in self.state.muted else ""
        name = [(kind, "" if count else "dim")]
        return spread(name, [(remark, "dim"), *cells.count(count)], width)

    def _show_message(self) -> None:
        pane = self.query_one("#message", Pane)
        alert = self._alert
        pane.display = alert is not None
        if alert is None:
            return
        facts = [alert.severity, alert.basis, self._standing(alert)]
        title = [(alert.kind, f"{cells.severity_style(alert)} bold")]
        pane.set_titles(title, [(" · ".join(facts), "dim")])
        pane.show([*wrapped(alert_text(alert), pane.size.width), self._agent_line(alert)])

    def _standing(self, alert: Alert) -> str:
        if alert.kind in self.state.muted:
            return "muted"
        return "open" if self.state.is_open(alert) else "acknowledged"

    def _agent_line(self, alert: Alert) -> Line:
        """Say where the alert's agent is in its tree, and what it has spent."""
        if not alert.agent:
            return []  # It is about an account, as a quota is.
        lineage = self.state.lineage(alert.agent)
        if not lineage:
            return [("Its agent has left the view.", "dim")]
        own = lineage[0].own
        path = joined(([(agent.label, "dim")] for agent in reversed(lineage)), " ▸ ")
        calls = [] if own.calls is None else [(format_count(own.calls, "call"), "dim")]
        return joined([path, calls, cells.dollars(own)], "   ")

    def on_line_list_highlighted(self, event: LineList.Highlighted) -> None:
        self._cursor = event.index
        self._show_message()

    def on_line_list_clicked(self, event: LineList.Clicked) -> None:
        if event.is_double:
            self.action_open()

    def action_open(self) -> None:
        if self.selected is not None:
            app_of(self).reveal(self.selected.id)

    def action_acknowledge(self) -> None:
        if self._alert is not None:
            self.state.acknowledge([self._alert])
            self.redraw()

    def action_mute(self) -> None:
        if self._alert is not None:
            self.state.toggle_mute(self._alert.kind)
            self.redraw()
