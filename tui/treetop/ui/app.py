"""The Textual application: the keys that work on every screen, and lead between them."""

from collections.abc import Callable
from typing import Any

from textual import events
from textual.binding import Binding
from textual.command import Provider
from textual.geometry import clamp
from textual.screen import Screen

from treetop.api import AgentView
from treetop.ui.collector import CollectorDelay
from treetop.ui.keys import (
    ACTIONS,
    NO_KEY,
    bind,
    build_keymap,
    key_name,
    known_overrides,
)
from treetop.ui.live_app import LiveApp
from treetop.ui.plugin_actions import ActionRunner
from treetop.ui.plugin_entries import FailureReporter, collect_entries
from treetop.ui.plugin_screens import ScreenHost
from treetop.ui.screens.base import LiveScreen
from treetop.ui.screens.tree import TreeScreen
from treetop.ui.state import UiState

_SLOWEST_REPLAY = 1 / 16
_FASTEST_REPLAY = 1024.0
_FOCUS_KEYS = {"focus_next": "tab", "focus_previous": "shift+tab"}


def _load_commands() -> type[Provider]:
    from treetop.ui.palette import Commands

    return Commands


def _hint_action(name: str) -> str:
    """The footer shows one hint for each action, so these names must differ."""
    return f"plugin_{name}"


