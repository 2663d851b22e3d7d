import sys

import click

from treetop.cli import options, output
from treetop.reports.snapshot import snapshot_json


@click.command("snapshot")
@options.paths_argument
@options.json_option
@options.fail_on_option
@options.with_reading
def command(
    reading: options.SourceOptions, paths: tuple[str, ...], as_json: bool, fail_on: tuple[str, ...]
) -> None:
    """Print the tree once, as a table or JSON."""
    failing = options.failing_kinds(reading.runtime, fail_on)
    view = reading.once(paths)
    if as_json:
        output.print_json(snapshot_json(view))
    else:
        output.print_snapshot(reading.runtime, view)
    if any(alert.kind in failing for alert in view.alerts):
        sys.exit(options.ALERT_STATUS)
