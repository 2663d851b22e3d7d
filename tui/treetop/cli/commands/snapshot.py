"""`treetop snapshot`."""

import click

from treetop.cli import options, output, spending
from treetop.cli.sources import SourceOptions, with_sources
from treetop.reports.snapshot import snapshot_json


@click.command("snapshot")
@options.paths_argument
@options.json_option
@options.fail_on_option
@with_sources
def command(
    sources: SourceOptions, paths: tuple[str, ...], as_json: bool, fail_on: tuple[str, ...]
) -> None:
    """Print the tree once, as a table or JSON."""
    gate = options.parse_gate(sources.runtime, fail_on)
    view = spending.read_with_budgets(sources, paths)
    if as_json:
        output.print_json(snapshot_json(view))
    else:
        output.print_snapshot(sources.runtime, view)
    verdict = gate.judge(view.alerts, view.problems, has_agents=bool(view.trees))
    output.exit_if_failed(sources.runtime, verdict)