class TreetopApp(LiveApp):
    """Shows a `UiState`. The tree is always open, and at most one other screen lies over it."""

    # This replaces Textual's own commands, whose themes and key panel are not treetop's.
    COMMANDS = {_load_commands}  # noqa: RUF012
    BINDINGS = (
        Binding("ctrl+c", "quit", show=False, priority=True),
        Binding("ctrl+z", "suspend_process", show=False, priority=True),
        *map(bind, ("back", "alerts", "timeline", "report", "what_if", "compare", "problems")),
        *map(bind, ("pause", "more", "less", "next_alert", "acknowledge", "acknowledge_all")),
        *map(bind, ("explain", "mute", "theme", "quit")),
        bind("palette", "command_palette", hint="search"),
        bind("help", hint="help"),
    )  # type: ignore[assignment]

    def __init__(
        self,
        state: UiState,
        *,
        ascii_only: bool = False,
        theme: str | None = None,
        on_shown: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_shown` is called after the first frame, which then waits for nothing."""
        super().__init__(state, ascii_only=ascii_only, theme=theme, on_shown=on_shown)
        runtime = state.runtime
        self.plugin_entries = collect_entries(runtime)
        failures = FailureReporter(self, runtime, self.plugin_entries)
        self.action_runner = ActionRunner(self, failures)
        self.screen_host = ScreenHost(self, failures)

        plugin_keys = self.plugin_entries.key_actions()
        self.key_actions = ACTIONS | plugin_keys
        overrides = known_overrides(runtime, self.key_actions)
        self.keymap = build_keymap(overrides, plugin_keys, runtime.report)
        self._actions_by_key = {
            key_name(key): name for name, keys in self.keymap.items() for key in keys.split(",")
        }
        self.tree_screen = TreeScreen()
        self._collector_delay = CollectorDelay(self)

    @property
    def selected(self) -> AgentView | None:
        """The agent that keys act on."""
        if self.screen_host.context is not None:
            return self.screen_host.context.selected
        for screen in reversed(self.screen_stack):
            if isinstance(screen, LiveScreen):
                return screen.selected
        return None

    def get_default_screen(self) -> TreeScreen:
        return self.tree_screen

    def on_mount(self) -> None:
        # Textual applies the keymap on every key press, so it gets only what differs.
        self.set_keymap(
            {name: self.keymap[name] for name in ACTIONS if self.keymap[name] != ACTIONS[name].keys}
        )

    def on_unmount(self) -> None:
        self._collector_delay.end()

    def on_key(self, event: events.Key) -> None:
        # `App.bind` would lose a key that the keymap takes from a built-in action.
        name = self._actions_by_key.get(event.key)
        if name is None or name in ACTIONS or self.screen.is_modal:
            return
        active = self.screen.active_bindings.get(event.key)
        if active is None or active.binding.action == _hint_action(name):
            # Otherwise the same key would go on to answer the question that it has just opened.
            event.prevent_default()
            self._start_plugin_entry(name)

    def hints_for(self, agent: AgentView | None) -> tuple[Binding, ...]:
        """Return hints for the actions on a session, if the agent belongs to an open one.

        They are only for the footer to show. `on_key` starts the actions.
        """
        if agent is None or not agent.alive:
            return ()
        hints = []
        for name, action in self.plugin_entries.actions.items():
            key, *_ = self.keymap.get(name, NO_KEY).split(",")
            if action.for_sessions and key != NO_KEY:
                hints.append(Binding(key_name(key), _hint_action(name), name))
        return tuple(hints)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Textual's screens move the focus with Tab, which must give way to the user's `[keys]`."""
        is_key_taken = _FOCUS_KEYS.get(action) in self._actions_by_key
        return not is_key_taken or self.screen.is_modal

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown):
            self._collector_delay.note_key()
        # The actions of a plugin's screen run here, where an exception would end the message loop.
        try:
            await super().on_event(event)
        except Exception as error:
            if not self.screen_host.absorb(error):
                raise

    def absorb_error(self, error: Exception) -> bool:
        """An exception on a plugin's screen closes only that screen."""
        return self.screen_host.absorb(error)

    def open(self, screen: Screen[Any]) -> None:
        """Show a screen in place of any other that lies over the tree."""
        self.close_screens()
        self.push_screen(screen)

    def reveal(self, agent_id: str) -> None:
        """Go back to the tree, with this agent under the cursor."""
        self.close_screens()
        self.tree_screen.reveal(agent_id)

    def close_screens(self) -> None:
        """Go back to the tree."""
        while len(self.screen_stack) > 1:
            self.pop_screen()

    def _toggle(self, screen: LiveScreen) -> None:
        """The key that opens a screen also closes it."""
        if type(self.screen) is type(screen):
            self.close_screens()
        else:
            self.open(screen)

    def _selected_root(self) -> AgentView | None:
        return self.state.lineage(self.selected.id)[-1] if self.selected else None

    async def action_back(self) -> None:
        self.close_screens()

    def _start_plugin_entry(self, name: str) -> None:
        entries = self.plugin_entries
        if name in entries.actions:
            self.action_runner.start(entries.actions[name], self.selected)
        else:
            self.screen_host.toggle(entries.screens[name])

    def action_open_agent(self) -> None:
        from treetop.ui.screens.agent import AgentScreen

        if self.selected is not None:
            self.open(AgentScreen(self.selected.id))

    def action_alerts(self) -> None:
        from treetop.ui.screens.alerts import AlertsScreen

        self._toggle(AlertsScreen())

    def action_timeline(self) -> None:
        from treetop.ui.screens.timeline import TimelineScreen

        if root := self._selected_root():
            self._toggle(TimelineScreen(root.id))

    def action_report(self) -> None:
        from treetop.ui.screens.report import ReportScreen

        self._toggle(ReportScreen())

    def action_explain(self) -> None:
        from treetop.ui.screens.explain import ExplainScreen

        if root := self._selected_root():
            self._toggle(ExplainScreen(root.id))

    def action_what_if(self) -> None:
        from treetop.ui.screens.report import ReportScreen

        self.open(ReportScreen(what_if=True))

    def action_compare(self) -> None:
        from treetop.ui.screens.compare import CompareScreen

        if root := self._selected_root():
            self._toggle(CompareScreen(root.id))

    def action_problems(self) -> None:
        from treetop.ui.screens.sources import SourcesScreen

        self._toggle(SourcesScreen())

    def action_help(self) -> None:
        from treetop.ui.screens.help import HelpScreen

        self._toggle(HelpScreen())

    def action_command_palette(self) -> None:
        from treetop.ui.palette import Palette

        if not isinstance(self.screen, Palette):
            self.push_screen(Palette())

    def action_theme(self) -> None:
        self.theme_set.pick()

    def action_pause(self) -> None:
        replay = self.state.replay
        if replay is None:
            self.state.paused = not self.state.paused
            self.request_frame()
        else:
            replay.set_playback(paused=not replay.paused)
        self.redraw()

    def action_more(self) -> None:
        self._change_replay_speed(2)

    def action_less(self) -> None:
        self._change_replay_speed(0.5)

    def _change_replay_speed(self, factor: float) -> None:
        replay = self.state.replay
        if replay is not None:
            replay.set_playback(
                speed=clamp(replay.speed * factor, _SLOWEST_REPLAY, _FASTEST_REPLAY)
            )
            self.redraw()

    def action_next_alert(self) -> None:
        from treetop.ui.screens.agent import AgentScreen

        following = self.state.visit_next(self.selected)
        if following is None:
            return
        was_on_agent = isinstance(self.screen, AgentScreen)
        self.reveal(following)
        if was_on_agent:
            self.open(AgentScreen(following))

    def action_acknowledge(self) -> None:
        self.state.acknowledge(self.state.alerts_to_act_on(self.selected))
        self.redraw()

    def action_acknowledge_all(self) -> None:
        self.state.acknowledge(self.state.view.alerts)
        self.redraw()

    def action_mute(self) -> None:
        for alert in self.state.alerts_to_act_on(self.selected)[:1]:
            self.state.toggle_mute(alert.kind)
        self.redraw()
