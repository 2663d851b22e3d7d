"""`treetop doctor`."""

import platform
from importlib.metadata import version

import click

from treetop.api import View
from treetop.cli import options, output
from treetop.cli.output import unstyled
from treetop.cli.setting_checks import check_names
from treetop.cli.sources import SourceOptions, with_sources
from treetop.engine.config import window_words
from treetop.engine.monitor import Monitor
from treetop.engine.runtime import Runtime, config_path
from treetop.history.overview import overview_of
from treetop.ingest.plugins import DISTRIBUTION
from treetop.reports import doctor, history_text
from treetop.reports.costs import caveats
from treetop.reports.lines import Line

# Wide enough that no problem is wrapped in a pipe.
_UNWRAPPED_WIDTH = 10_000


@click.command("doctor")
@options.paths_argument
@click.option("--all", "shows_all", is_flag=True, help="Also list what is absent or found nothing.")
@with_sources
def command(sources: SourceOptions, paths: tuple[str, ...], shows_all: bool) -> None:
    """Say where treetop looks, what it found and what went wrong."""
    runtime = sources.runtime
    monitor = sources.monitor(paths)
    # Load what other commands would load, so that their problems are listed too.
    runtime.plugins.call_every_hook()
    check_names(runtime)
    history_line = _history_line(runtime)
    view = monitor.read_once()

    sections = [
        [*_installation_lines(runtime), history_line],
        _found_lines(runtime, monitor, view, shows_all),
        _place_lines(monitor, view, shows_all),
        doctor.problem_lines(view.problems, output.terminal_width() or _UNWRAPPED_WIDTH),
    ]
    output.print_sections(runtime, sections)


def _installation_lines(runtime: Runtime) -> list[Line]:
    config_file = config_path(runtime.config_file)
    remark = "" if config_file.exists() else " (none)"
    return [
        unstyled(f"treetop {version(DISTRIBUTION)} on Python {platform.python_version()}"),
        unstyled(f"config: {doctor.short_path(config_file)}{remark}"),
        unstyled(f"state:  {doctor.short_path(runtime.state_dir)}"),
    ]


def _history_line(runtime: Runtime) -> Line:
    if not runtime.config.history:
        return unstyled("history: off")
    overview = overview_of(runtime.state_dir, runtime.report)
    return unstyled(f"history: {history_text.in_brief(overview)}")


def _place_lines(monitor: Monitor, view: View, shows_all: bool) -> list[Line]:
    places = monitor.sources.places
    if shows_all or all(place.path.exists() for place in places):
        lines = [unstyled("Looked in"), *doctor.place_lines(places)]
    else:
        lines = [[("Looked in", ""), (" (--all lists the absent places too)", "dim")]]
        lines += doctor.brief_place_lines(places, output.prose_width())
    lines += [unstyled(f"  host {host}: {status}") for host, status in view.links]
    return lines


def _found_lines(runtime: Runtime, monitor: Monitor, view: View, shows_all: bool) -> list[Line]:
    if monitor.since_s is None:
        title = "Found, with agents of any age"
    else:
        title = f"Found, with agents active {window_words(runtime.config.since)}"
    files = monitor.sources.found
    names = [each.name for each in runtime.providers if files[each.name]]
    if shows_all:
        names += [each.name for each in runtime.providers]
    lines = [unstyled(title)]
    lines += doctor.provider_lines(names, files, view) or [unstyled("  nothing")]
    lines += [unstyled(f"  note: {note}") for note in _notes(runtime, view)]
    return lines


def _notes(runtime: Runtime, view: View) -> list[str]:
    """The reasons why the totals may be incomplete."""
    totals = view.totals()
    notes = list(caveats(totals))
    for model in sorted(totals.models):
        if runtime.catalogue.price(model) is None:
            notes.append(f"no price for {model}")
    return notes
