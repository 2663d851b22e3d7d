"""`treetop history` and `treetop history forget`."""

import sys

import click

from treetop.api import Problem, UserError
from treetop.cli import options, output
from treetop.cli.settings import with_runtime
from treetop.engine.runtime import Runtime
from treetop.history.folder import HistoryFolder
from treetop.history.overview import Overview, overview_of
from treetop.ingest.faults import describe
from treetop.reports import history_text
from treetop.reports.doctor import short_path

_STARTS_AGAIN = "The next run starts a new one, unless the config file says `history = false`."


@click.group("history", invoke_without_command=True)
@options.json_option
@with_runtime
def command(runtime: Runtime, as_json: bool) -> None:
    """Say what the history holds, or delete it."""
    context = click.get_current_context()
    if context.invoked_subcommand:
        context.obj = runtime
        return
    problems: list[Problem] = []
    is_on = runtime.config.history
    overview = overview_of(runtime.state_dir, problems.append, may_set_aside=is_on)
    if as_json:
        output.print_json(history_text.overview_json(overview, is_on=is_on))
    else:
        output.print_sections(runtime, history_text.overview_sections(overview, is_on=is_on))
    output.print_problems(runtime, problems)


@command.command()
@click.option("--yes", "-y", is_flag=True, help="Do not ask, even on a terminal.")
@click.pass_obj
def forget(runtime: Runtime, yes: bool) -> None:
    """Delete the history. Trees whose logs were deleted are lost for good; no log is touched."""
    # A damaged file is not set aside here, since the user wants it gone.
    overview = overview_of(runtime.state_dir, lambda problem: None, may_set_aside=False)
    if overview.size is None and overview.contents is not None:
        sentences = ["There is no history to delete."]
    else:
        if not yes:
            _confirm_any_loss(overview)
        _delete(runtime, overview)
        loss = history_text.loss_words(overview.contents)
        sentences = [f"Deleted {short_path(overview.path)}.", loss]
        if runtime.config.history:
            sentences.append(_STARTS_AGAIN)
    sentences += history_text.set_aside_notes(overview)
    output.print_lines(runtime, map(output.unstyled, sentences))


def _confirm_any_loss(overview: Overview) -> None:
    """Ask a person before deleting what the logs cannot give again. A script is not asked."""
    contents = overview.contents
    may_lose_figures = contents is None or contents.total.deleted > 0 or contents.has_stores
    streams = (sys.stdin, sys.stdout, sys.stderr)
    if may_lose_figures and all(stream and stream.isatty() for stream in streams):
        loss = history_text.loss_words(contents)
        click.confirm(f"Delete the history? {loss}", abort=True)


def _delete(runtime: Runtime, overview: Overview) -> None:
    try:
        HistoryFolder(runtime.state_dir).delete()
    except OSError as error:
        path = short_path(overview.path)
        raise UserError(f"{path} cannot be deleted: {describe(error)}.") from None
