"""`treetop tap`: a pass-through proxy that counts tokens while they stream."""

from collections.abc import Iterator
from pathlib import Path

import click

from treetop.api import Context, hookimpl


@hookimpl
def treetop_commands(context: Context) -> Iterator[click.Command]:
    """Add the `tap` command."""
    from treetop_plugins.capture.options import log_option, port_option

    @click.command()
    @click.option(
        "--upstream",
        required=True,
        metavar="URL",
        help="The API to forward to; paths are appended to it.",
    )
    @port_option(default=8747)
    @log_option
    def tap(upstream: str, port: int, log: Path | None) -> None:
        """Watch model calls on the wire, through a proxy on loopback."""
        _serve(context, upstream, port, log)

    yield tap


def _serve(context: Context, upstream: str, port: int, log: Path | None) -> None:
    # These imports are slow, and every other command would pay for them.
    from treetop_plugins.capture.faults import warn_user
    from treetop_plugins.capture.journal import Journal
    from treetop_plugins.capture.recording.recorder import Recorder
    from treetop_plugins.capture.recording.unread import unread_notice
    from treetop_plugins.capture.serving import announce_and_wait, serving
    from treetop_plugins.capture.tap.proxy import Proxy, upstream_url

    def name_unread(endpoint: str) -> None:
        warn_user(unread_notice(endpoint))

    try:
        target = upstream_url(upstream)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--upstream") from None
    with (
        Journal("tap", context, log) as journal,
        Recorder(journal.add, label=target.host, on_unread=name_unread) as recorder,
        serving(Proxy(target, recorder), port) as url,
    ):
        announce_and_wait(f"tap: {url} forwards to {target.host}, and logs to {journal.paths[0]}")
