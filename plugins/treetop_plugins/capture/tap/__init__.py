"""`treetop tap`: a pass-through proxy that counts tokens while they stream."""

from collections.abc import Iterator
from pathlib import Path

import click

from treetop.api import Context, hookimpl


@hookimpl
def treetop_commands(context: Context) -> Iterator[click.Command]:
    from treetop_plugins.capture.options import PORT, log_option

    @click.command()
    @click.option(
        "--upstream",
        required=True,
        metavar="URL",
        help="The API to forward to; paths are appended to it.",
    )
    @click.option(
        "--port",
        type=PORT,
        default=8747,
        show_default=True,
        metavar="N",
        help="0 is any free port.",
    )
    @log_option
    def tap(upstream: str, port: int, log: Path | None) -> None:
        """Watch model calls on the wire, through a proxy on loopback."""
        from treetop_plugins.capture.journal import Journal
        from treetop_plugins.capture.serving import serving, until_stopped
        from treetop_plugins.capture.tap.proxy import Proxy, upstream_url
        from treetop_plugins.capture.tap.recorder import Recorder

        try:
            target = upstream_url(upstream)
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--upstream") from None
        with (
            Journal("tap", context, log) as journal,
            Recorder(journal.add, label=target.host) as recorder,
            serving(Proxy(target, recorder), port) as url,
        ):
            until_stopped(f"tap: {url} forwards to {target.host}, and logs to {journal.paths[0]}")

    yield tap
