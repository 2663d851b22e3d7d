"""One `treetop run`, from starting the servers to the summary."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import NoReturn

import click
import httpx

from treetop.api import Context, View, format_percent, format_tokens, format_usd, printable
from treetop_plugins.capture.journal import Journal
from treetop_plugins.capture.otlp.receiver import Receiver
from treetop_plugins.capture.run import environment
from treetop_plugins.capture.run.child import exit_as, run_child
from treetop_plugins.capture.serving import serving
from treetop_plugins.capture.tap.proxy import Proxy
from treetop_plugins.capture.tap.recorder import Recorder

_ALERTS_NAMED = 5


def run_watched(context: Context, command: Sequence[str]) -> NoReturn:
    env = dict(context.env)
    with ExitStack() as stack:
        wire, spans = (
            stack.enter_context(Journal(name, context)) for name in ("run-tap", "run-otlp")
        )
        # Only the program's name: its arguments can be a prompt.
        recorder = stack.enter_context(Recorder(wire.add, label=printable(Path(command[0]).name)))

        @cache
        def tap_for(upstream: httpx.URL) -> str:
            return stack.enter_context(serving(Proxy(upstream, recorder)))

        changes = environment.tapped(env, tap_for) | environment.around_proxies(env)
        if environment.exports_by_grpc(env):
            click.echo(
                "treetop: spans go to your gRPC collector as before, so only the tap watches.",
                err=True,
            )
        else:
            receiver = Receiver(spans.add, environment.own_collectors(env))
            changes |= environment.traced(env, stack.enter_context(serving(receiver)))
        status = run_child(command, env | changes)
        recorder.last_state = "failed" if status else "done"
    with suppress(OSError):  # the terminal may have gone
        click.echo(
            summary(context.read([path for path in wire.paths + spans.paths if path.exists()])),
            err=True,
        )
    exit_as(status)


def summary(view: View) -> str:
    totals = view.totals()
    if not totals.metered and not totals.failed_attempts:
        return (
            "treetop: no model call came by. The command may not read OPENAI_BASE_URL and the like."
        )
    agents = sum(bool(agent.calls) for agent in view.walk())
    cost = (
        totals.mark("cost_usd") + format_usd(totals.cost_usd)
        if totals.cost_usd is not None
        else "cost unknown"
    )
    if totals.reasoning_cost_usd:
        cost += f" (reasoning {totals.mark('reasoning_cost_usd')}{format_usd(totals.reasoning_cost_usd)})"
    parts = [
        cost,
        f"{totals.calls} call{'s' * (totals.calls != 1)} by {agents} agent{'s' * (agents != 1)}",
        f"{totals.mark('input')}{format_tokens(totals.input)} in",
        *[f"{format_percent(totals.cache_hit)} cached"] * bool(totals.cache_hit),
        f"{totals.mark('output')}{format_tokens(totals.output)} out",
        *[f"{totals.unpriced} unpriced"] * bool(totals.unpriced),
        *[f"{totals.failed_attempts} failed"] * bool(totals.failed_attempts),
    ]
    alerts = sorted(view.alerts, key=lambda alert: alert.severity != "critical")
    lines = [
        ", ".join(parts),
        *(f"{alert.kind}: {alert.message}" for alert in alerts[:_ALERTS_NAMED]),
    ]
    lines += [f"and {len(alerts) - _ALERTS_NAMED} more alerts"] * (len(alerts) > _ALERTS_NAMED)
    return "\n".join(f"treetop: {line}" for line in lines)
