"""`treetop otlp`: an OTLP/HTTP receiver for the spans of agent frameworks."""

from collections.abc import Iterator
from pathlib import Path

import click

from treetop.api import Context, hookimpl


@hookimpl
def treetop_commands(context: Context) -> Iterator[click.Command]:
    from treetop_plugins.capture.options import PORT, log_option

    @click.command()
    @click.option(
        "--port",
        type=PORT,
        default=4318,
        show_default=True,
        metavar="N",
        help="0 is any free port.",
    )
    @log_option
    def otlp(port: int, log: Path | None) -> None:
        """Receive OpenTelemetry spans from an agent framework, on loopback."""
        from treetop_plugins.capture.journal import Journal
        from treetop_plugins.capture.otlp.receiver import Receiver
        from treetop_plugins.capture.serving import serving, until_stopped

        with Journal("otlp", context, log) as journal, serving(Receiver(journal.add), port) as url:
            until_stopped(f"otlp: {url} receives spans, and logs to {journal.paths[0]}")

    yield otlp
