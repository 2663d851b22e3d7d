"""Every action and its keys. Help, hints and the `[keys]` table of the config file go by this."""

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple

from textual.binding import Binding

from treetop.api import Problem, UserError
from treetop.engine.runtime import Runtime

if TYPE_CHECKING:
    from treetop.ui.app import TreetopApp


class KeyAction(NamedTuple):
    """The default keys of an action, separated by commas, and what it does."""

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
    "next_alert": KeyAction("n", "next that needs you or alerts"),
    "alerts": KeyAction("a", "alert list"),
    "acknowledge": KeyAction("x", "acknowledge an alert"),
    "acknowledge_all": KeyAction("X", "acknowledge all"),
    "mute": KeyAction("m", "mute its kind"),
    "timeline": KeyAction("t", "timeline"),
    "report": KeyAction("r", "report"),
    "explain": KeyAction("e", "explain the cost"),
    "what_if": KeyAction("w", "price on another model"),
    "more": KeyAction("+,=", "more output; faster replay"),
    "less": KeyAction("-", "less output; slower replay"),
    "compare": KeyAction("c", "compare trees"),
    "problems": KeyAction("!", "problems and sources"),
    "theme": KeyAction("T", "theme"),
    "palette": KeyAction("ctrl+p,:", "search for anything"),
    "help": KeyAction("?", "help"),
    "quit": KeyAction("q", "quit"),
}

# Textual ignores an empty entry in a keymap, so an action without keys gets one that nobody has.
NO_KEY = "unbound"
# These have a fixed meaning, so a plugin cannot have them.
_RESERVED = {"ctrl+c": "quit", "ctrl+z": "suspend", "tab": "focus", "shift+tab": "focus"}
_SHOWN_AS = {
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "escape": "esc",
    "pageup": "pgup",
    "pagedown": "pgdn",
}


def bind(name: str, action: str | None = None, *, hint: str | None = None) -> Binding:
    """Return a binding for one of the `ACTIONS`, whose id is the name that `[keys]` uses.

    It calls `action_NAME`, unless `action` names another. With a `hint`, the footer shows it.
    """
    keys, description = ACTIONS[name]
    return Binding(keys, action or name, hint or description, show=hint is not None, id=name)


def known_overrides(runtime: Runtime, names: Collection[str]) -> dict[str, str]:
    """Return the user's `[keys]` table. Raise UserError if it names an unknown action.

    While a plugin is disabled or broken, the action may be its own, so that is only a problem.
    """
    is_plugin_missing = any(each.disabled or each.failure for each in runtime.plugins.all.values())
    overrides = {}
    for name, keys in runtime.config.keys.items():
        if name in names:
            overrides[name] = keys
        elif is_plugin_missing:
            runtime.report(Problem("is no action of a plugin that is running", f"[keys] {name}"))
        else:
            raise UserError(f"[keys] has no action {name!r}; choose from {', '.join(names)}.")
    return overrides


def build_keymap(
    overrides: Mapping[str, str],
    from_plugins: Mapping[str, KeyAction],
    report: Callable[[Problem], None],
) -> dict[str, str]:
    """Return the keys of every action, separated by commas.

    A key that the user gives to one action is taken from any other. A plugin gets only keys that
    are free, and `report` is told of one that is not.
    """
    owners: dict[str, _Owner] = {}
    for name, action in ACTIONS.items():
        if name not in overrides:
            owners |= _claim(name, action.keys)
    for name, action in from_plugins.items():
        if name not in overrides:
            owners |= _free_keys(_claim(name, action.keys), owners, report)
    for name, keys in overrides.items():
        owners |= _claim(name, keys)

    keymap = {}
    for name in (*ACTIONS, *from_plugins):
        owned = [owner.spelling for owner in owners.values() if owner.action == name]
        keymap[name] = ",".join(owned) or NO_KEY
    return keymap


def key_help(app: "TreetopApp") -> list[tuple[str, str]]:
    """Return the keys and the description of every action, the built-in ones first.

    The keys are written for the user to read. An action that has no key gets an empty text.
    """
    return [
        (" ".join(shown_keys(app.keymap[name])), action.description)
        for name, action in app.key_actions.items()
    ]


def shown_keys(keys: str) -> list[str]:
    """Return the keys of a keymap's entry as the user should read them, such as `^u` or `esc`."""
    if keys == NO_KEY:
        return []
    return [_SHOWN_AS.get(key, key.replace("ctrl+", "^")) for key in keys.split(",")]


def key_name(spelling: str) -> str:
    """Return Textual's name for a key, so that `/` and `slash` are the same."""
    (binding,) = Binding.make_bindings([Binding(spelling, "")])
    return binding.key


class _Owner(NamedTuple):
    """The action that a key belongs to, and how the key was written."""

    action: str
    spelling: str


def _claim(action: str, keys: str) -> dict[str, _Owner]:
    spellings = [key.strip() for key in keys.split(",") if key.strip()]
    return {key_name(spelling): _Owner(action, spelling) for spelling in spellings}


def _free_keys(
    wanted: dict[str, _Owner], owners: dict[str, _Owner], report: Callable[[Problem], None]
) -> dict[str, _Owner]:
    free = {}
    for key, claim in wanted.items():
        rival = owners[key].action if key in owners else _RESERVED.get(key)
        if rival is None:
            free[key] = claim
        else:
            message = f"wants the key {claim.spelling}, which is for {rival}; set another in [keys]"
            report(Problem(message, f"key of {claim.action}"))
    return free
