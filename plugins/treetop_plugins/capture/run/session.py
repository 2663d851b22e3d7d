"""One `treetop run`, from starting the servers to printing the summary."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NoReturn

import click
import httpx

from treetop.api import Context, printable
from treetop_plugins.capture.journal import Journal
from treetop_plugins.capture.otlp.wrapped import receiving_spans
from treetop_plugins.capture.recording.callers import Ending
from treetop_plugins.capture.recording.recorder import Recorder
from treetop_plugins.capture.run import environment
from treetop_plugins.capture.run.child import exit_like_child, run_child, was_stopped
from treetop_plugins.capture.run.summary import summary
from treetop_plugins.capture.serving import serving
from treetop_plugins.capture.tap.proxy import Proxy

logger = logging.getLogger(__name__)


def run_watched(context: Context, command: Sequence[str]) -> NoReturn:
    """Run a command behind the taps and the receiver, sum up its calls, and exit as it did."""
    env = dict(context.env)
    # The label is only the program's name, since its arguments can be a prompt.
    label = printable(Path(command[0]).name)
    with (
        Journal("run-tap", context) as tap_journal,
        receiving_spans(context, "run-otlp", command) as spans,
        Recorder(tap_journal.add, label) as recorder,
        ExitStack() as servers,
    ):
        tap_variables = _start_taps(servers, recorder, env)
        proxy_variables = environment.no_proxy_variables(env)
        status = run_child(command, env | tap_variables | spans.variables | proxy_variables)
        recorder.ending = _ending(status, recorder.clock())
    _print_summary(context, tap_journal.paths + spans.logs, recorder.unread.names)
    exit_like_child(status)


def _ending(status: int, exited_at: float) -> Ending:
    if status == 0:
        return Ending("done", at=exited_at)
    if was_stopped(status):
        return Ending("failed", "cancelled", exited_at)
    cause = f"exit status {status}" if status > 0 else f"signal {-status}"
    return Ending("failed", cause, exited_at)


def _start_taps(servers: ExitStack, recorder: Recorder, env: Mapping[str, str]) -> dict[str, str]:
    """Start a tap for each upstream, and return the variables that point at them."""

    @cache
    def tap_for(upstream: httpx.URL) -> str:
        return servers.enter_context(serving(Proxy(upstream, recorder)))

    return environment.base_url_variables(env, tap_for)


def _print_summary(context: Context, logs: Sequence[Path], unread: Sequence[str]) -> None:
    try:
        view = context.read([path for path in logs if path.exists()])
        click.echo(summary(view, unread), err=True)
    except OSError:
        # The terminal may have gone, and the command's exit status must still be passed on.
        logger.info("The summary could not be printed.", exc_info=True)
