"""`treetop run`: runs a command through the tap and the OTLP receiver."""

from collections.abc import Iterator

import click

from treetop.api import Context, hookimpl


@hookimpl
def treetop_commands(context: Context) -> Iterator[click.Command]:
    """Add the `run` command."""

    @click.command(context_settings={"allow_interspersed_args": False})
    @click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
    def run(command: tuple[str, ...]) -> None:
        """Run a command with its model calls and spans on show, and sum up what it cost."""
        # This import is slow, and every other command would pay for it.
        from treetop_plugins.capture.run.session import run_watched

        run_watched(context, command)

    yield run
