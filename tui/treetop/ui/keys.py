"""Every action and its keys. Help, hints and the `[keys]` table of the config file go by this."""

from collections.abc import Mapping
from typing import NamedTuple

from textual.binding import Binding

from treetop.api import UserError


class KeyAction(NamedTuple):
    """The default keys of a built-in action, separated by commas, and what it does."""

    keys: str
    description: str


ACTIONS = {
    "up": KeyAction("up,k", "move up"),
    "down": KeyAction("down,j", "move down"),
    "left": KeyAction("left,h", "fold, or go to the parent"),
    "right": KeyAction("right,l", "unfold"),
    "page_up": KeyAction("pageup,ctrl+u", "a page up"),
    "page_down": KeyAction("pagedown,ctrl+d", "a page down"),
    "top": KeyAction("home,g", "first row"),
    "bottom": KeyAction("end,G", "last row"),
    "fold": KeyAction("space", "fold or unfold"),
    "fold_all": KeyAction("z", "fold or unfold all"),
    "open": KeyAction("enter", "open the agent"),
    "back": KeyAction("escape", "back; clear the filter"),
    "filter": KeyAction("/", "filter"),
    "sort": KeyAction("s", "sort by a column"),
    "reverse": KeyAction("S", "reverse the order"),
    "own": KeyAction("o", "own share or subtree"),
    "pause": KeyAction("p", "pause"),
    "next_alert": KeyAction("n", "next alerting agent"),
    "alerts": KeyAction("a", "alert list"),
    "acknowledge": KeyAction("x", "acknowledge an alert"),
    "acknowledge_all": KeyAction("X", "acknowledge all"),
    "mute": KeyAction("m", "mute its kind"),
    "timeline": KeyAction("t", "timeline"),
    "report": KeyAction("r", "report"),
    "what_if": KeyAction("w", "price on another model"),
    "more": KeyAction("+,=", "more output; faster replay"),
    "less": KeyAction("-", "less output; slower replay"),
    "compare": KeyAction("c", "compare trees"),
    "problems": KeyAction("!", "problems and sources"),
    "theme": KeyAction("T", "theme"),
    "help": KeyAction("?", "help"),
    "quit": KeyAction("q", "quit"),
}

# Textual ignores an empty entry in a keymap, so an action without keys gets one that nobody has.
NO_KEY = "unbound"


def bind(name: str, action: str | None = None, *, hint: str | None = None) -> Binding:
    """Return a binding for one of the `ACTIONS`, whose id is the name that `[keys]` uses.

    It calls `action_NAME`, unless `action` names another. With a `hint`, the footer shows it.
    """
    keys, description = ACTIONS[name]
    return Binding(keys, action or name, hint or description, show=hint is not None, id=name)


def build_keymap(overrides: Mapping[str, str]) -> dict[str, str]:
    """Return the keys of every action. A key that the user gives to one is taken from any other."""
    for name in overrides:
        if name not in ACTIONS:
            raise UserError(f"[keys] has no action {name!r}; choose from {', '.join(ACTIONS)}.")
    defaults = {name: action.keys for name, action in ACTIONS.items() if name not in overrides}
    owners = {}
    for name, keys in (defaults | dict(overrides)).items():
        for key in filter(None, map(str.strip, keys.split(","))):
            owners[key] = name
    keymap = {}
    for name in ACTIONS:
        owned = [key for key, owner in owners.items() if owner == name]
        keymap[name] = ",".join(owned) or NO_KEY
    return keymap
