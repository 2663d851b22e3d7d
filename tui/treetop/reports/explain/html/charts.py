"""Lays out the page's charts of cost. Positions and lengths are percentages of a chart's size."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from math import ceil, floor, log10
from typing import NamedTuple

from treetop.api import Figures, format_usd
from treetop.reports import cells
from treetop.reports.costs import COST_PARTS, listed_parts
from treetop.reports.lines import plain

_MOST_COLUMNS = 92
_MOST_DATE_TICKS = 5
_MOST_GRID_LINES = 4
# The rest of a day's width is the gap between its column and the next.
_COLUMN_FILL = 0.76


class Tick(NamedTuple):
    """A label on an axis."""

    at: float
    label: str


class Segment(NamedTuple):
    """The stretch of a bar that stands for one cause of cost."""

    key: str
    start: float
    length: float


class Cause(NamedTuple):
    """One cause of cost, with its marked amount and its share of the total."""

    key: str
    name: str
    amount: str
    share: float | None


class Column(NamedTuple):
    """The spending of one day, or of several in a long period."""

    dates: str
    figures: Figures
    middle: float
    segments: list[Segment]


class DayChart(NamedTuple):
    """The cost by day. A day without calls has its place on the axis, but no column."""

    columns: list[Column]
    column_width: float
    days_in_a_column: int
    date_ticks: list[Tick]
    usd_ticks: list[Tick]


def percent_of(part: float | None, whole: float | None) -> float:
    """Return the length of a bar, from 0 to 100. An unknown amount has none."""
    if not part or not whole:
        return 0
    return round(min(100, max(0, 100 * part / whole)), 2)


def causes(figures: Figures) -> list[Cause]:
    """Return the causes of a cost, as the text reports list them."""
    return [
        Cause(part.key, part.name, plain(cells.derived_dollars(usd, figures)), share)
        for part, usd, share in listed_parts(figures)
    ]


def cause_bar(figures: Figures, whole_usd: float | None) -> list[Segment]:
    """Lay the causes of a cost end to end, on a bar whose full length is `whole_usd`."""
    segments = []
    usd_so_far = 0.0
    for part in COST_PARTS:
        usd = getattr(figures.cost, part.key)
        if length := percent_of(usd, whole_usd):
            segments.append(Segment(part.key, percent_of(usd_so_far, whole_usd), length))
        usd_so_far += usd
    return segments


def day_chart(days: Sequence[tuple[str, Figures]]) -> DayChart | None:
    """Return the chart of these dates, or None if they are too few to compare."""
    if len(days) < 2:
        return None
    first = date.fromisoformat(days[0][0])
    day_count = (date.fromisoformat(days[-1][0]) - first).days + 1
    days_in_a_column = ceil(day_count / _MOST_COLUMNS)
    places = ceil(day_count / days_in_a_column)

    days_by_place = defaultdict(list)
    for day, figures in days:
        place = (date.fromisoformat(day) - first).days // days_in_a_column
        days_by_place[place].append((day, figures))
    sums = {place: _sum_days(group) for place, group in days_by_place.items()}
    top_usd, usd_ticks = _usd_axis(max(figures.cost_usd or 0 for _, figures in sums.values()))
    columns = [
        Column(dates, figures, percent_of(place + 0.5, places), cause_bar(figures, top_usd))
        for place, (dates, figures) in sums.items()
    ]
    return DayChart(
        columns=columns,
        column_width=percent_of(_COLUMN_FILL, places),
        days_in_a_column=days_in_a_column,
        date_ticks=_date_ticks(first, places, days_in_a_column),
        usd_ticks=usd_ticks,
    )


def _sum_days(days: Sequence[tuple[str, Figures]]) -> tuple[str, Figures]:
    dates = days[0][0] if len(days) == 1 else f"{days[0][0]} to {days[-1][0]}"
    return dates, Figures.sum((figures for _, figures in days), samples=False)


def _date_ticks(first: date, places: int, days_in_a_column: int) -> list[Tick]:
    pattern = "%b %d" if places * days_in_a_column <= 365 else "%b %Y"
    ticks = []
    for place in range(0, places, ceil(places / _MOST_DATE_TICKS)):
        day = first + timedelta(days=place * days_in_a_column)
        ticks.append(Tick(percent_of(place + 0.5, places), day.strftime(pattern)))
    return ticks


def _usd_axis(peak_usd: float) -> tuple[float, list[Tick]]:
    """Return a round amount that is at least the peak, and ticks at round amounts up to it."""
    if peak_usd <= 0:
        return 0, []
    least_step = peak_usd / _MOST_GRID_LINES
    power = 10.0 ** floor(log10(least_step))
    step = next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= least_step)
    steps = ceil(peak_usd / step)
    ticks = [Tick(percent_of(index, steps), format_usd(index * step)) for index in range(steps + 1)]
    return steps * step, ticks
