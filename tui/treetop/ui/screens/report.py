"""The report: figures in groups, and what they would be on another model."""

from collections.abc import Mapping
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.geometry import Region

from treetop.api import View, canonical_model
from treetop.engine.survey import survey_of_view
from treetop.model.catalogue import Catalogue
from treetop.reports import cells
from treetop.reports.costs import cache_saved_text, cache_saved_usd, cost_lines
from treetop.reports.group_board import GroupBoard, speed_lines, token_lines
from treetop.reports.group_question import GroupQuestion
from treetop.reports.groupings import KEYS, Key
from treetop.reports.groups import Report
from treetop.reports.lines import Line, wrapped
from treetop.reports.what_if import WhatIf
from treetop.ui.background import ADDING_UP, Background
from treetop.ui.keys import bind
from treetop.ui.screens.base import LiveScreen
from treetop.ui.screens.picker import Picker
from treetop.ui.widgets.line_list import LineList
from treetop.ui.widgets.pane import Pane
from treetop.ui.widgets.tab_bar import TabBar

_GROUPINGS = (*KEYS, "model,effort")
_VERBOSITY_STEP = 0.1
_EVERY_MODEL = "*"
_RESET = "reset"
_LEAST_DETAIL_LINES = 5
_MOST_NOTES = 4
_TOKENS_FROM_WIDTH = 76
# The table's border and its line of titles.
_TABLE_FRAME_HEIGHT = 3
# Everything but the table's rows, when the list of agents has room for two of them.
_HEIGHT_BESIDE_ROWS = 20


