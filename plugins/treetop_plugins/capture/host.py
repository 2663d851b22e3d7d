"""The hidden command that records for a program which has called `treetop_capture.start`."""

import json
import sys

import click

from treetop.api import Context


def host_command(context: Context) -> click.Command:
    """Return the `capture-host` command."""

    @click.command("capture-host", hidden=True)
    @click.option("--label", required=True)
    @click.option("--budget", type=float)
    def host(label: str, budget: float | None) -> None:
        """Print the shims' variables as JSON, and record until a line of input or its end."""
        _record(context, label, budget)

    return host


def _record(context: Context, label: str, budget_usd: float | None) -> None:
    # These imports are slow, and every other command would pay for them.
    from treetop_plugins.capture.faults import warn_user
    from treetop_plugins.capture.recording import open_recording
    from treetop_plugins.capture.recording.caller import Ending
    from treetop_plugins.capture.shim_server import ShimServer

    with (
        open_recording(context, "capture", label, budget_usd) as recording,
        ShimServer(recording.recorder, on_complaint=warn_user) as server,
    ):
        click.echo(json.dumps(server.environment()))
        # Without a line, the program has died, and how its agents ended is not known.
        if sys.stdin.readline():
            recording.recorder.ending = Ending("done", at=recording.recorder.clock())
