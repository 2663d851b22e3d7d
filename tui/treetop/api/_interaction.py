"""The actions and screens that plugins can add to the terminal application."""

import re
from collections.abc import Callable
from typing import Any, Protocol

from msgspec import Struct

from treetop.api._view import AgentView, View

_NAME = re.compile(r"[A-Za-z0-9_-]+")


class Action(Struct, frozen=True, kw_only=True):
    """Something that the user can do to the selected agent, by a key or from the command palette.

    Test it with `treetop.testing.run_action`. If one of its functions raises `UserError`, the user
    is shown the message. Any other exception is also listed under problems, with the plugin's name.

    Attributes:
        name: The name by which `[keys]` in the config file gives it other keys. It consists of
            letters, digits, `_` and `-`, and must differ from that of every other action or screen.
        description: A few words for the palette and the help, such as `copy the agent's id`.
        run: A function that takes the agent and does the work. It returns a sentence to show to
            the user, or None. It runs in a thread of its own and may block, but treetop does not
            wait for it on exit. It never runs twice at once for the same agent.
        keys: Its default keys as Textual names them, separated by commas, such as `y,ctrl+y`. A key
            that is already in use is left where it is, and the clash is listed under problems.
        applies: A function that takes an agent and returns whether the action makes sense for it.
            It is asked before the action is offered, and again just before `run`, with the latest
            view of the agent. Any thread may call it, and it must not block. None means always.
        confirm: A function that takes the agent and returns a question, which the user must answer
            with yes before `run` is called. `run` then gets the agent that the question was about,
            wherever the cursor is by then. It must not block, and may raise `UserError` to say why
            the action cannot work. None means that nothing is asked.
        for_sessions: Whether the footer offers it by its name while an open session is selected.
    """

    name: str
    description: str
    run: Callable[[AgentView], str | None]
    keys: str = ""
    applies: Callable[[AgentView], bool] | None = None
    confirm: Callable[[AgentView], str] | None = None
    for_sessions: bool = False

    def __post_init__(self) -> None:
        _check_entry(self.name, self.description, self.keys)


class ScreenContext(Protocol):
    """What treetop offers to a plugin's screen while that is open.

    Use it from the screen's own thread. A view that it returns may be passed to any thread.
    To stay up to date, a screen reads it again from a timer, such as Textual's `set_interval`.
    """

    @property
    def view(self) -> View:
        """The view that is on show, which stands still while the user has paused.

        As long as no agent changes, `view.trees` stays the same object.
        """

    @property
    def now(self) -> float:
        """The time that is on show, in epoch seconds. In a replay, it is the replay's time."""

    @property
    def selected(self) -> AgentView | None:
        """The latest view of the agent that was selected when the screen opened.

        It is None if no agent was selected, or if that agent has left the view.
        """

    def reveal(self, agent_id: str) -> None:
        """Close the screen, and put the tree's cursor on this agent if it is still in the view."""


class PluginScreen(Struct, frozen=True, kw_only=True):
    """A Textual screen that the user can open, by a key or from the command palette.

    treetop's own keys keep working on it unless it binds them or is modal, so Escape closes it.
    If its code raises or its CSS is invalid, it is closed and listed under problems, with the
    plugin's name.

    Attributes:
        name: The name by which `[keys]` gives it other keys. The rules are those of `Action.name`.
        description: A few words for the palette and the help, such as `prices and caps in use`.
        create: A function that takes a `ScreenContext` and returns a new `textual.screen.Screen`.
            It is called each time that the screen opens. Import the screen's module inside it,
            since importing Textual at the top of a plugin would slow down every command. It may
            raise `UserError` to tell the user why there is nothing to show.
        keys: Its default keys, as for `Action.keys`. They also close it again.
    """

    name: str
    description: str
    create: Callable[[ScreenContext], Any]
    keys: str = ""

    def __post_init__(self) -> None:
        _check_entry(self.name, self.description, self.keys)


def _check_entry(name: str, description: str, keys: str) -> None:
    """Raise while the plugin's hook is still running, so that the fault is put down to it."""
    if not all(isinstance(text, str) for text in (name, description, keys)):
        raise TypeError("`name`, `description` and `keys` must be strings")
    if not _NAME.fullmatch(name):
        raise ValueError(f"the name {name!r} must consist of letters, digits, `_` and `-`")