class ReportScreen(LiveScreen):
    """Shows a row for each group, and below them the details of the one under the cursor.

    It owns the grouping, the what-if, and which group is selected.
    """

    AUTO_FOCUS = "LineList"
    SCOPED_CSS = False
    DEFAULT_CSS = """
    ReportScreen #groups { height: 3fr; min-height: 5; border-title-color: $foreground; }
    ReportScreen #group-titles, ReportScreen #premises, ReportScreen #notes { padding: 0 1; }
    ReportScreen #agents { display: none; }
    ReportScreen #details { display: none; height: 7; max-height: 45%; }
    ReportScreen #causes { width: 4fr; }
    ReportScreen #tokens { width: 3fr; }
    ReportScreen #speed { width: 28; }
    ReportScreen.-narrow #tokens, ReportScreen.-narrow #speed { width: 22; }
    """
    BINDINGS = (
        bind("back", "app.back", hint="back"),
        bind("left", "change_grouping(-1)"),
        bind("right", "change_grouping(1)", hint="group by"),
        bind("what_if", hint="what if"),
        bind("more", "change_verbosity(1)", hint="more output"),
        bind("less", "change_verbosity(-1)", hint="less"),
    )  # type: ignore[assignment]

    def __init__(self, *, what_if: bool = False) -> None:
        """With `what_if`, the screen opens by asking which model to replace."""
        super().__init__()
        self._opens_with_what_if = what_if
        self._groupings = TabBar(_GROUPINGS)
        self._swaps: dict[str, str] = {}
        self._verbosity = 1.0
        self._background: Background[GroupBoard] = Background(self)
        self._board: GroupBoard | None = None
        self._selected_key: Key = ()
        self._painted_regions: list[Region] = []

    def compose_body(self) -> ComposeResult:
        yield self._groupings
        yield Pane(id="premises")
        with Vertical(id="groups", classes="boxed"):
            yield Pane(id="group-titles")
            yield LineList()
        with Horizontal(id="details"):
            for name in ("causes", "tokens", "speed"):
                yield _filling(Pane(id=name, classes="boxed"))
        yield _filling(Pane(id="agents", classes="boxed"))
        yield Pane(id="notes")

    def on_mount(self) -> None:
        self.screen_layout_refresh_signal.subscribe(self, lambda _: self._repaint_if_moved())
        if self._opens_with_what_if:
            self.call_later(self.action_what_if)

    def on_unmount(self) -> None:
        # Textual keeps a closed screen for a while, and a board of 10,000 agents takes 10 MB.
        self._background.forget()
        self._board = None

    def _repaint_if_moved(self) -> None:
        """Textual can leave old rows on the terminal when panes move while the tabs scroll."""
        regions = [child.region for child in self.displayed_children]
        if regions != self._painted_regions:
            self._painted_regions = regions
            self.refresh()

    def show_state(self) -> None:
        catalogue = self.state.runtime.catalogue
        choices = (self._groupings.chosen, self._swaps, self._verbosity)
        board = self._background.latest(
            choices, partial(_make_board, self.state.view, catalogue, *choices)
        )
        if board is None:
            self._pane("group-titles").show([ADDING_UP])
            return
        self._board = board
        index = board.index_of.get(self._selected_key, 0)
        self._show_table(board, index)
        self._show_details(board, index)
        self._show_agents(board, index)
        self._show_remarks(board, index)

    def _show_table(self, board: GroupBoard, index: int) -> None:
        box = self.query_one("#groups")
        title = Content(f"by {','.join(board.report.by)}  {board.period}".rstrip())
        if box.border_title != title.markup:
            box.border_title = title
        box.styles.max_height = len(board.groups) + _TABLE_FRAME_HEIGHT
        rows = self.query_one(LineList)
        self._pane("group-titles").show([board.titles(rows.line_width)])
        rows.show(len(board.groups), partial(board.row, width=rows.line_width), index)

    def _show_details(self, board: GroupBoard, index: int) -> None:
        figures = board.groups[index].figures
        causes = self._pane("causes")
        saved = f"cache saved {cache_saved_text(figures)}" if cache_saved_usd(figures) else ""
        causes.set_titles([("cost by cause", "bold")], [(saved, "good")])
        causes.show(cost_lines(figures, causes.size.width))
        # The total has every cause, so the layout stands still as the cursor moves.
        most_lines = len(cost_lines(board.report.totals.figures, 0))
        details = self.query_one("#details")
        details.display = True
        details.styles.height = max(most_lines, _LEAST_DETAIL_LINES) + 2

        self._pane("tokens").display = self.size.width >= _TOKENS_FROM_WIDTH
        for name, lines_of in (("tokens", token_lines), ("speed", speed_lines)):
            pane = self._pane(name)
            pane.set_titles([(name, "bold")])
            pane.show(lines_of(figures, pane.size.width))

    def _show_agents(self, board: GroupBoard, index: int) -> None:
        agents = self._pane("agents")
        notes = _paragraphs(board.notes[-_MOST_NOTES:], self.size.width - 2, "dim")
        spare_height = self.size.height - _HEIGHT_BESIDE_ROWS - len(notes)
        agents.display = len(board.groups) <= spare_height or not self.has_class("-short")
        agents.set_titles([("costliest agents", "bold"), (" · ", "dim"), *board.name(index)])
        agents.show(board.agent_lines(index, *agents.size))

    def _show_remarks(self, board: GroupBoard, index: int) -> None:
        width = self.size.width - 2
        self._pane("premises").show(_paragraphs(board.premises, width, "warning bold"))
        # The last notes are those that say why the total is not exact.
        notes = _paragraphs(board.notes[-_MOST_NOTES:], width, "dim")
        if len(board.notes) > _MOST_NOTES:
            notes.append([("`treetop report` prints the rest of these notes.", "dim")])
        if board.report.totals.rollouts:
            notes.insert(0, board.reward_line(index))
        self._pane("notes").show(notes)

    def _pane(self, name: str) -> Pane:
        return self.query_one(f"#{name}", Pane)

    def on_line_list_highlighted(self, event: LineList.Highlighted) -> None:
        if self._board is not None and event.index < len(self._board.groups):
            self._selected_key = self._board.groups[event.index].key
            self.redraw()

    def on_tab_bar_changed(self) -> None:
        self.redraw()

    def action_change_grouping(self, step: int) -> None:
        self._groupings.step(step)

    def action_change_verbosity(self, steps: int) -> None:
        verbosity = round(self._verbosity + steps * _VERBOSITY_STEP, 1)
        self._verbosity = max(_VERBOSITY_STEP, verbosity)
        self.redraw()

    def action_what_if(self) -> None:
        choices = dict.fromkeys(self._used_models(), "")
        choices[_EVERY_MODEL] = "every model"
        for source, target in self._swaps.items():
            choices[source] = f"→ {target}"
        if self._swaps or self._verbosity != 1:
            choices[_RESET] = "back to what really ran"
        self.app.push_screen(Picker("price the calls of", choices), self._pick_target)
        look_up = partial(_look_up_every_price, self.state.runtime.catalogue)
        self.call_after_refresh(self.run_worker, look_up, "prices", thread=True)

    def _pick_target(self, source: str | None) -> None:
        if source == _RESET:
            self._swaps = {}
            self._verbosity = 1.0
            self.redraw()
        elif source is not None:
            picker = Picker("as if they ran on", self._target_choices(source))
            self.app.push_screen(picker, partial(self._swap, source))

    def _target_choices(self, source: str) -> dict[str, str]:
        """Return the rates of each model that has a price, with the ones in use first."""
        catalogue = self.state.runtime.catalogue
        others = [model for model in self._used_models() if model != source]
        choices = {}
        for model in (*others, *catalogue.models()):
            price = catalogue.price(model)
            if price is not None:
                choices[model] = cells.rates(price.rates(self.state.now))
        return choices

    def _swap(self, source: str, target: str | None) -> None:
        if target is not None:
            # A new mapping, since another thread may be reading the old one.
            self._swaps = self._swaps | {source: target}
            self.redraw()

    def _used_models(self) -> list[str]:
        return sorted(set(map(canonical_model, self.state.totals.models)))


def _make_board(
    view: View, catalogue: Catalogue, grouping: str, swaps: Mapping[str, str], verbosity: float
) -> GroupBoard:
    what_if = WhatIf(catalogue, swaps, verbosity) if swaps or verbosity != 1 else None
    question = GroupQuestion(grouping.split(","), what_if, with_agents=True)
    return GroupBoard(Report(question, survey_of_view(view, question).trees), view.trees)


def _look_up_every_price(catalogue: Catalogue) -> None:
    """Fill the catalogue's cache while the user picks, since hundreds of look-ups take 0.2 s."""
    for model in catalogue.models():
        catalogue.price(model)


def _filling(pane: Pane) -> Pane:
    """Make a pane fill its space. The stylesheet would make it only as tall as its lines."""
    pane.styles.height = "1fr"
    return pane


def _paragraphs(texts: list[str], width: int, style: str) -> list[Line]:
    return [line for text in texts for line in wrapped(text, width, style, indent="  ")]
