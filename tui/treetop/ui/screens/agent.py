"""One agent: its figures, where its cap and price came from, and its calls one by one."""

from treetop.reports import agent_facts, call_list, cells
from treetop.reports.costs import cost_lines
from treetop.reports.lines import Line, fit, spread
from treetop.ui import panes
from treetop.ui.frame import box, side_by_side
from treetop.ui.screens.base import Navigator, Screen


class AgentScreen(Screen):
    hints = (
        ("back", "back"),
        ("own", "own share or subtree"),
        ("next_alert", "next alert"),
        ("timeline", "timeline"),
    )

    def __init__(self, navigator: Navigator, agent_id: str) -> None:
        super().__init__(navigator)
        self._id, self._subtree = agent_id, False

    def act(self, action: str) -> bool:
        self._subtree ^= action == "own"
        return action in ("own", "open") or super().act(action)

    def draw(self, width: int, height: int) -> list[Line]:
        session = self.session
        if (agent := session.agent(self._id)) is None:
            return [[], [(" This agent has left the window of time.", "dim")]]
        subtree = bool(agent.children) and (self._subtree or not agent.calls)
        figures = agent.total if subtree else agent.own
        whose = [
            (f"with its {agent.size - 1} subagents " if subtree else "its own share ", "dim")
        ] * bool(agent.children)
        total = [*whose, *cells.dollars(figures, style="cost bold")]
        facts, title = agent_facts.fact_lines(agent, figures), panes.agent_title(agent, session.now)
        if width >= 130:
            side = width * 2 // 5
            costs = cost_lines(figures, side - 4)
            tall = max(len(facts), len(costs)) + 2
            top = side_by_side(
                box(title, facts, width - side, tall),
                box([("cost", "cost bold")], costs, side, tall, total),
            )
        else:
            lines = [
                spread(title, total, width - 2),
                *cost_lines(figures, width - 2),
                *facts,
            ]
            top = [[(" ", ""), *line] for line in lines]
        alerts = [alert for alert in session.view.alerts if alert.agent == agent.id][-2:]
        top += [
            [(" ", ""), *line] for alert in alerts for line in panes.alert_lines(alert, width - 2)
        ]
        top = [*top, []][: max(1, height - 4)]
        calls = agent.calls[::-1]
        listed = self.listing(
            len(calls),
            lambda i: call_list.call_line(calls[i], agent, session.now, session.scene.settings),
            width,
            height - len(top) - 1,
            len(top) + 1,
        )
        return [*top, [(" ", ""), *fit(call_list.call_titles(), width - 1)], *listed]
