"""Every action and its keys. Help, hints and the `[keys]` table of the config file go by this."""

from collections.abc import Mapping
from typing import NamedTuple

from treetop.api import UserError


class Action(NamedTuple):
    keys: str
    description: str


ACTIONS = {
    "up": Action("up,k", "move up"),
    "down": Action("down,j", "move down"),
    "left": Action("left,h", "fold, or go to the parent"),
    "right": Action("right,l", "unfold"),
    "page_up": Action("pageup,ctrl+u", "a page up"),
    "page_down": Action("pagedown,ctrl+d", "a page down"),
    "top": Action("home,g", "first row"),
    "bottom": Action("end,G", "last row"),
    "fold": Action("space", "fold or unfold"),
    "fold_all": Action("z", "fold or unfold all"),
    "open": Action("enter", "open the agent"),
    "back": Action("escape", "back; clear the filter"),
    "filter": Action("/", "filter"),
    "sort": Action("s", "sort by a column"),
    "reverse": Action("S", "reverse the order"),
    "own": Action("o", "own share or subtree"),
    "pause": Action("p", "pause"),
    "next_alert": Action("n", "next alerting agent"),
    "alerts": Action("a", "alert list"),
    "acknowledge": Action("x", "acknowledge an alert"),
    "acknowledge_all": Action("X", "acknowledge all"),
    "mute": Action("m", "mute its kind"),
    "timeline": Action("t", "timeline"),
    "report": Action("r", "report"),
    "what_if": Action("w", "price on another model"),
    "more": Action("+,=", "more output; faster replay"),
    "less": Action("-", "less output; slower replay"),
    "compare": Action("c", "compare trees"),
    "problems": Action("!", "problems and sources"),
    "theme": Action("T", "theme"),
    "help": Action("?", "help"),
    "quit": Action("q", "quit"),
}
_SHOWN_AS = {
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "escape": "esc",
    "pageup": "pgup",
    "pagedown": "pgdn",
}


class Keymap:
    def __init__(self, overrides: Mapping[str, str]) -> None:
        for name in overrides:
            if name not in ACTIONS:
                raise UserError(f"[keys] has no action {name!r}; choose from {', '.join(ACTIONS)}.")
        defaults = {name: action.keys for name, action in ACTIONS.items() if name not in overrides}
        # The user's keys come last, and so take over from a default that uses the same key.
        self._actions = {
            key.strip(): name
            for name, keys in (defaults | dict(overrides)).items()
            for key in keys.split(",")
            if key.strip()
        }

    def action(self, key: str, character: str | None) -> str | None:
        return self._actions.get(key) or self._actions.get(character or "")

    def keys(self, action: str) -> list[str]:
        return [
            _SHOWN_AS.get(key, key.replace("ctrl+", "^"))
            for key, name in self._actions.items()
            if name == action
        ]

    def key(self, action: str) -> str:
        return next(iter(self.keys(action)), "")
