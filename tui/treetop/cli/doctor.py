import platform
from importlib.metadata import version

import click

from treetop.cli import options, output
from treetop.engine.runtime import config_path
from treetop.reports import doctor
from treetop.reports.lines import Line
from treetop.reports.summary import caveats
from treetop.ui.themes import load_themes


@click.command("doctor")
@options.paths_argument
@options.with_reading
def command(reading: options.SourceOptions, paths: tuple[str, ...]) -> None:
    """Say where treetop looks, what it found and what went wrong."""
    runtime, monitor = reading.runtime, reading.monitor(paths)
    runtime.plugins.call_every_hook()
    load_themes(runtime.theme_files(), runtime.report)
    view, config = monitor.read_once(), runtime.config_file or config_path()
    unpriced = sorted(
        model for model in view.totals().models if runtime.catalogue.price(model) is None
    )
    notes = [*caveats(view.totals()), *(f"no price for {model}" for model in unpriced)]
    window = (
        "of any age" if monitor.since_s is None else f"active in the last {runtime.config.since}"
    )
    lines: list[Line] = [
        [(f"treetop {version('treetop-tui')} on Python {platform.python_version()}", "")],
        [(f"config: {doctor.short_path(config)}{'' if config.exists() else ' (none)'}", "")],
        [(f"state:  {doctor.short_path(runtime.state_dir)}", "")],
        *([], [("Looked in", "")], *doctor.place_lines(monitor.sources.places)),
        *([(f"  host {host}: {status}", "")] for host, status in view.links),
        *([], [(f"Found, with agents {window}", "")]),
        *doctor.provider_lines(
            (provider.name for provider in runtime.providers), monitor.sources.found, view
        ),
        *([(f"  note: {note}", "")] for note in notes),
        *([], *doctor.problem_lines(view.problems, output.terminal_width() or 10_000)),
    ]
    output.print_lines(runtime, lines)
