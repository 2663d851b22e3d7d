"""Where treetop has looked, what it found and what went wrong."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from treetop.api import View
from treetop.ingest.discovery import Place
from treetop.reports import doctor, sections
from treetop.reports.lines import Line
from treetop.ui.background import ADDING_UP, Background
from treetop.ui.screens.page import PageScreen

_LEAST_COLUMN_WIDTH = 70


class SourcesScreen(PageScreen):
    """Lists the problems, what each provider has found, and the places that are searched."""

    def __init__(self) -> None:
        super().__init__()
        self._background: Background[list[Line]] = Background(self)

    def page_lines(self, width: int) -> list[Line]:
        sources = self.state.monitor.sources
        work = partial(_lines, self.state.view, sources.places, sources.found.copy(), width)
        return self._background.latest(width, work) or [ADDING_UP]


def _lines(view: View, places: Sequence[Place], files: Counter[str], width: int) -> list[Line]:
    count, column_width = sections.divide(width, _LEAST_COLUMN_WIDTH, most=2)
    providers = doctor.provider_lines(sorted(files), files, view) or [[("  nothing", "dim")]]
    place_lines = doctor.place_lines(places) or [[("  no folder", "dim")]]
    looked_in = [sections.heading("Looked in", column_width), *place_lines]
    found = [sections.heading("Found", column_width), *providers]
    return [
        sections.heading("Problems", width),
        *doctor.problem_lines(view.problems, width),
        [],
        *sections.grid([found, looked_in], count, column_width),
    ]
