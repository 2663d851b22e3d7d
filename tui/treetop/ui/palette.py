"""What the command palette finds: actions, sort orders, themes and agents."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from textual.binding import Binding
from textual.command import CommandPalette, DiscoveryHit, Hit, Hits, Provider
from textual.content import Content
from textual.dom import DOMNode
from textual.screen import Screen

from treetop.api import AgentView, printable
from treetop.ui.app import TreetopApp
from treetop.ui.internals.painting import DialogScreen
from treetop.ui.keys import ACTIONS, shown_keys
from treetop.ui.widgets.base import app_of

# The palette lays out every hit, so thousands would take seconds. More letters narrow them down.
_MAX_AGENTS = 30
_KIND_WIDTH = 8


class Palette(CommandPalette, DialogScreen[None]):
    """Textual's command palette, painted as treetop's own screens are."""

    def __init__(self) -> None:
        super().__init__(id="--command-palette")
        # Textual adds this class with the first results, and then restyles every widget for it.
        self.add_class("-ready", update=False)


class _Command(NamedTuple):
    """A line of the palette. The kind, the title and the note are all searched."""

    kind: str
    title: str
    note: str
    run: Callable[[], Any]

    @property
    def text(self) -> str:
        return f"{self.kind} {self.title} {self.note}".casefold()

    def display(self) -> Content:
        """Return the line as Content, so that a label from a log is not read as markup."""
        return Content.assemble(
            (self.kind.ljust(_KIND_WIDTH), "dim"),
            printable(self.title),
            (f"  {printable(self.note)}", "dim"),
        )


class Commands(Provider):
    """Finds the lines that contain every word of the query. Textual makes one for each opening.

    Textual's fuzzy matcher is not used, because it is too slow for thousands of agents.
    """

    async def startup(self) -> None:
        app = app_of(self.screen)
        self._commands = [*_actions(app, self.screen), *_sort_orders(app), *_themes(app)]

    async def discover(self) -> Hits:
        # Hits are listed in the order in which they are given.
        for command in self._commands:
            if command.kind == "action":
                yield DiscoveryHit(command.display(), command.run, text=command.title)

    async def search(self, query: str) -> Hits:
        words = query.casefold().split()
        found = [each for each in self._commands if all(word in each.text for word in words)]
        found += _matching_agents(app_of(self.screen), words)
        for command in found:
            score = _score(command.title, " ".join(words))
            yield Hit(score, command.display(), command.run, text=command.title)


def _score(title: str, query: str) -> float:
    """Rank a title that is the query over one that starts with it, and that over the rest."""
    title = title.casefold()
    if title == query:
        return 1.0
    if title.startswith(query):
        return 0.75
    return 0.5 if query in title else 0.25


def _actions(app: TreetopApp, screen: Screen[Any]) -> Iterator[_Command]:
    """Yield the plugins' actions and screens, then what works here, then what needs the tree."""
    yield from _plugin_entries(app)
    here = _bindings(screen)
    for name, (node, binding) in here.items():
        yield _binding_command(app, name, binding, partial(app.run_action, binding.action, node))
    for name, (node, binding) in _bindings(app.tree_screen).items():
        if name not in here:
            yield _binding_command(app, name, binding, partial(_run_on_tree, app, binding, node))


def _plugin_entries(app: TreetopApp) -> Iterator[_Command]:
    entries = app.plugin_entries
    # An action is for the agent that is selected now, even if the rows move during the search.
    agent = app.selected
    for name, action in entries.actions.items():
        if app.action_runner.is_offered(action, agent):
            run = partial(app.action_runner.start, action, agent)
            yield _Command("action", action.description, _note(name, app.keymap[name]), run)
    for name, entry in entries.screens.items():
        toggle = partial(app.screen_host.toggle, entry)
        yield _Command("action", entry.description, _note(name, app.keymap[name]), toggle)


def _bindings(screen: Screen[Any]) -> dict[str, tuple[DOMNode, Binding]]:
    """Return treetop's bindings that work on a screen, by id, whether or not they have a key."""
    found: dict[str, tuple[DOMNode, Binding]] = {}
    for node in (screen.focused or screen).ancestors_with_self:
        for cls in type(node).__mro__:
            if cls.__module__.startswith("textual."):
                continue
            for binding in Binding.make_bindings(vars(cls).get("BINDINGS", ())):
                if binding.description and binding.id != "palette":
                    found.setdefault(binding.id or binding.action, (node, binding))
    return found


def _binding_command(
    app: TreetopApp, name: str, binding: Binding, run: Callable[[], Any]
) -> _Command:
    if name in ACTIONS:
        return _Command("action", ACTIONS[name].description, _note(name, app.keymap[name]), run)
    return _Command("action", binding.description, app.get_key_display(binding), run)


def _note(name: str, keys: str) -> str:
    """Return an action's keys, and the name by which `[keys]` knows it."""
    return " ".join([*shown_keys(keys), f"({name})"])


async def _run_on_tree(app: TreetopApp, binding: Binding, node: DOMNode) -> None:
    app.close_screens()
    await app.run_action(binding.action, node)


def _sort_orders(app: TreetopApp) -> Iterator[_Command]:
    def sort_by(key: str | None) -> None:
        app.close_screens()
        app.tree_screen.sort_by(key)

    yield _Command("sort by", "start", "the order in which they began", partial(sort_by, None))
    for key, column in app.state.columns.items():
        yield _Command("sort by", key, column.description, partial(sort_by, key))


def _themes(app: TreetopApp) -> Iterator[_Command]:
    for name, description in app.theme_set.descriptions().items():
        yield _Command("theme", name, description, partial(app.theme_set.keep, name))


def _matching_agents(app: TreetopApp, words: list[str]) -> list[_Command]:
    """Return the best matches. One whose label is the query is never crowded out by the others."""
    matches = [
        (agent, f"agent {agent.label} {agent.id}".casefold()) for agent in app.state.view.walk()
    ]
    for word in words:
        matches = [(agent, text) for agent, text in matches if word in text]
    query = " ".join(words)
    agents = [agent for agent, _ in matches]
    agents.sort(key=lambda agent: _score(agent.label, query), reverse=True)
    return [_agent_command(app, agent) for agent in agents[:_MAX_AGENTS]]


def _agent_command(app: TreetopApp, agent: AgentView) -> _Command:
    def reveal() -> None:
        if app.state.agent(agent.id) is not None:
            app.reveal(agent.id)

    return _Command("agent", agent.label, f"{agent.state}  {agent.id}", reveal)
