"""`treetop otlp`: an OTLP/HTTP receiver for the spans of agent frameworks.

`receiver` takes a request, `decoding` turns its body into spans, `spans` works out what each span
means, and `tree` puts those of one trace together. `wrapped` runs the receiver around a
command, and `collectors` passes that command's requests on to the user's own collector.
"""

from collections.abc import Iterator
from pathlib import Path

import click

from treetop.api import Context, hookimpl


@hookimpl
def treetop_commands(context: Context) -> Iterator[click.Command]:
    """Add the `otlp` command."""
    from treetop_plugins.capture.options import log_option, port_option

    @click.command()
    @port_option(default=4318)
    @log_option
    def otlp(port: int, log: Path | None) -> None:
        """Receive OpenTelemetry spans from an agent framework, on loopback."""
        _serve(context, port, log)

    yield otlp


def _serve(context: Context, port: int, log: Path | None) -> None:
    # These imports are slow, and every other command would pay for them.
    from treetop_plugins.capture.journal import Journal
    from treetop_plugins.capture.options import ServerSettings
    from treetop_plugins.capture.otlp.receiver import Receiver
    from treetop_plugins.capture.serving import announce_and_wait, serving

    allowed_hosts = context.settings(ServerSettings).allowed_hosts
    with (
        Journal("otlp", context, log) as journal,
        serving(Receiver(journal.add), port, allowed_hosts) as url,
    ):
        announce_and_wait(f"otlp: {url} receives spans, and logs to {journal.paths[0]}")
