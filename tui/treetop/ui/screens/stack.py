"""The screens that are open, and the actions that lead from one to another."""

from collections.abc import Callable

from treetop.reports.lines import Line, fit, restyle, width_of
from treetop.ui import frame
from treetop.ui.screens.agent import AgentScreen
from treetop.ui.screens.alerts import AlertsScreen
from treetop.ui.screens.base import Screen
from treetop.ui.screens.help import HelpScreen
from treetop.ui.screens.report import CompareScreen, ReportScreen
from treetop.ui.screens.sources import SourcesScreen
from treetop.ui.screens.timeline import TimelineScreen
from treetop.ui.screens.tree import TreeScreen
from treetop.ui.session import Session

_LEAST_WIDTH, _LEAST_HEIGHT = 40, 10
_EMPTY_HINTS = (("problems", "sources"), ("theme", "theme"), ("quit", "quit"))
_PLAIN_SCREENS: dict[str, type[Screen]] = {
    "alerts": AlertsScreen,
    "report": ReportScreen,
    "problems": SourcesScreen,
    "help": HelpScreen,
}


class Stack:
    def __init__(self, session: Session, app_actions: dict[str, Callable[[], None]]) -> None:
        self.session, self._app_actions = session, app_actions
        self._tree = TreeScreen(self)
        self._screens: list[Screen] = [self._tree]
        self._origin = 0, 0

    def open(self, screen: Screen) -> None:
        if not screen.is_popup:
            del self._screens[1:]
        self._screens.append(screen)

    def close(self) -> None:
        del self._screens[max(1, len(self._screens) - 1) :]

    def reveal(self, agent_id: str) -> None:
        del self._screens[1:]
        self._tree.reveal(agent_id)

    def press(self, key: str, character: str | None) -> None:
        if not self._screens[-1].type(key, character) and (
            action := self.session.keymap.action(key, character)
        ):
            self.run(action)

    def click(self, x: int, y: int, *, double: bool) -> None:
        top = self._screens[-1]
        top.click(x - self._origin[0], y - self._origin[1], double=double or top.is_popup)

    def run(self, action: str) -> None:
        top, session = self._screens[-1], self.session
        if top.act(action):
            return
        if action in self._app_actions:
            self._app_actions[action]()
        elif action == "back" or type(top) is _PLAIN_SCREENS.get(action):
            self.close()
        elif action in _PLAIN_SCREENS:
            self.open(_PLAIN_SCREENS[action](self))
        elif action == "what_if":
            self.open(ReportScreen(self))
            self.run(action)
        elif action in ("pause", "more", "less"):
            self._steer(action)
        elif action == "acknowledge_all":
            session.acknowledge(session.view.alerts)
        else:
            self._run_on_selection(action, top)

    def draw(self, width: int, height: int) -> list[Line]:
        if width < _LEAST_WIDTH or height < _LEAST_HEIGHT:
            return [
                fit([("treetop needs more room" * (y == 0), "dim")], width) for y in range(height)
            ]
        header, top = frame.header(self.session, width), self._screens[-1]
        room = height - len(header) - 1
        body = next(screen for screen in reversed(self._screens) if not screen.is_popup).draw(
            width, room
        )
        body, self._origin = [*body, *[[]] * room][:room], (0, len(header))
        if top.is_popup:
            popup = top.draw(width - 2, room)
            x, y = (width - width_of(popup[0])) // 2, (room - len(popup)) // 2
            body, self._origin = frame.overlay(body, popup, x, y, width), (x, y + len(header))
        if (prompt := top.prompt()) is not None and self.session.toast is None:
            footer = restyle(fit(prompt, width), "on_surface")
        else:
            is_empty = top is self._tree and not self.session.view.trees
            footer = frame.footer(
                self.session,
                _EMPTY_HINTS if is_empty else top.hints,
                width,
                show_alert=top is self._tree and not self._tree.shows_alerts,
            )
        return [fit(line, width) for line in (*header, *body, footer)]

    def _steer(self, action: str) -> None:
        if (replay := self.session.replay) is None:
            self.session.paused ^= action == "pause"
        elif action == "pause":
            replay.set_playback(paused=not replay.paused)
        else:
            replay.set_playback(
                speed=min(1024, max(1 / 16, replay.speed * (2 if action == "more" else 0.5)))
            )

    def _run_on_selection(self, action: str, top: Screen) -> None:
        session, agent = self.session, self._tree.selected
        if agent is None:
            return
        if action == "next_alert" and (
            alerting := list(dict.fromkeys(alert.agent for alert in session.open_alerts))
        ):
            following = alerting[
                (alerting.index(agent.id) + 1) % len(alerting) if agent.id in alerting else 0
            ]
            self.reveal(following)
            if isinstance(top, AgentScreen):
                self.open(AgentScreen(self, following))
        elif action == "open" and top is self._tree:
            self.open(AgentScreen(self, agent.id))
        elif action in ("timeline", "compare"):
            screen = TimelineScreen if action == "timeline" else CompareScreen
            if isinstance(top, screen):
                self.close()
            else:
                self.open(screen(self, session.lineage(agent.id)[-1].id))
        elif action in ("acknowledge", "mute"):
            # The selected agent's alerts, or else the one in the footer.
            alerts = [
                alert for alert in session.open_alerts if alert.agent == agent.id
            ] or session.open_alerts[:1]
            if action == "acknowledge":
                session.acknowledge(alerts)
            elif alerts:
                session.toggle_mute(alerts[0].kind)
