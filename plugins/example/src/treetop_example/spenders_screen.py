"""An ordinary Textual screen, which follows the live view."""

import heapq

from textual.app import ComposeResult
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Footer, Label, OptionList
from textual.widgets.option_list import Option

from treetop.api import AgentView, ScreenContext, format_usd, printable


class SpendersScreen(Screen[None]):
    """Lists the ten agents that have cost most. Enter goes to one of them in the tree."""

    DEFAULT_CSS = "SpendersScreen Label { color: $tt-accent; padding: 0 1; }"

    def __init__(self, live: ScreenContext) -> None:
        super().__init__()
        self._live = live

    def compose(self) -> ComposeResult:
        yield Label("The costliest agents")
        yield OptionList()
        yield Footer(show_command_palette=False)

    def on_mount(self) -> None:
        self._fill_list()
        self.set_interval(2, self._fill_list)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_id is not None:
            self._live.reveal(event.option_id)

    def _fill_list(self) -> None:
        agents = heapq.nlargest(10, self._live.view.walk(), key=lambda each: each.own.cost_usd or 0)
        options = self.query_one(OptionList)
        highlighted = options.highlighted
        options.set_options(map(_option, agents))
        options.highlighted = highlighted or 0


def _option(agent: AgentView) -> Option:
    cost = agent.own.mark("cost_usd") + format_usd(agent.own.cost_usd)
    # Textual would read a plain string as markup, and a label can contain anything.
    return Option(Content(f"{cost:>9}  {printable(agent.label)}"), id=agent.id)
