"""Writes the page of `treetop explain --html`. Import it late, since it loads Jinja."""

from pathlib import Path

import click
from msgspec import structs

from treetop.api import UserError, format_count
from treetop.cli.target_files import holds_something_else
from treetop.history.questions import Survey
from treetop.ingest.faults import describe
from treetop.reports.explain.findings import Explanation
from treetop.reports.explain.html.page import MOST_TIMELINES, explanation_page
from treetop.reports.explain.question import TreeCases
from treetop.reports.scope import Scope

_PAGE_START = b"<!doctype html>"


def write_page(
    target: str, explanation: Explanation, survey: Survey[TreeCases], scope: Scope
) -> None:
    """Write the page to a file, or to standard output if the target is `-`."""
    dearest_ids = {tree.id for tree in explanation.trees[:MOST_TIMELINES]}
    trees = survey.load([tree for tree in survey.trees if tree.tree_id in dearest_ids])
    if survey.problems:
        # Whoever is sent the page does not see standard error.
        problems = format_count(len(survey.problems), "problem")
        note = (
            f"Reading the logs met {problems}, so some calls may "
            "be missing. The command lists them on standard error."
        )
        explanation = structs.replace(explanation, notes=(note, *explanation.notes))
    page = explanation_page(explanation, trees, scope, survey.now).encode()
    if target == "-":
        click.echo(page, nl=False)
        return
    try:
        _refuse_other_contents(Path(target))
        Path(target).write_bytes(page)
    except OSError as error:
        raise UserError(f"{target} cannot be written: {describe(error)}.") from None


def _refuse_other_contents(path: Path) -> None:
    """Keep `treetop explain --html run.jsonl` from replacing the log that it was meant to read."""
    is_named_as_page = path.suffix.lower() in (".html", ".htm")
    if not is_named_as_page and holds_something_else(path, _PAGE_START):
        raise UserError(
            f"{path} is not a web page, so it was left as it is. "
            "--html takes the file to write, as in --html cost.html."
        )
