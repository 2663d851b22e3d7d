"""A screen of the prices and caps that the calls in view were counted with."""

import asyncio
from collections import Counter
from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import DataTable, Footer, Static

from treetop.api import UNKNOWN, AgentView, PriceAndLimits, ScreenContext, format_tokens, printable

_REFRESH_S = 2.0
_FIGURE_HEADINGS = ("INPUT", "CACHED", "OUTPUT", "WINDOW", "CAP")


class PricesScreen(Screen[None]):
    """A model has a row for each combination of rates and limits that its calls have had.

    The rows that are used most come first.
    """

    CSS = """
    DataTable {
        height: 1fr;
        border: round $tt-faint;
        border-title-color: $tt-accent;
        border-title-style: bold;
        border-subtitle-color: $tt-dim;
        background: $background;
        background-tint: transparent;
        scrollbar-size: 1 1;
    }
    DataTable > .datatable--header {
        background: $background;
        background-tint: transparent;
        color: $tt-dim;
    }
    Static { padding: 0 2; color: $tt-dim; }
    """
    BINDINGS = (Binding("escape", "app.back", "back", id="back"),)  # type: ignore[assignment]

    def __init__(self, live: ScreenContext) -> None:
        super().__init__()
        self._live = live
        self._trees: Sequence[AgentView] | None = None
        self._table: DataTable[Text] = DataTable(cursor_type="row")
        self._note = Static("No calls are in view.", markup=False)
        self._rows: list[PriceAndLimits] = []

    def compose(self) -> ComposeResult:
        self._table.border_title = "prices and caps in use"
        self._table.border_subtitle = "dollars per million tokens; ~ is an estimate"
        yield self._table
        yield self._note
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        figures = [Text(heading, justify="right") for heading in _FIGURE_HEADINGS]
        self._table.add_columns("MODEL", *figures, "CAP FROM")
        self.set_interval(_REFRESH_S, self._fill_table)
        self.run_worker(self._fill_table())

    def on_data_table_row_highlighted(self) -> None:
        if self._rows:
            self._note.update(printable(_price_source(self._rows[self._table.cursor_row])))

    async def _fill_table(self) -> None:
        trees = self._live.view.trees
        if trees is self._trees:
            return
        self._trees = trees
        # There may be tens of thousands of calls, and keys must not wait for them.
        counts = await asyncio.to_thread(_count_calls, trees)
        cursor = self._table.cursor_row
        self._table.clear()
        self._rows = [terms for terms, _ in counts.most_common()]
        self._table.add_rows(map(_row, self._rows))
        self._table.move_cursor(row=cursor)


def _count_calls(trees: Sequence[AgentView]) -> Counter[PriceAndLimits]:
    counts: Counter[PriceAndLimits] = Counter()
    for tree in trees:
        for agent in tree.walk():
            counts.update(call.terms for call in agent.calls)
    return counts


def _row(terms: PriceAndLimits) -> list[Text]:
    window_mark = "~" if terms.window_estimated else ""
    cap = terms.cap
    figures = [
        *_rates(terms),
        window_mark + format_tokens(terms.window),
        f"{cap.tokens:,}" if cap else UNKNOWN,
    ]
    return [
        Text(printable(terms.model or UNKNOWN)),
        *(Text(figure, justify="right") for figure in figures),
        Text(cap.source if cap else UNKNOWN),
    ]


def _rates(terms: PriceAndLimits) -> list[str]:
    """Return the rates for fresh input, cached input and output."""
    rates = terms.rates
    if rates is None:
        return [UNKNOWN] * 3
    mark = "~" if terms.price and (terms.price.estimated or terms.price.unlisted) else ""
    cached = rates.input if rates.cache_read is None else rates.cache_read
    return [mark + _dollars(rate) for rate in (rates.input, cached, rates.output)]


def _dollars(rate: float) -> str:
    """Write whole cents with two decimals, and never round a finer rate to them."""
    return f"${rate:.2f}" if rate == round(rate, 2) else f"${rate:g}"


def _price_source(terms: PriceAndLimits) -> str:
    if terms.logged_cost:
        return "The log states what these calls cost."
    return f"The price is from {terms.price.source}." if terms.price else "No price is known."
