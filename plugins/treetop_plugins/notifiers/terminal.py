"""A desktop notification, sent as an escape sequence so that it passes through ssh and tmux."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from treetop.api import Alert, Context, Notifier, hookimpl, printable
from treetop_plugins.notifiers import summary

_SEQUENCES = {
    "osc9": "\x1b]9;treetop: {}\x07",
    "osc777": "\x1b]777;notify;treetop;{}\x07",
    "osc99": "\x1b]99;;treetop: {}\x1b\\",
}


class Settings(Struct, forbid_unknown_fields=True):
    target: Literal["on", "osc9", "osc777", "osc99"] | None = None


class Terminal(Notifier):
    name = "terminal"

    def __init__(self, context: Context, style: str) -> None:
        self._context, self._style = context, style

    def notify(self, alerts: Sequence[Alert]) -> None:
        sequence = _SEQUENCES[self._style].format(
            printable(", ".join(summary(alerts, 1))).replace(";", ",")
        )
        if self._context.env.get("TMUX") or self._context.env.get("TERM", "").startswith(
            ("tmux", "screen")
        ):
            sequence = "\x1bPtmux;" + sequence.replace("\x1b", "\x1b\x1b") + "\x1b\\"
        self._context.write_terminal(sequence)


@hookimpl
def treetop_notifiers(context: Context) -> Iterator[Notifier]:
    if (target := context.settings(Settings).target) is not None:
        usual = "osc99" if "kitty" in context.env.get("TERM", "") else "osc9"
        yield Terminal(context, usual if target == "on" else target)
