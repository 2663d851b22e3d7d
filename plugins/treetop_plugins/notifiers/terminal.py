"""A desktop notification, sent as an escape sequence that passes through ssh, tmux and screen."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from treetop.api import Alert, Context, Notifier, hookimpl, printable
from treetop_plugins.notifiers import summary_lines

_SEQUENCES = {
    "osc9": "\x1b]9;treetop: {}\x07",
    "osc777": "\x1b]777;notify;treetop;{}\x07",
    "osc99": "\x1b]99;;treetop: {}\x1b\\",
}
# Some releases of GNU screen pass on at most 256 characters at a time.
_SCREEN_PIECE_LENGTH = 250


class Settings(Struct, forbid_unknown_fields=True):
    """The `[plugins.terminal]` table. `target` names a sequence, or is `on` to have one chosen."""

    target: Literal["on", "osc9", "osc777", "osc99"] | None = None


class Terminal(Notifier):
    """Asks the user's terminal to show the worst alert of each batch."""

    name = "terminal"

    def __init__(self, context: Context, style: str) -> None:
        self._context = context
        self._style = style

    def notify(self, alerts: Sequence[Alert]) -> None:
        text = printable(", ".join(summary_lines(alerts, limit=1)))
        # A semicolon would start the sequence's next field.
        sequence = _SEQUENCES[self._style].format(text.replace(";", ","))
        if _is_inside_screen(self._context.env):
            sequence = _through_screen(sequence)
        elif _is_inside_tmux(self._context.env):
            sequence = _through_tmux(sequence)
        self._context.write_terminal(sequence)


def _is_inside_screen(env: Mapping[str, str]) -> bool:
    # A tmux that was started inside screen inherits STY.
    return bool(env.get("STY")) and not env.get("TERM", "").startswith("tmux")


def _through_screen(sequence: str) -> str:
    """Wrap a sequence so that GNU screen passes it on to the terminal outside."""
    # The usual terminator would end the wrapper, and a bell ends the sequence just as well.
    sequence = sequence.replace("\x1b\\", "\x07")
    # Screen keeps only the low byte of any other character, which would make an escape of U+011B.
    sequence = sequence.replace("≥", ">=").encode("ascii", "replace").decode()
    starts = range(0, len(sequence), _SCREEN_PIECE_LENGTH)
    pieces = [sequence[start : start + _SCREEN_PIECE_LENGTH] for start in starts]
    return "".join(f"\x1bP{piece}\x1b\\" for piece in pieces)


def _is_inside_tmux(env: Mapping[str, str]) -> bool:
    # Over ssh, only TERM tells.
    return bool(env.get("TMUX")) or env.get("TERM", "").startswith(("tmux", "screen"))


def _through_tmux(sequence: str) -> str:
    """Wrap a sequence so that tmux passes it on to the terminal outside."""
    escaped = sequence.replace("\x1b", "\x1b\x1b")
    return f"\x1bPtmux;{escaped}\x1b\\"


@hookimpl
def treetop_notifiers(context: Context) -> Iterator[Notifier]:
    """Register the notifier, if the user has given it a target."""
    style = context.settings(Settings).target
    if style == "on":
        style = "osc99" if "kitty" in context.env.get("TERM", "") else "osc9"
    if style is not None:
        yield Terminal(context, style)
