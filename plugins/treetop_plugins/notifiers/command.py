"""Runs a shell command with the alerts on its standard input, one JSON object a line."""

import json
import os
import signal
from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import Meta, Struct

from treetop.api import Alert, Context, Notifier, UserError, hookimpl
from treetop_plugins.notifiers import alert_json


class Settings(Struct, forbid_unknown_fields=True):
    target: str | None = None
    timeout_s: Annotated[float, Meta(gt=0)] = 30.0


class Command(Notifier):
    name = "command"

    def __init__(self, command: str, timeout_s: float) -> None:
        self._command, self._timeout_s = command, timeout_s

    def notify(self, alerts: Sequence[Alert]) -> None:
        import subprocess

        lines = "".join(json.dumps(alert_json(alert)) + "\n" for alert in alerts).encode()
        quiet = subprocess.DEVNULL  # its output would land in the middle of the screen
        with subprocess.Popen(
            self._command,
            shell=True,
            stdin=subprocess.PIPE,
            stdout=quiet,
            stderr=quiet,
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
    settings = context.settings(Settings)
    if settings.target == "on":
        raise UserError("needs a command, as in --notify command='logger -t treetop'")
    if settings.target is not None:
        yield Command(settings.target, settings.timeout_s)
