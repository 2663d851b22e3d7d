"""Runs a shell command with the alerts on its standard input, one JSON object a line."""

import json
import os
import signal
from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import Meta, Struct

from treetop.api import Alert, Context, Notifier, UserError, hookimpl


class Settings(Struct, forbid_unknown_fields=True):
    """The `[plugins.command]` table. `target` is the command."""

    target: str | None = None
    timeout_s: Annotated[float, Meta(gt=0)] = 30.0


class Command(Notifier):
    """Runs the user's command once for each batch of alerts, and kills it if it takes too long."""

    name = "command"

    def __init__(self, command: str, timeout_s: float) -> None:
        self._command = command
        self._timeout_s = timeout_s

    def notify(self, alerts: Sequence[Alert]) -> None:
        import subprocess

        lines = "".join(json.dumps(alert.as_json()) + "\n" for alert in alerts).encode()
        with subprocess.Popen(
            self._command,
            shell=True,
            stdin=subprocess.PIPE,
            # Its output would land in the middle of the screen.
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            # In a process group of its own, it can be killed together with its children.
            start_new_session=True,
        ) as process:
            try:
                process.communicate(lines, self._timeout_s)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise UserError(f"the command was ended after {self._timeout_s:g} s") from None
        if process.returncode:
            raise UserError(f"the command exited with status {process.returncode}")


@hookimpl
def treetop_notifiers(context: Context) -> Iterator[Notifier]:
    """Register the notifier, if the user has given it a target."""
    settings = context.settings(Settings)
    if settings.target == "on":
        raise UserError("needs a command, as in --notify command='logger -t treetop'")
    if settings.target is not None:
        yield Command(settings.target, settings.timeout_s)
