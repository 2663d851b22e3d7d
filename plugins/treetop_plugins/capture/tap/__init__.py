"""`treetop tap`: a pass-through proxy that counts tokens while they stream.

`proxy` takes each request, and `relay` carries it upstream over `network`, with the `headers` that
may go on. `websocket` carries the connections that are upgraded.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import click

from treetop.api import Context, hookimpl


@hookimpl
def treetop_commands(context: Context) -> Iterator[click.Command]:
    """Add the `tap` command."""
    from treetop_plugins.capture.options import check_budget, log_option, port_option

    @click.command()
    @click.option(
        "--upstream",
        required=True,
        metavar="URL",
        help="The API to forward to; paths are appended to it.",
    )
    @port_option(default=8747)
    @log_option
    @click.option(
        "--budget",
        type=float,
        callback=check_budget,
        metavar="USD",
        help="Refuse further calls with status 402 once this amount is spent.",
    )
    def tap(upstream: str, port: int, log: Path | None, budget: float | None) -> None:
        """Watch model calls on the wire, through a proxy on loopback."""
        _serve(context, upstream, port, log, budget)

    yield tap


def _serve(
    context: Context, upstream: str, port: int, log: Path | None, budget_usd: float | None
) -> None:
    # These imports are slow, and every other command would pay for them.
    from treetop_plugins.capture.faults import warn_user
    from treetop_plugins.capture.file_limit import raise_file_limit
    from treetop_plugins.capture.options import ServerSettings
    from treetop_plugins.capture.recording import open_recording
    from treetop_plugins.capture.recording.unread import unread_notice
    from treetop_plugins.capture.serving import announce_and_wait, serving
    from treetop_plugins.capture.tap import websocket
    from treetop_plugins.capture.tap.proxy import Proxy, upstream_url

    def name_unread(endpoint: str) -> None:
        warn_user(unread_notice(endpoint))

    @cache
    def warn_of_websockets_once() -> None:
        warn_user(websocket.UNREAD_NOTICE)

    try:
        target = upstream_url(upstream)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--upstream") from None
    allowed_hosts = context.settings(ServerSettings).allowed_hosts
    raise_file_limit()
    with open_recording(
        context, "tap", target.host, budget_usd, log, on_unread=name_unread
    ) as recording:
        proxy = Proxy(target, recording.recorder, context.env, warn_of_websockets_once)
        with serving(proxy, port, allowed_hosts) as url:
            log_path = recording.journal.paths[0]
            announce_and_wait(f"tap: {url} forwards to {target.host}, and logs to {log_path}")
