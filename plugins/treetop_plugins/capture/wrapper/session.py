"""One run of a command under a watcher, from its start to the summary and the exit status."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import click

from treetop.api import Context, Verdict, Watch, format_usd, printable
from treetop_plugins.capture.faults import say, warnings_sent_to
from treetop_plugins.capture.recording.caller import Ending
from treetop_plugins.capture.wrapper.child import (
    CannotStartError,
    Child,
    exit_like_child,
    was_cancelled,
)
from treetop_plugins.capture.wrapper.console import Console
from treetop_plugins.capture.wrapper.follower import Follower
from treetop_plugins.capture.wrapper.options import WrapperOptions
from treetop_plugins.capture.wrapper.summary import summary_lines
from treetop_plugins.capture.wrapper.watcher import Watcher
from treetop_plugins.providers.codex.processes import INTERACTIVE_CAVEAT, is_interactive

_FAILED_STATUS = 3


def label_of(command: Sequence[str]) -> str:
    """Return the name to show for a command. It leaves out the arguments, which can be a prompt."""
    return printable(Path(command[0]).name)


def run_wrapped(
    context: Context, options: WrapperOptions, watcher: Watcher, console: Console
) -> NoReturn:
    """Run a command under a watcher, sum up its calls, and exit."""
    watch = _open_watch(context, options)
    _warn_of_problems(watch, console)
    if options.budget_usd is not None and is_interactive(options.command):
        # Once Codex has taken over the screen, a warning could only wait for its end.
        console.warn(INTERACTIVE_CAVEAT)
    follower = Follower(context, watch, watcher, console, options.budget_usd)
    env = dict(context.env)
    env.update(watcher.start(env))
    try:
        child = Child(options.command, env)
    except CannotStartError as error:
        watcher.finish(_ending(error.status))
        exit_like_child(error.status)
    follower.start(child.pid)
    with warnings_sent_to(console.warn):
        status = child.wait()
    ending = _ending(status)
    follower.stop()
    watcher.finish(ending)
    follower.add_last_logs()
    verdict = watch.finish()

    _print_summary(watch, watcher, follower, console)
    if options.budget_usd is not None and (follower.ended_command or watcher.budget_refused()):
        verdict = _budget_verdict(options.budget_usd, was_ended=follower.ended_command)
    for reason in verdict.reasons:
        say(reason)
    # A gate that could not read a log fails only a command that has not failed by itself.
    if verdict.status == _FAILED_STATUS or status == 0:
        status = verdict.status
    exit_like_child(status)


def _open_watch(context: Context, options: WrapperOptions) -> Watch:
    try:
        return context.watch(
            fail_on=options.fail_on, notify=options.notify, budget_usd=options.budget_usd
        )
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--fail-on") from None


def _ending(status: int) -> Ending:
    now = time.time()
    if status == 0:
        return Ending("done", at=now)
    if was_cancelled(status):
        return Ending("failed", "cancelled", now)
    cause = f"exit status {status}" if status > 0 else f"signal {-status}"
    return Ending("failed", cause, now)


def _warn_of_problems(watch: Watch, console: Console) -> None:
    for problem in watch.view.problems:
        console.warn(f"problem: {problem}")


def _print_summary(watch: Watch, watcher: Watcher, follower: Follower, console: Console) -> None:
    _warn_of_problems(watch, console)
    for caveat in sorted(follower.caveats):
        console.warn(caveat)
    console.release()
    lines = summary_lines(watch.view)
    for line in lines:
        say(line)
    for hint in watcher.hints(saw_calls=bool(lines)):
        console.warn(hint)
    console.release()


def _budget_verdict(budget_usd: float, *, was_ended: bool) -> Verdict:
    effect = "the command was ended" if was_ended else "further calls were refused"
    reason = f"the budget of {format_usd(budget_usd)} was spent, so {effect}."
    return Verdict(_FAILED_STATUS, (reason,))
