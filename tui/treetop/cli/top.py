import click

from treetop.cli import options, output, screen


@click.command("top")
@options.paths_argument
@options.screen_options
@options.with_reading
def command(reading: options.SourceOptions, paths: tuple[str, ...], theme: str | None) -> None:
    """Watch agents live. This is what plain `treetop` does.

    PATH is a log file, or any folder that holds logs. With no terminal on standard output, it prints a snapshot.
    """
    if screen.has_terminal():
        screen.show(reading.runtime, reading.monitor(paths), theme)
    else:
        output.print_snapshot(reading.runtime, reading.once(paths))
