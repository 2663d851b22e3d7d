"""`treetop run`: runs a command through the tap and the OTLP receiver.

`routes` decides which base URLs get a tap, with the help of `command_line`, `dotenv_files` and
`programs`. The servers run in `tap_process`, which lives for as long as `marks` finds one of the
command's descendants. `watcher` joins that process to the wrapper.
"""

from collections.abc import Iterator

import click

from treetop.api import Context, hookimpl


@hookimpl
def treetop_commands(context: Context) -> Iterator[click.Command]:
    """Add the `run` command."""
    from treetop_plugins.capture.wrapper.options import WrapperOptions, wrapper_options

    @click.command(context_settings={"allow_interspersed_args": False})
    @wrapper_options
    def run(options: WrapperOptions) -> None:
        """Run a command through a proxy, for programs that `capture` cannot see."""
        # These imports are slow, and every other command would pay for them.
        from treetop_plugins.capture.run.watcher import TapWatcher
        from treetop_plugins.capture.wrapper.console import Console
        from treetop_plugins.capture.wrapper.session import run_wrapped

        console = Console()
        run_wrapped(context, options, TapWatcher(context, options, console), console)

    yield run
