"""`treetop capture`: runs a command, and copies its model calls without changing them."""

from collections.abc import Iterator

import click

from treetop.api import Context, hookimpl
from treetop_plugins.capture.host import host_command
from treetop_plugins.capture.wrapper.options import WrapperOptions, wrapper_options


@hookimpl
def treetop_commands(context: Context) -> Iterator[click.Command]:
    """Add the `capture` command, and the hidden one behind `treetop_capture.start`."""

    @click.command(context_settings={"allow_interspersed_args": False})
    @wrapper_options
    @click.option("--otlp", is_flag=True, help="Receive the command's OpenTelemetry spans too.")
    def capture(options: WrapperOptions, otlp: bool) -> None:
        """Run a command unchanged, copy its model calls, and sum up what it cost."""
        # These imports are slow, and every other command would pay for them.
        from treetop_plugins.capture.command.shim_watcher import ShimWatcher
        from treetop_plugins.capture.wrapper.console import Console
        from treetop_plugins.capture.wrapper.session import run_wrapped

        console = Console()
        run_wrapped(context, options, ShimWatcher(context, options, console, otlp=otlp), console)

    yield capture
    yield host_command(context)
